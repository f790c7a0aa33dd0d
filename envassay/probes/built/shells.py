"""Measures the shell distance where things touch: around the grasp, on each moving part, and on each jaw's face."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class AlignedBox(NamedTuple):
    low: np.ndarray
    high: np.ndarray


class Samples(NamedTuple):
    visual: np.ndarray
    collision: np.ndarray

    @property
    def empty(self) -> bool:
        return not len(self.visual) and not len(self.collision)


@dataclass(frozen=True)
class Cloud:
    """A cloud is one shell's samples in the region's frame, each with its distance to the other shell."""

    points: np.ndarray
    distances: np.ndarray
    surroundings: np.ndarray

    @property
    def percentile(self) -> float:
        return float(np.percentile(self.distances, 95, method="higher")) if len(self.distances) else 0.0


@dataclass(frozen=True)
class RegionSample:
    region: Region
    visual: Cloud
    collision: Cloud
    pieces: int
    independent: bool
    views: tuple[str, str]
    """The pairs of axes that show it best."""


class ShellPair:
    """This holds a body's two shells, in one frame."""

    def __init__(self, visual: Shell, collision: CollisionShell) -> None:
        self.visual = visual
        self.collision = collision
        self.independent = not same_shapes(visual, collision)

    def samples(self, frame: np.ndarray, boxes: Sequence[AlignedBox]) -> Samples:
        """Sample each shell in the boxes of a frame, equally densely in every box, or without any boxes everywhere."""
        return Samples(_sample(self.visual, frame, boxes), _sample(self.collision, frame, boxes))

    def survey(self, frame: np.ndarray, samples: Samples, views: tuple[str, str], **region: object) -> RegionSample:
        visual = _cloud(frame, samples.visual, own=self.visual, other=self.collision)
        collision = _cloud(frame, samples.collision, own=self.collision, other=self.visual)
        there = np.nan if samples.empty else visual.percentile
        back = np.nan if samples.empty else collision.percentile
        measured = Region(**region, visual_to_collision=round(there, 6), collision_to_visual=round(back, 6))
        return RegionSample(measured, visual, collision, len(self.collision.meshes), self.independent, views)


def _sample(shell: Shell, frame: np.ndarray, boxes: Sequence[AlignedBox]) -> np.ndarray:
    triangles = _into(frame, shell.triangles)
    most = 3 * MAX_SAMPLES
    if boxes:
        triangles = np.concatenate([clipped_to_box(triangles, box.low, box.high) for box in boxes])
        most = MAX_SAMPLES
    return _into(frame, shell.outside_samples(_out_of(frame, triangles), SPACING, most))


def _cloud(frame: np.ndarray, points: np.ndarray, own: Shell, other: Shell) -> Cloud:
    return Cloud(points, other.distances(_out_of(frame, points)), _into(frame, own.points))


def survey_asset(asset: AssetModel, grasp: Grasp | None, jaws: Jaws | None) -> Iterator[RegionSample]:
    """Sample the asset around the grasp in use, and on each moving part.

    Without jaws that take hold, any part of the asset may be pushed, seen or run into, so all of it counts.
    """
    bodies = {link.name: ShellPair(Shell(link.visuals), CollisionShell(link.colliders)) for link in asset.links}
    if grasp and jaws and usable(grasp, jaws.gripper):
        link = _grasped_link(asset, grasp).name
        frame = _frame(grasp)
        boxes = _jaw_paths(bodies[link], grasp, jaws.gripper, _open_fingertips(jaws))
        zones = [zone_of(link, frame, box) for box in boxes]
        samples = bodies[link].samples(frame, boxes)
        name = f"grasp {grasp.id}"
        yield bodies[link].survey(frame, samples, ("yz", "yx"), name=name, owner="asset", bodies=[link], zones=zones)
    whole_links = [joint.child for joint in asset.joints] if jaws else list(bodies)
    for link in whole_links:
        body = bodies[link]
        name = f"moving part {link}" if jaws else f"whole of {link}"
        if body.visual.meshes or body.collision.meshes:
            samples = body.samples(np.eye(4), ())
            yield body.survey(np.eye(4), samples, ("xz", "xy"), name=name, owner="asset", bodies=[link], zones=[])


def survey_whole(asset: AssetModel, entity: str) -> Iterator[RegionSample]:
    """Sample all of a further object, since anything may rest on any part of it."""
    for link in asset.links:
        body = ShellPair(Shell(link.visuals), CollisionShell(link.colliders))
        region = {"name": f"whole of {entity}", "owner": "further object", "bodies": [link.name], "zones": []}
        yield body.survey(np.eye(4), body.samples(np.eye(4), ()), ("xz", "xy"), **region)


def survey_jaws(jaws: Jaws, asset: AssetModel, grasp: Grasp | None, fist: bool = False) -> Iterator[RegionSample]:
    """Sample each jaw's face, closed on the grasp, or half open when there is none.

    A fist pushes with every side of its fingertips.
    """
    gripper = jaws.gripper
    pad = jaws.gripper.pad
    if grasp and not usable(grasp, gripper):
        grasp = None
    poses = jaws.poses(grasp.width if grasp else gripper.max_width / 2)
    depth = _depth_between_jaws(asset, grasp, pad) if grasp else 0.0
    for side, outward in zip(jaws.sides, (-1, 1), strict=True):
        visuals, colliders = placed(side, poses)
        body = ShellPair(Shell(visuals), CollisionShell(colliders))
        corners = np.concatenate([np.zeros((1, 3)), *(mesh.bounds for mesh in (*visuals, *colliders))])
        low = corners.min(axis=0) - MARGIN
        high = corners.max(axis=0) + MARGIN
        pads = AlignedBox(np.array([low[0], low[1], -pad]), high)
        samples = body.samples(np.eye(4), [pads])
        if not fist:
            samples = _faces(samples, outward)
        boxes = []
        if not samples.empty:
            boxes.append(_around(samples))
        if depth > pad and len(samples.visual):
            face = (outward * samples.visual[:, 1]).min() - PROUD
            low_y, high_y = sorted(outward * np.array([face, face - gripper.max_width]))
            throat = AlignedBox(np.array([low[0], low_y, -depth]), np.array([high[0], high_y, -pad]))
            proud = _faces(body.samples(np.eye(4), [throat]), outward)
            if not proud.empty:
                boxes.append(_around(proud))
            samples = Samples(
                np.concatenate([samples.visual, proud.visual]), np.concatenate([samples.collision, proud.collision])
            )
        bodies = [part.name for part in side]
        zones = [zone_of(name, np.linalg.inv(poses[name]), box) for name in bodies for box in boxes]
        name = f"jaw {bodies[-1]}"
        yield body.survey(np.eye(4), samples, ("yz", "xz"), name=name, owner="robot", bodies=bodies, zones=zones)


def usable(grasp: Grasp, gripper: Gripper) -> bool:
    return grasp.width < gripper.max_width


def _open_fingertips(jaws: Jaws) -> np.ndarray:
    """Return the corners of the open jaws' pads, and of what is just behind them."""
    poses = jaws.poses(jaws.gripper.max_width)
    pad = jaws.gripper.pad
    meshes = []
    for side in jaws.sides:
        visuals, _ = placed(side, poses)
        meshes += visuals
    triangles = Shell(meshes).triangles
    tips = clipped_to_box(triangles, np.array([-1e3, -1e3, -2 * pad]), np.full(3, 1e3)).reshape(-1, 3)
    return np.r_[tips, [(0, jaws.gripper.max_width / 2, pad)]]


def _jaw_paths(body: ShellPair, grasp: Grasp, gripper: Gripper, fingertips: np.ndarray) -> list[AlignedBox]:
    """Return the space that each jaw comes in through and closes across, to just inside the face that it meets."""
    # A grasp may be taken either way round, so each side gets the room of the bulkier jaw.
    x, y, _ = np.abs(fingertips + np.array([0, tool_offset(gripper, grasp.width), 0])).max(axis=0) + MARGIN
    frame = _frame(grasp)
    end = gripper.pad + MARGIN
    visual = _into(frame, body.visual.triangles)
    collision = _into(frame, body.collision.triangles)
    start = min(visual[..., 2].min(initial=-end), collision[..., 2].min(initial=-end)) - MARGIN
    half = np.array([gripper.pad, gripper.max_width / 2, gripper.pad])
    between = clipped_to_box(visual, -half, half)[..., 1]
    boxes = []
    for outward in (-1, 1):
        # The recorded width may be generous; the jaw stops at the surface.
        face = min(grasp.width / 2, (outward * between).max(initial=0))
        near, far = sorted((outward * max(0.0, face - MARGIN), outward * y))
        boxes.append(AlignedBox(np.array([-x, near, start]), np.array([x, far, end])))
    return boxes


def _depth_between_jaws(asset: AssetModel, grasp: Grasp, pad: float) -> float:
    """Return how far behind the tool frame the object reaches, in metres."""
    triangles = _into(_frame(grasp), Shell(_grasped_link(asset, grasp).visuals).triangles)
    half = np.array([pad, grasp.width / 2 + MARGIN, 1e3])
    return -float(clipped_to_box(triangles, -half, half)[..., 2].min(initial=0))


def _grasped_link(asset: AssetModel, grasp: Grasp) -> Link:
    """Return the link that the grasp names, or else the nearest."""
    named = [link for link in asset.links if link.name == grasp.link] or asset.links
    if len(named) == 1:
        return named[0]
    return min(named, key=lambda link: Shell(link.visuals).distances(np.array([grasp.pos]))[0])


def _faces(samples: Samples, outward: int) -> Samples:
    return Samples(_foremost(samples.visual, outward), _foremost(samples.collision, outward))


def _foremost(points: np.ndarray, outward: int) -> np.ndarray:
    if not len(points):
        return points
    depths = outward * points[:, 1]
    seen_from_gap = points[:, [0, 2]]
    patches = cKDTree(seen_from_gap).query_ball_point(seen_from_gap, FACE_PATCH)
    least_depths = np.array([depths[indices].min() for indices in patches])
    return points[depths < least_depths + FACE_PATCH]


def _around(samples: Samples) -> AlignedBox:
    points = np.concatenate([samples.visual, samples.collision])
    return AlignedBox(points.min(axis=0), points.max(axis=0))


def zone_of(body: str, frame: np.ndarray, box: AlignedBox) -> Zone:
    centre = _out_of(frame, (box.low + box.high) / 2)
    half = (box.high - box.low) / 2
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
