"""Proposes how an asset rests on the table, and the antipodal grasps that a gripper fits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from envassay.assets.importers.mesh import uniform_inertial
from envassay.assets.model import AssetModel
from envassay.assets.scene.compose import quaternion, tool_offset
from envassay.assets.scene.shells import sample_surface
from envassay.drafting.chain import rounded
from envassay.drafting.resting_poses import resting_poses
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.robot import Gripper

CELL = 0.0015
CLEARANCE_CELLS = 2
TABLE_CLEARANCE = 0.004
MIN_WIDTH = 0.001
"""By which a grasp has to be wider than the closed jaws."""
SQUARE = np.cos(np.radians(18))
"""If no grasp has faces as square to the jaws as this, tight ones are drafted as well."""
TIGHT_CELLS = 1
MIN_ALIGNMENT = np.cos(np.radians(35))
"""A face tilted further from the jaw than this needs a friction above 0.7 to stay in it."""
FINGER_GAP = 0.012
"""Surfaces further apart than this along the closing axis count as separate walls."""
FLARE = 0.4
MAX_CANDIDATES = 1500
DOWNWARD = Rotation.from_euler("y", np.pi)
"""A tool that points down and closes along the world's y axis."""
TILTS = np.radians([30, 60, 90])
"""By how much further grasps lean away from straight down. The jaws still close horizontally."""
MOST_HEIGHTS = 8
FIRST_STRIDE = 29


@dataclass(frozen=True)
class GraspCandidate:
    score: float
    yaw: float
    centre: np.ndarray
    """In the resting asset turned by −yaw."""
    width: float
    alignment: float
    tilt: float = 0.0

    @property
    def tool(self) -> Rotation:
        return Rotation.from_euler("ZY", (self.yaw, self.tilt)) * DOWNWARD

    @property
    def position(self) -> np.ndarray:
        return Rotation.from_euler("z", self.yaw).apply(self.centre)


class Surface(NamedTuple):
    points: np.ndarray
    normals: np.ndarray
    centre: np.ndarray
    """Where a grasp had best be."""


class _JawSpan(NamedTuple):
    low: float
    high: float
    alignment: float
    """The cosine between the closing axis and the normal of the face that is tilted further."""


class Underside:
    """This maps how far the open hand reaches along the approach at each x and y.

    Whatever lies behind that is swept through.
    """

    def __init__(self, points: np.ndarray, clearance_cells: int = CLEARANCE_CELLS) -> None:
        self.points = points
        self.clearance = clearance_cells * CELL
        self.low = points[:, :2].min(axis=0) - (CLEARANCE_CELLS + 2) * CELL
        cells = ((points[:, :2] - self.low) / CELL).astype(int)
        depth = np.full(cells.max(axis=0) + CLEARANCE_CELLS + 3, -np.inf)
        np.maximum.at(depth, tuple(cells.T), points[:, 2])
        self.depth = maximum_filter(depth, 2 * clearance_cells + 1)

    def height_needed(self, tilt: float) -> float:
        """Return how high above the table the tool has to be, for the hand to clear it at that tilt."""
        down = (Rotation.from_euler("y", tilt) * DOWNWARD).inv().apply((0, 0, -1))
        return float((self.points @ down).max()) + TABLE_CLEARANCE

    def clears(self, points: np.ndarray) -> bool:
        cells = ((points[:, :2] - self.low) / CELL).astype(int).clip(0, np.array(self.depth.shape) - 1)
        return bool((points[:, 2] > self.depth[tuple(cells.T)] + self.clearance).all())


def draft_grasps(
    asset: AssetModel, gripper: Gripper, open_hand: np.ndarray, standing: Rotation | None = None
) -> tuple[Rotation, list[Grasp]]:
    """Return the first resting pose that can be grasped, or the one in which it is `standing`, with its best grasps.

    Those from above come first, and then those at an angle and from the side. If none is from above, the list goes on
    with the next pose that has one. Where no faces are square to the jaws, a grasp that fits only tightly comes last.
    There are no grasps if the gripper fits nowhere.
    """
    link = asset.links[0]
    underside = Underside(open_hand)
    points, normals = sample_surface(list(link.visuals or link.colliders), 0.0012, most=25_000)
    centre = (link.inertial or uniform_inertial(link, 1.0)).centre
    poses = resting_poses(asset) if standing is None else [standing]
    found: list[tuple[GraspCandidate, Rotation]] = []
    for pose in poses:
        surface = Surface(pose.apply(points), pose.apply(normals), pose.apply(centre))
        floor = surface.points[:, 2].min()
        from_above = best_candidates(surface, surface.points, gripper, underside, most=3, floor=floor)
        tilted = [] if found else list(_tilted_candidates(surface, gripper, underside, floor))
        found += [(candidate, pose) for candidate in (*from_above, *tilted)]
        if from_above:
            break
    if not any(candidate.alignment >= SQUARE for candidate, _ in found):
        surface = Surface(poses[0].apply(points), poses[0].apply(normals), poses[0].apply(centre))
        found += [(candidate, poses[0]) for candidate in _tight_candidates(surface, gripper, open_hand)]
    grasps = [grasp_record(f"grasp_{index}", candidate, pose) for index, (candidate, pose) in enumerate(found)]
    return found[0][1] if found else poses[0], grasps


def best_candidates(
    surface: Surface, obstacles: np.ndarray, gripper: Gripper, underside: Underside, most: int, floor: float
) -> list[GraspCandidate]:
    """Find distinct grasps from above on a surface, near its centre, that the open hand reaches past the obstacles."""
    lowest = floor + underside.height_needed(0)
    below_top = surface.points[:, 2].max() - gripper.pad * np.array([1.0, 1.5, 2.0, 3.0])
    heights = {max(lowest, height) for height in (surface.centre[2], *below_top)}
    chosen: list[GraspCandidate] = []
    for candidate in _ranked(_candidates(surface, gripper, heights, underside.clearance))[:MAX_CANDIDATES]:
        # After half a turn it is the same grasp.
        is_new = all(abs(np.sin(candidate.yaw - other.yaw)) >= 0.5 for other in chosen)
        if is_new and _fits(candidate, obstacles, gripper, underside):
            chosen.append(candidate)
            if len(chosen) == most:
                break
    return chosen


def _tight_candidates(surface: Surface, gripper: Gripper, open_hand: np.ndarray) -> list[GraspCandidate]:
    """Find the best grasp from above that the jaws fit only with half the usual clearance, if it is a square one."""
    floor = surface.points[:, 2].min()
    best = best_candidates(surface, surface.points, gripper, Underside(open_hand, TIGHT_CELLS), most=1, floor=floor)
    return [candidate for candidate in best if candidate.alignment >= SQUARE]


def _tilted_candidates(
    surface: Surface, gripper: Gripper, underside: Underside, floor: float
) -> Iterator[GraspCandidate]:
    """Yield the best grasp at each tilt, if there is one."""
    lowest = {tilt: floor + underside.height_needed(tilt) for size in TILTS for tilt in (size, -size)}
    bottom = min(lowest.values())
    top = surface.points[:, 2].max() - gripper.pad
    count = int(np.clip((top - bottom) / (1.5 * gripper.pad) + 1, 1, MOST_HEIGHTS))
    heights = {*np.linspace(bottom, max(bottom, top), count), max(bottom, surface.centre[2])}
    # A round object has the same grasp at every yaw, and those would crowd out the rest.
    distinct: dict[tuple[float, ...], GraspCandidate] = {}
    for candidate in _ranked(_candidates(surface, gripper, heights, underside.clearance, at_edges=True)):
        distinct.setdefault((candidate.yaw // np.radians(30), *(candidate.centre // gripper.pad)), candidate)
    for size in TILTS:
        tilted = (replace(candidate, tilt=tilt) for candidate in distinct.values() for tilt in (size, -size))
        high_enough = [candidate for candidate in tilted if candidate.centre[2] >= lowest[candidate.tilt]]
        fitting = (each for each in high_enough[:MAX_CANDIDATES] if _fits(each, surface.points, gripper, underside))
        yield from islice(fitting, 1)


def _ranked(candidates: Iterable[GraspCandidate]) -> list[GraspCandidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _fits(candidate: GraspCandidate, obstacles: np.ndarray, gripper: Gripper, underside: Underside) -> bool:
    tool = candidate.tool
    origin = candidate.position + tool.apply((0, tool_offset(gripper, candidate.width), 0))
    turn = tool.as_matrix()
    # Most candidates do not fit, which a few of the points are enough to show.
    for points in (obstacles[::FIRST_STRIDE], obstacles):
        in_tool_frame = (points - origin) @ turn
        if not (underside.clears(in_tool_frame) and _closes_freely(in_tool_frame, candidate.width, gripper)):
            return False
    return True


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


def _candidates(
    surface: Surface, gripper: Gripper, heights: Iterable[float], clearance: float, at_edges: bool = False
) -> Iterator[GraspCandidate]:
    """Yield the pairs of faces that level jaws could close on. A hand at the side may reach only those `at_edges`."""
    points, normals, centre = surface
    top = points[:, 2].max()
    pad = gripper.pad
    size = float(np.ptp(points, axis=0).max())
    for height in sorted(height for height in heights if height - pad / 2 < top):
        level = np.abs(points[:, 2] - height) < pad
        for yaw in np.radians(np.arange(0, 180, 2.5)):
            turn = Rotation.from_euler("z", yaw).as_matrix()
            ring = points[level] @ turn
            facing = np.abs(normals[level] @ turn[:, 1])
            middle = centre @ turn
            places = list(middle[0] + size * np.array([0, -0.1, 0.1, -0.25, 0.25, -0.4, 0.4]))
            if at_edges and len(ring):
                places = [*places[:3], ring[:, 0].min() + 2 * pad, ring[:, 0].max() - 2 * pad]
            for x in places:
                between = np.abs(ring[:, 0] - x) < pad
                for low, high, alignment in _spans(ring[between, 1], facing[between], gripper, clearance):
                    position = np.array([x, (low + high) / 2, height])
                    lever = np.linalg.norm((position - middle) * (1, 1, 0.3)) / size
                    score = 3 * alignment - 2 * lever - 0.5 * (high - low) / gripper.max_width
                    yield GraspCandidate(float(score), float(yaw), position, high - low, alignment)
                    # A hand with one fixed jaw may fit only the other way round.
                    yield GraspCandidate(
                        float(score), float(yaw + np.pi), position * (-1, -1, 1), high - low, alignment
                    )


def _spans(ys: np.ndarray, facing: np.ndarray, gripper: Gripper, clearance: float) -> Iterator[_JawSpan]:
    """Yield spans from the outside of one wall to that of the same or a later one, where both face the jaws."""
    if len(ys) < 10:
        return
    order = np.argsort(ys)
    ys = ys[order]
    facing = facing[order]
    breaks = np.flatnonzero(np.diff(ys) > FINGER_GAP)
    wall_starts = ys[np.r_[0, breaks + 1]]
    wall_ends = ys[np.r_[breaks, -1]]
    narrowest = max(0.0, gripper.openings[0].width) + MIN_WIDTH
    widest = gripper.max_width - 2 * clearance
    for low, high in product(wall_starts, wall_ends):
        if narrowest < high - low < widest:
            alignment = min(float(facing[np.abs(ys - face) < 0.001].mean()) for face in (low, high))
            if alignment > MIN_ALIGNMENT:
                yield _JawSpan(float(low), float(high), alignment)


def grasp_record(name: str, candidate: GraspCandidate, pose: Rotation, link: str | None = None) -> Grasp:
    tool = pose.inv() * candidate.tool
    return Grasp(
        id=name,
        link=link,
        pos=[rounded(value, 5) for value in pose.inv().apply(candidate.position)],
        quat=[rounded(value, 9) for value in quaternion(tool)],
        width=rounded(candidate.width, 4),
        confidence=rounded(candidate.alignment, 2),
        source="drafted",
        status="proposal",
        validated=False,
        method="derived_from_geometry",
    )
