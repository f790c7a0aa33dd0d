"""Puts the object where the arm works best, and scales the task to the arm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.compose import HALF_TURN, quaternion, rotation, tool_offset
from envassay.assets.scene.kinematics import ArmKinematics, Solution
from envassay.assets.scene.parts import collides
from envassay.assets.scene.table import drafted_world, lowest_point
from envassay.assets.scene.target import world_vertices
from envassay.assets.scene.world import attach
from envassay.drafting.chain import rounded
from envassay.drafting.grasps import DOWNWARD, TABLE_CLEARANCE
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.request import Action, Placement, Runtime, Success, Timing
from envassay.manifests.inputs.robot import Box, Embodiment, Gripper, Safety
from envassay.tasks.behaviour import Behaviour

RESTARTS = 6
REACHED = 0.002
ALIGNED = np.radians(3)
BEARINGS = (0, np.pi / 2, -np.pi / 2, np.pi)
"""In front of the base first; an arm that is drawn facing another way gets the other sides."""
WORKSPACE_FLOOR = -0.02
DISTANCES = (0.35, 0.42, 0.5, 0.58, 0.66)
"""From the base to the grasp, as shares of the arm's reach."""
STRAIGHT_DOWN = -np.cos(np.radians(10))
DIAGONAL = 1.5
"""Of the start square, as a multiple of its side. It is rounded up, since an object also tilts as it is lifted."""


@dataclass(frozen=True)
class Arrangement:
    placement: Placement
    success: Success
    action: Action
    runtime: Runtime
    safety: Safety
    reachable: bool
    further_keys: Mapping[str, object] = field(default_factory=dict)
    """The request's other keys, where the robot needs more than their defaults."""


class ArmRange(NamedTuple):
    reach: float
    starts: list[np.ndarray]


class ScoredHome(NamedTuple):
    score: float
    home: np.ndarray
    """The home pose that earns the score."""


class Hold(NamedTuple):
    """Where the tool has to be to work on an asset, in the asset's frame."""

    centre: np.ndarray
    turn: Rotation
    standoff: float
    """Far enough back along the approach that the fingertips pass the object wherever it starts."""


class _ScoredPlacement(NamedTuple):
    score: float
    home: np.ndarray
    pose: Rotation
    target: np.ndarray
    hold: Hold


def arm_at_the_table(robot: mujoco.MjSpec, embodiment: Embodiment) -> ArmKinematics:
    spec = drafted_world(Timing().dt, names.TABLE)
    attach(spec, robot, embodiment)
    return ArmKinematics(spec.compile(), embodiment, names.TOOL_SITE, names.ROBOT)


def arm_range(arm: ArmKinematics, poses: np.ndarray, base_xy: Sequence[float] = (0, 0)) -> ArmRange:
    """Find how far out the arm reaches, up to a metre, and poses from which to start a search."""
    low, high = np.maximum(arm.low, -np.pi), np.minimum(arm.high, np.pi)
    samples = np.random.default_rng(0).uniform(low, high, (2000, len(low)))
    middle = (low + high) / 2
    farthest = 0.0
    for joints in samples:
        position, _ = arm.pose(joints)
        farthest = max(farthest, float(np.linalg.norm(position[:2] - base_xy)))
    restarts = middle + (samples[:RESTARTS] - middle) / 2
    return ArmRange(min(1.0, farthest), [*poses[:1], middle, *restarts])


def workspace_box(low_xy: np.ndarray, high_xy: np.ndarray, ceiling: float, floor: float = 0.0) -> Box:
    """Return a box from just under the table up to the ceiling, rounded to centimetres."""
    return Box(
        low=[rounded(value, 2) for value in (*low_xy, floor + WORKSPACE_FLOOR)],
        high=[rounded(value, 2) for value in (*high_xy, ceiling)],
    )


def home_record(arm: ArmKinematics, joints: np.ndarray) -> dict[str, float]:
    inside = joints.clip(arm.low + 1e-4, arm.high - 1e-4)
    return {name: rounded(value, 4) for name, value in zip(arm.names, inside, strict=True)}


def holds(
    vertices: np.ndarray, resting: Rotation, grasp: Grasp | None, gripper: Gripper | None, reach: float
) -> list[Hold]:
    """List the tool's poses at a grasp, either way round. Without a grasp it points down at the middle of the asset."""
    found = []
    for half_turn in (Rotation.identity(), HALF_TURN):
        turn = resting.inv() * DOWNWARD * half_turn
        centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        if grasp and gripper:
            turn = rotation(grasp.quat) * half_turn
            centre = grasp.pos + turn.apply((0, tool_offset(gripper, grasp.width), 0))
        depth = float(((centre - vertices) @ turn.apply((0, 0, 1))).max())
        found.append(Hold(centre, turn, depth + (gripper.pad if gripper else 0.0) + 0.04 * reach))
    return found


def draft_layouts(
    arm: ArmKinematics,
    poses: np.ndarray,
    embodiment: Embodiment,
    asset: AssetModel,
    resting: Rotation,
    grasp: Grasp | None,
    behaviour: Behaviour,
) -> list[Arrangement]:
    """Give the best arrangement at each distance from the base, with the best of all first."""
    reach, starts = arm_range(arm, poses)
    vertices = asset.collider_vertices
    ways = holds(vertices, resting, grasp, embodiment.gripper, reach)
    if (resting * ways[0].turn).apply((0, 0, 1))[2] < STRAIGHT_DOWN:
        ways = ways[:1]  # turning the asset does the same
    closing_axis = (resting * ways[0].turn).apply((0, 1, 0))
    squared = Rotation.from_euler("z", np.arctan2(closing_axis[0], closing_axis[1])) * resting
    floor = lowest_point(asset, np.array(quaternion(resting)))
    fingertips = embodiment.gripper.pad if embodiment.gripper else 0.0

    best: dict[float, _ScoredPlacement] = {}
    for bearing in BEARINGS:
        for share, quarter, hold in product(DISTANCES, range(4), ways):
            pose = Rotation.from_euler("z", bearing + quarter * np.pi / 2) * squared
            height = resting.apply(hold.centre)[2] - floor
            if grasp is None:
                height = max(height, fingertips + TABLE_CLEARANCE)
            target = np.array([share * reach * np.cos(bearing), share * reach * np.sin(bearing), height])
            tool = pose * hold.turn
            score, home = score_placement(arm, starts, target, tool, hold.standoff, _spread(reach), _lift(reach))
            standing = target + pose.apply(vertices - hold.centre)
            if lacking := _lacking_room(arm, home, standing, _spread(reach), _lift(reach)):
                score = min(score, 0) - lacking
            if share not in best or score > best[share].score:
                best[share] = _ScoredPlacement(score, home, pose, target, hold)
        if max(option.score for option in best.values()) > 0:
            break
    ranked = sorted(best.values(), key=lambda option: -option.score)
    return [_arrangement(arm, embodiment, vertices, resting, grasp, behaviour, reach, option) for option in ranked]


def _lacking_room(arm: ArmKinematics, home: np.ndarray, vertices: np.ndarray, spread: float, lift: float) -> float:
    """Return by how much the object is too near the foot of the arm to start anywhere in its square and be lifted."""
    foot = _foot(arm, home)
    beside = foot[foot[:, 2] < vertices[:, 2].max() + lift]
    if not len(beside):
        return 0.0
    distances, _ = KDTree(beside[:, :2]).query(vertices[:, :2])
    return max(0.0, DIAGONAL * spread - float(distances.min()))


def _foot(arm: ArmKinematics, joints: np.ndarray) -> np.ndarray:
    """Return the colliders' vertices, in the world, of the arm's first link and of the body that carries it."""
    model = arm.model
    arm.pose(joints)
    first = model.dof_bodyid[arm.dofs[0]]
    bodies = {first, model.body_parentid[first]} - {0}
    own = np.flatnonzero(np.isin(model.geom_bodyid, list(bodies))).tolist()
    solid = [geom for geom in own if collides(model, geom)]
    return world_vertices(model, arm.data, solid) if solid else np.zeros((0, 3))


def _spread(reach: float) -> float:
    return rounded(0.05 * reach, 3)


def _lift(reach: float) -> float:
    return rounded(0.08 * reach, 3)


def _arrangement(
    arm: ArmKinematics,
    embodiment: Embodiment,
    vertices: np.ndarray,
    resting: Rotation,
    grasp: Grasp | None,
    behaviour: Behaviour,
    reach: float,
    chosen: _ScoredPlacement,
) -> Arrangement:
    score, home, pose, target, hold = chosen
    gripper = embodiment.gripper
    pad = gripper.pad if gripper else 0.0
    spread = _spread(reach)
    lift = _lift(reach)
    tool = pose * hold.turn
    room = (
        spread
        + embodiment.tool_radius
        + 0.15 * reach
        + float(np.ptp(vertices, axis=0).max()) / 2
        + hold.standoff * np.abs(tool.apply((0, 0, 1))[:2])
    )
    # The object's centre may lie above a grasp from the side, and has to stay inside as well.
    above_grasp = float((pose.apply(vertices - hold.centre))[:, 2].max())
    ceiling = target[2] + max(hold.standoff, 1.3 * lift, above_grasp) + 0.2 * reach
    if behaviour.home == "behind":
        footprint = np.ptp(resting.apply(vertices)[:, :2], axis=0)
        back = float(np.linalg.norm(footprint)) / 2 + 1.5 * spread + 3 * pad
        back += embodiment.tool_radius
        behind_xy = target[:2] * (1 - back / np.hypot(target[0], target[1]))
        behind = np.append(behind_xy, pad + 0.03 * reach)
        home = arm.solve(behind, tool, home).joints
    return Arrangement(
        placement=Placement(
            object_xy=[rounded(value, 4) for value in (target - pose.apply(hold.centre))[:2]],
            object_quat=[rounded(value) for value in quaternion(pose)],
            spread=spread,
            yaw_spread=yaw_spread_for(gripper, grasp) if gripper and grasp else 0.1,
            home=home_record(arm, home),
        ),
        success=Success(lift=lift, tolerance=rounded(0.4 * spread, 3)),
        action=Action(step=rounded(0.035 * reach, 3), rotation=behaviour.rotation),
        runtime=Runtime(episode_seconds=behaviour.episode_seconds),
        safety=Safety(
            status="proposal",
            workspace=workspace_box(target[:2] - room, target[:2] + room, ceiling),
            max_tool_speed=1.0,
        ),
        reachable=score > 0,
    )


def yaw_spread_for(gripper: Gripper, grasp: Grasp) -> float:
    """Return the most yaw at which the object, as it turns, takes up only a quarter of the jaws' spare opening."""
    spare = max(0.0, gripper.max_width - grasp.width)
    return rounded(min(0.1, spare / 4 / gripper.max_width), 3)


def score_placement(
    arm: ArmKinematics,
    starts: list[np.ndarray],
    target: np.ndarray,
    tool: Rotation,
    standoff: float,
    spread: float,
    lift: float,
) -> ScoredHome:
    """Score a placement. The score is positive when the arm reaches all over the start square."""
    above = target - tool.apply((0, 0, standoff))
    homes = [arm.solve(above, tool, start, iterations=40) for start in starts]
    home = max(homes, key=lambda solution: dexterity(arm, solution))
    if dexterity(arm, home) <= 0:
        return ScoredHome(dexterity(arm, home), home.joints)
    corners = [np.array([x, y, 0]) for x, y in product((-spread, spread), repeat=2)]
    grasping = [arm.solve(target + corner, tool, home.joints, iterations=25) for corner in corners]
    lifted = [arm.solve(target + corner + (0, 0, 1.1 * lift), tool, home.joints, iterations=25) for corner in corners]
    # Once the object is held the tool may tilt, so only position counts there.
    shortfall = max(solution.position_error for solution in lifted)
    worst = min(dexterity(arm, solution) for solution in (home, *grasping))
    score = worst if shortfall < 4 * REACHED else min(worst, -shortfall)
    return ScoredHome(score, home.joints)


def dexterity(arm: ArmKinematics, solution: Solution) -> float:
    """Return the room to the joint limits times the distance from a singularity.

    If the solution misses, the result is negative, by how far it misses.
    """
    miss = solution.position_error + 0.1 * solution.angle_error
    if solution.position_error > REACHED or solution.angle_error > ALIGNED:
        return -miss
    if arm.penetration(solution.joints) > 0:
        return -miss - 0.01
    room = float(np.minimum(solution.joints - arm.low, arm.high - solution.joints).min())
    least_singular_value = float(np.linalg.svd(arm.jacobian(), compute_uv=False)[-1])
    return (0.01 + min(room, 0.6)) * least_singular_value
