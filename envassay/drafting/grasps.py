"""Proposes how an asset rests on the table, and antipodal grasps from above that a gripper fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from envassay.assets.importers.mesh import hull, uniform_inertial
from envassay.assets.model import AssetModel
from envassay.assets.scene.compose import quaternion, tool_offset
from envassay.assets.scene.shells import sample_surface
from envassay.drafting.chain import rounded
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.robot import Gripper

CELL = 0.0015
CLEARANCE_CELLS = 2
TABLE_CLEARANCE = 0.004
MIN_ALIGNMENT = np.cos(np.radians(35))
"""A face tilted further from the jaw than this needs a friction above 0.7 to stay in it."""
FINGER_GAP = 0.012
"""Surfaces further apart than this along the closing axis count as separate walls."""
FLARE = 0.4
MAX_CANDIDATES = 1500
DOWNWARD = Rotation.from_euler("y", np.pi)
"""A tool that points down and closes along the world's y axis."""


@dataclass(frozen=True)
class GraspCandidate:
    score: float
    yaw: float
    centre: np.ndarray
    """In the resting asset turned by −yaw."""
    width: float
    alignment: float


class _JawSpan(NamedTuple):
    low: float
    high: float
    alignment: float
    """The cosine between the closing axis and the normal of the face that is tilted further."""


class Underside:
    """This maps how far the open hand reaches along the approach at each x and y.

    Whatever lies behind that is swept through.
    """

    def __init__(self, points: np.ndarray) -> None:
        self.low = points[:, :2].min(axis=0) - (CLEARANCE_CELLS + 2) * CELL
        cells = ((points[:, :2] - self.low) / CELL).astype(int)
        depth = np.full(cells.max(axis=0) + CLEARANCE_CELLS + 3, -np.inf)
        np.maximum.at(depth, tuple(cells.T), points[:, 2])
        self.depth = maximum_filter(depth, 2 * CLEARANCE_CELLS + 1)
        self.reach = float(points[:, 2].max())

    def clears(self, points: np.ndarray) -> bool:
        cells = ((points[:, :2] - self.low) / CELL).astype(int).clip(0, np.array(self.depth.shape) - 1)
        return bool((points[:, 2] > self.depth[tuple(cells.T)] + CLEARANCE_CELLS * CELL).all())


def resting_poses(asset: AssetModel) -> list[Rotation]:
    """Return the stable pose nearest the authored one if there is one within 10°, then the others by probability."""
    link = asset.links[0]
    centre = (link.inertial or uniform_inertial(link, 1.0)).centre
    outline = hull(trimesh.util.concatenate(link.colliders))
    transforms, probabilities = trimesh.poses.compute_stable_poses(outline, center_mass=centre)
    poses = [Rotation.align_vectors((0, 0, 1), transform[2, :3])[0] for transform in transforms]
    upright = [pose for pose in poses if pose.magnitude() < np.radians(10)][:1]
    likely = [pose for pose, probability in zip(poses, probabilities, strict=True) if probability > 0.05][:6]
    if upright or likely:
        return upright + likely
    return poses[:1]


def draft_grasps(
    asset: AssetModel, gripper: Gripper, open_hand: np.ndarray, standing: Rotation | None = None
) -> tuple[Rotation, list[Grasp]]:
    """Return the first resting pose that can be grasped, or the one in which it is `standing`, with its best grasps.

    There are no grasps if the gripper fits nowhere.
    """
    link = asset.links[0]
    underside = Underside(open_hand)
    points, normals = sample_surface(list(link.visuals or link.colliders), 0.0012, most=25_000)
    centre = (link.inertial or uniform_inertial(link, 1.0)).centre
    poses = resting_poses(asset) if standing is None else [standing]
    for pose in poses:
        resting = pose.apply(points)
        chosen = best_candidates(
            points=resting,
            normals=pose.apply(normals),
            centre=pose.apply(centre),
            obstacles=resting,
            gripper=gripper,
            underside=underside,
            most=3,
            floor=resting[:, 2].min(),
        )
        if chosen:
            return pose, [grasp_record(f"grasp_{index}", candidate, pose) for index, candidate in enumerate(chosen)]
    return poses[0], []


def best_candidates(
    points: np.ndarray,
    normals: np.ndarray,
    centre: np.ndarray,
    obstacles: np.ndarray,
    gripper: Gripper,
    underside: Underside,
    most: int,
    floor: float,
) -> list[GraspCandidate]:
    """Find distinct grasps from above on a surface, near its centre, that the open hand reaches past the obstacles."""
    candidates = _candidates(points, normals, centre, gripper, floor + underside.reach + TABLE_CLEARANCE)
    chosen: list[GraspCandidate] = []
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    for candidate in ranked[:MAX_CANDIDATES]:
        tool = Rotation.from_euler("z", candidate.yaw) * DOWNWARD
        origin = _position(candidate) + tool.apply((0, tool_offset(gripper, candidate.width), 0))
        # After half a turn it is the same grasp.
        if any(abs(np.sin(candidate.yaw - other.yaw)) < 0.5 for other in chosen):
            continue
        in_tool_frame = (obstacles - origin) @ tool.as_matrix()
        if underside.clears(in_tool_frame) and _closes_freely(in_tool_frame, candidate.width, gripper):
            chosen.append(candidate)
            if len(chosen) == most:
                break
    return chosen


def _closes_freely(points: np.ndarray, width: float, gripper: Gripper) -> bool:
    """Say whether the jaws reach the grasped faces before anything else, such as a handle.

    Points are in the tool frame.
    """
    x, y, z = points.T
    margin = CLEARANCE_CELLS * CELL
    swept = (np.abs(x) < gripper.pad + 2 * margin) & (np.abs(y) < gripper.max_width / 2) & (z < gripper.pad + margin)
    # A lip or a flaring wall may stand out further behind the pads, where fingers recede.
    allowed = width / 2 + margin + FLARE * np.maximum(-z, np.abs(x) - gripper.pad).clip(0)
    return not (swept & (np.abs(y + tool_offset(gripper, width)) > allowed)).any()


def _position(candidate: GraspCandidate) -> np.ndarray:
    return Rotation.from_euler("z", candidate.yaw).apply(candidate.centre)


def _candidates(
    points: np.ndarray, normals: np.ndarray, centre: np.ndarray, gripper: Gripper, lowest: float
) -> Iterator[GraspCandidate]:
    top = points[:, 2].max()
    pad = gripper.pad
    size = float(np.ptp(points, axis=0).max())
    below_top = top - pad * np.array([1.0, 1.5, 2.0, 3.0])
    heights = {max(lowest, height) for height in (centre[2], *below_top)}
    for height in sorted(height for height in heights if height - pad / 2 < top):
        level = np.abs(points[:, 2] - height) < pad
        for yaw in np.radians(np.arange(0, 180, 2.5)):
            turn = Rotation.from_euler("z", yaw).as_matrix()
            ring = points[level] @ turn
            facing = np.abs(normals[level] @ turn[:, 1])
            middle = centre @ turn
            for x in middle[0] + size * np.array([0, -0.1, 0.1, -0.25, 0.25, -0.4, 0.4]):
                between = np.abs(ring[:, 0] - x) < pad
                for low, high, alignment in _spans(ring[between, 1], facing[between], gripper.max_width):
                    position = np.array([x, (low + high) / 2, height])
                    lever = np.linalg.norm((position - middle) * (1, 1, 0.3)) / size
                    score = 3 * alignment - 2 * lever - 0.5 * (high - low) / gripper.max_width
                    yield GraspCandidate(float(score), float(yaw), position, high - low, alignment)
                    # A hand with one fixed jaw may fit only the other way round.
                    yield GraspCandidate(
                        float(score), float(yaw + np.pi), position * (-1, -1, 1), high - low, alignment
                    )


def _spans(ys: np.ndarray, facing: np.ndarray, max_width: float) -> Iterator[_JawSpan]:
    """Yield spans from the outside of one wall to that of the same or a later one, where both face the jaws."""
    if len(ys) < 10:
        return
    order = np.argsort(ys)
    ys = ys[order]
    facing = facing[order]
    breaks = np.flatnonzero(np.diff(ys) > FINGER_GAP)
    wall_starts = ys[np.r_[0, breaks + 1]]
    wall_ends = ys[np.r_[breaks, -1]]
    for low, high in product(wall_starts, wall_ends):
        if 0.001 < high - low < max_width - 2 * CLEARANCE_CELLS * CELL:
            alignment = min(float(facing[np.abs(ys - face) < 0.001].mean()) for face in (low, high))
            if alignment > MIN_ALIGNMENT:
                yield _JawSpan(float(low), float(high), alignment)


def grasp_record(name: str, candidate: GraspCandidate, pose: Rotation, link: str | None = None) -> Grasp:
    tool = pose.inv() * Rotation.from_euler("z", candidate.yaw) * DOWNWARD
    return Grasp(
        id=name,
        link=link,
        pos=[rounded(value, 5) for value in pose.inv().apply(_position(candidate))],
        quat=[rounded(value, 9) for value in quaternion(tool)],
        width=rounded(candidate.width, 4),
        confidence=rounded(candidate.alignment, 2),
        source="drafted",
        status="proposal",
        validated=False,
        method="derived_from_geometry",
    )
