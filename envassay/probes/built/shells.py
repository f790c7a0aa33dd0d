"""Measures the shell distance where things touch: around each grasp, on each moving part, and on each jaw's face."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from envassay.assets.geometry.shell_distance import CollisionShell, Shell, same_shapes
from envassay.assets.geometry.solids import clipped_to_box
from envassay.assets.model import AssetModel, Link
from envassay.assets.scene.compose import quaternion, rotation, tool_offset
from envassay.assets.scene.jaws import Jaws, placed
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.evidence.fidelity import Region, Zone
from envassay.manifests.inputs.robot import Gripper

SPACING = 0.6e-3
MAX_SAMPLES = 6000
MARGIN = 0.003
"""Around a jaw's path: about how closely a tool is brought to a grasp."""
FACE_PATCH = 0.0015
"""A jaw's face is what lies foremost, seen from the gap, in each patch of this radius."""
PROUD = 0.0005
"""Behind the pads, only what stands this far beyond them meets the object before they do."""
Box = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Cloud:
    """One shell's samples in the region's frame, each with its distance to the other shell."""

    points: np.ndarray
    distances: np.ndarray
    surroundings: np.ndarray

    @property
    def percentile(self) -> float:
        return float(np.percentile(self.distances, 95, method="higher")) if len(self.distances) else 0.0


@dataclass(frozen=True)
class Survey:
    region: Region
    visual: Cloud
    collision: Cloud
    pieces: int
    independent: bool
    views: tuple[str, str]
    """The pairs of axes that show it best."""


class ShellPair:
    """Two shells in one frame."""

    def __init__(self, visual: Shell, collision: CollisionShell) -> None:
        self.shells = (visual, collision)
        self.independent = not same_shapes(visual, collision)

    def samples(self, frame: np.ndarray, boxes: Sequence[Box]) -> list[np.ndarray]:
        """Of each shell, in the boxes of a frame or else everywhere; equally dense in every box."""
        found = []
        for shell in self.shells:
            local = _into(frame, shell.triangles)
            parts = np.concatenate([clipped_to_box(local, *box) for box in boxes]) if boxes else local
            most = MAX_SAMPLES if boxes else 3 * MAX_SAMPLES
            found.append(_into(frame, shell.outside_samples(_out_of(frame, parts), SPACING, most)))
        return found

    def survey(self, frame: np.ndarray, samples: list[np.ndarray], views: tuple[str, str], **region: object) -> Survey:
        visual, collision = (
            Cloud(points, other.distances(_out_of(frame, points)), _into(frame, own.points))
            for points, own, other in zip(samples, self.shells, self.shells[::-1], strict=True)
        )
        there, back = (visual.percentile, collision.percentile) if any(map(len, samples)) else (np.nan, np.nan)
        measured = Region(**region, visual_to_collision=round(there, 6), collision_to_visual=round(back, 6))
        return Survey(measured, visual, collision, len(self.shells[1].meshes), self.independent, views)


def survey_asset(asset: AssetModel, grasps: Sequence[Grasp], jaws: Jaws | None) -> Iterator[Survey]:
    """Without jaws that take hold, any part of the asset may be pushed, seen or run into, so all of it counts."""
    bodies = {link.name: ShellPair(Shell(link.visuals), CollisionShell(link.colliders)) for link in asset.links}
    fingertips = _open_fingertips(jaws) if jaws else np.zeros((0, 3))
    for grasp in grasps:
        if not (jaws and usable(grasp, jaws.gripper)):
            continue
        link = _grasped_link(asset, grasp).name
        frame = _frame(grasp)
        boxes = _jaw_paths(bodies[link], grasp, jaws.gripper, fingertips)
        zones = [_zone(link, frame, box) for box in boxes]
        samples = bodies[link].samples(frame, boxes)
        name = f"grasp {grasp.id}"
        yield bodies[link].survey(frame, samples, ("yz", "yx"), name=name, owner="asset", bodies=[link], zones=zones)
    for link in [joint.child for joint in asset.joints] if jaws else bodies:
        body = bodies[link]
        name = f"moving part {link}" if jaws else f"whole of {link}"
        if any(shell.meshes for shell in body.shells):
            samples = body.samples(np.eye(4), ())
            yield body.survey(np.eye(4), samples, ("xz", "xy"), name=name, owner="asset", bodies=[link], zones=[])


def survey_jaws(jaws: Jaws, asset: AssetModel, grasp: Grasp | None, fist: bool = False) -> Iterator[Survey]:
    """Closed on the grasp, or half open when there is none. A fist pushes with every side of its fingertips."""
    gripper = jaws.gripper
    pad = jaws.gripper.pad
    grasp = grasp if grasp and usable(grasp, gripper) else None
    poses = jaws.poses(grasp.width if grasp else gripper.max_width / 2)
    depth = _depth_between_jaws(asset, grasp, pad) if grasp else 0.0
    for side, outward in zip(jaws.sides, (-1, 1), strict=True):
        visuals, colliders = placed(side, poses)
        body = ShellPair(Shell(visuals), CollisionShell(colliders))
        corners = np.concatenate([np.zeros((1, 3)), *(mesh.bounds for mesh in (*visuals, *colliders))])
        low, high = corners.min(axis=0) - MARGIN, corners.max(axis=0) + MARGIN
        pads = (np.array([low[0], low[1], -pad]), high)
        samples = [points if fist else _foremost(points, outward) for points in body.samples(np.eye(4), [pads])]
        boxes = [_around(np.concatenate(samples))] if any(map(len, samples)) else []
        if depth > pad and len(samples[0]):
            face = (outward * samples[0][:, 1]).min() - PROUD
            ys = sorted(outward * np.array([face, face - gripper.max_width]))
            throat = (np.array([low[0], ys[0], -depth]), np.array([high[0], ys[1], -pad]))
            proud = [_foremost(points, outward) for points in body.samples(np.eye(4), [throat])]
            boxes += [_around(np.concatenate(proud))] if any(map(len, proud)) else []
            samples = [np.concatenate(pair) for pair in zip(samples, proud, strict=True)]
        bodies = [part.name for part in side]
        zones = [_zone(name, np.linalg.inv(poses[name]), box) for name in bodies for box in boxes]
        name = f"jaw {bodies[-1]}"
        yield body.survey(np.eye(4), samples, ("yz", "xz"), name=name, owner="robot", bodies=bodies, zones=zones)


def usable(grasp: Grasp, gripper: Gripper) -> bool:
    return grasp.width < gripper.max_width


def _open_fingertips(jaws: Jaws) -> np.ndarray:
    """The corners of the open jaws' pads, and of what is just behind them."""
    poses = jaws.poses(jaws.gripper.max_width)
    pad = jaws.gripper.pad
    triangles = Shell([mesh for side in jaws.sides for mesh in placed(side, poses)[0]]).triangles
    tips = clipped_to_box(triangles, np.array([-1e3, -1e3, -2 * pad]), np.full(3, 1e3)).reshape(-1, 3)
    return np.r_[tips, [(0, jaws.gripper.max_width / 2, pad)]]


def _jaw_paths(body: ShellPair, grasp: Grasp, gripper: Gripper, fingertips: np.ndarray) -> list[Box]:
    """For each jaw, the space that it comes in through and closes across, to just inside the face that it meets."""
    # A grasp may be taken either way round, so each side gets the room of the bulkier jaw.
    x, y, _ = np.abs(fingertips + np.array([0, tool_offset(gripper, grasp.width), 0])).max(axis=0) + MARGIN
    frame = _frame(grasp)
    end = gripper.pad + MARGIN
    visual, collision = (_into(frame, shell.triangles) for shell in body.shells)
    start = min(visual[..., 2].min(initial=-end), collision[..., 2].min(initial=-end)) - MARGIN
    half = np.array([gripper.pad, gripper.max_width / 2, gripper.pad])
    between = clipped_to_box(visual, -half, half)[..., 1]
    boxes = []
    for outward in (-1, 1):
        # The recorded width may be generous; the jaw stops at the surface.
        face = min(grasp.width / 2, (outward * between).max(initial=0))
        near, far = sorted((outward * max(0.0, face - MARGIN), outward * y))
        boxes.append((np.array([-x, near, start]), np.array([x, far, end])))
    return boxes


def _depth_between_jaws(asset: AssetModel, grasp: Grasp, pad: float) -> float:
    """How far behind the tool frame the object reaches."""
    triangles = _into(_frame(grasp), Shell(_grasped_link(asset, grasp).visuals).triangles)
    half = np.array([pad, grasp.width / 2 + MARGIN, 1e3])
    return -float(clipped_to_box(triangles, -half, half)[..., 2].min(initial=0))


def _grasped_link(asset: AssetModel, grasp: Grasp) -> Link:
    """The one that the grasp names, or else the nearest."""
    named = [link for link in asset.links if link.name == grasp.link] or asset.links
    if len(named) == 1:
        return named[0]
    return min(named, key=lambda link: Shell(link.visuals).distances(np.array([grasp.pos]))[0])


def _foremost(points: np.ndarray, outward: int) -> np.ndarray:
    if not len(points):
        return points
    depths = outward * points[:, 1]
    near = cKDTree(points[:, [0, 2]]).query_ball_point(points[:, [0, 2]], FACE_PATCH)
    return points[depths < np.array([depths[indices].min() for indices in near]) + FACE_PATCH]


def _around(points: np.ndarray) -> Box:
    return points.min(axis=0), points.max(axis=0)


def _zone(body: str, frame: np.ndarray, box: Box) -> Zone:
    centre = _out_of(frame, (box[0] + box[1]) / 2)
    half = (box[1] - box[0]) / 2
    quat = np.array(quaternion(Rotation.from_matrix(frame[:3, :3])))
    return Zone(body=body, pos=centre.round(6).tolist(), quat=quat.round(9).tolist(), half_size=half.round(6).tolist())


def _frame(grasp: Grasp) -> np.ndarray:
    frame = np.eye(4)
    frame[:3, :3] = rotation(grasp.quat).as_matrix()
    frame[:3, 3] = grasp.pos
    return frame


def _into(frame: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - frame[:3, 3]) @ frame[:3, :3]


def _out_of(frame: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ frame[:3, :3].T + frame[:3, 3]
