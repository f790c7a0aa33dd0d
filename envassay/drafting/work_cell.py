"""Fits a task to a whole scene, in which everything stays where the user put it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene import names
from envassay.assets.scene.compose import HALF_TURN, rotation, tool_offset
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.parts import Parts, watched_sites
from envassay.assets.scene.resting import support_of
from envassay.assets.scene.target import world_vertices
from envassay.drafting.chain import rounded
from envassay.drafting.grasps import DOWNWARD
from envassay.drafting.placement import (
    STRAIGHT_DOWN,
    Arrangement,
    arm_range,
    home_record,
    score_placement,
    workspace_box,
    yaw_spread_for,
)
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.request import Action, FurtherObject, Placement, Runtime, Success, Timing
from envassay.manifests.inputs.robot import Box, Safety
from envassay.tasks.behaviour import Behaviour

JOINT_SPREAD = 0.05
"""Radians by which the joints' starts vary in a scene that has no object."""


class Cell(NamedTuple):
    parts: Parts
    poses: np.ndarray
    """The first arm's joint positions in the scene's keyframes."""
    further_homes: Mapping[str, float]


class _Approach(NamedTuple):
    score: float
    home: np.ndarray
    grasp: Grasp | None


def runtime_of(model: mujoco.MjModel, episode_seconds: float) -> Runtime:
    """Keep the scene's own time step, with about the usual control period."""
    dt = float(model.opt.timestep)
    return Runtime(dt=dt, decimation=max(1, round(Timing().period / dt)), episode_seconds=episode_seconds)


def draft_cell(
    cell: Cell, objects: Sequence[str], target: str | None, grasps: Sequence[Grasp], behaviour: Behaviour | None
) -> Arrangement:
    """Put the tool above the first object, at the grasp that the arm reaches best. Those from above come first.

    A custom task has no behaviour.
    """
    parts = cell.parts
    model = parts.model
    arm, reach, starts = _first_arm(cell)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shapes = {
        name: world_vertices(model, data, parts.geoms_of(parts.others[name]))
        for name in {*objects, target or objects[0]}
    }
    own = shapes[objects[0]]
    spread = rounded(min(0.03 * reach, _clearance(own, [shapes[name] for name in shapes if name != objects[0]]) / 3), 3)
    spread = max(spread, 0.002)
    lift = rounded(0.08 * reach, 3)
    body = data.body(objects[0])
    gripper = parts.embodiment.gripper
    pad = gripper.pad if gripper else 0.0

    def approach(grasp: Grasp | None, turn: Rotation) -> _Approach:
        tool = turn * DOWNWARD
        point = (own.min(0) + own.max(0)) / 2
        if grasp and gripper:
            tool = rotation(body.xquat) * rotation(grasp.quat) * turn
            point = body.xpos + rotation(body.xquat).apply(grasp.pos)
            point = point + tool.apply((0, tool_offset(gripper, grasp.width), 0))
        standoff = float(((point - own) @ tool.apply((0, 0, 1))).max()) + pad + 0.04 * reach
        return _Approach(*score_placement(arm, starts, point, tool, standoff, spread, lift), grasp)

    candidates: Sequence[Grasp | None] = grasps or [None]
    options = [approach(grasp, turn) for grasp in candidates for turn in (Rotation.identity(), HALF_TURN)]

    def merit(option: _Approach) -> tuple[bool, float]:
        tool = rotation(body.xquat) * rotation(option.grasp.quat) if option.grasp else DOWNWARD
        return bool(tool.apply((0, 0, 1))[2] < STRAIGHT_DOWN), option.score

    best = max(options, key=merit)
    home = home_record(arm, best.home) | dict(cell.further_homes)
    points = np.concatenate([*shapes.values(), _tools_at(parts, home)])
    support = support_of(parts, objects[0])
    room = spread + 0.15 * reach
    floor = min(points[:, 2])
    further = {
        name: FurtherObject(
            asset=folders.further_package(number), **_pose_of(data, name, "xy", "quat"), spread=spread / 2
        )
        for number, name in enumerate(objects[1:])
    }
    touched = dict.fromkeys([*objects, *([target] if target else []), *([support[0]] if support else [])])
    return Arrangement(
        placement=Placement(
            **_pose_of(data, objects[0], "object_xy", "object_quat"),
            spread=spread,
            yaw_spread=yaw_spread_for(gripper, best.grasp) if gripper and best.grasp else 0.1,
            home=home,
            grasp=best.grasp.id if best.grasp else None,
            object=objects[0],
            objects=further,
            target=target,
        ),
        success=Success(lift=lift, tolerance=rounded(0.02 * reach, 3)),
        action=Action(step=rounded(0.035 * reach, 3), rotation=behaviour.rotation if behaviour else "none"),
        runtime=runtime_of(
            model, behaviour.episode_seconds + 2 * bool(target) if behaviour else Timing().episode_seconds
        ),
        safety=Safety(
            status="proposal",
            workspace=workspace_box(
                points[:, :2].min(0) - room, points[:, :2].max(0) + room, points[:, 2].max() + 0.25 * reach, floor
            ),
            max_tool_speed=1.0,
            legal_contacts=gripper_contacts(touched),
        ),
        reachable=best.score > 0,
    )


def draft_bare_cell(cell: Cell) -> Arrangement:
    """Start from the scene's keyframe, in a workspace that holds all that the tools can reach above the fixtures."""
    parts = cell.parts
    arm, reach, _ = _first_arm(cell)
    first = cell.poses[0] if len(cell.poses) else np.clip(0, arm.low + 2 * JOINT_SPREAD, arm.high - 2 * JOINT_SPREAD)
    home = home_record(arm, first) | dict(cell.further_homes)
    tools = _tools_at(parts, home)
    low, high = (
        [rounded(value, 2) for value in corner] for corner in (tools.min(0) - reach / 2, tools.max(0) + reach / 2)
    )
    legal = gripper_contacts(parts.others)
    return Arrangement(
        placement=Placement(object_xy=(0, 0), spread=JOINT_SPREAD, yaw_spread=0, home=home),
        success=Success(),
        action=Action(step=rounded(0.035 * reach, 3)),
        runtime=runtime_of(parts.model, Timing().episode_seconds),
        safety=Safety(status="proposal", workspace=Box(low=low, high=high), max_tool_speed=1.0, legal_contacts=legal),
        reachable=True,
    )


def gripper_contacts(touched: Iterable[str]) -> list[tuple[str, str]]:
    return [*((names.GRIPPER, name) for name in touched), (names.GRIPPER, names.GRIPPER)]


def _first_arm(cell: Cell) -> tuple[ArmKinematics, float, list[np.ndarray]]:
    model = cell.parts.model
    arm = ArmKinematics(model, cell.parts.embodiment, names.TOOL)
    for name, position in cell.further_homes.items():
        arm.data.joint(name).qpos = position
    arm.pose(np.zeros(len(arm.names)))
    base = arm.data.xanchor[model.joint(arm.names[0]).id, :2].copy()
    return arm, *arm_range(arm, cell.poses, base.tolist())


def _tools_at(parts: Parts, home: Mapping[str, float]) -> np.ndarray:
    data = mujoco.MjData(parts.model)
    for name, position in home.items():
        data.joint(name).qpos = position
    mujoco.mj_kinematics(parts.model, data)
    return np.array([data.site(site).xpos for site in watched_sites(parts.embodiment)])


def _clearance(own: np.ndarray, others: Sequence[np.ndarray]) -> float:
    """Give the least gap, seen from above, between the boxes around an object and around the others."""
    gaps = [np.maximum(other.min(0) - own.max(0), own.min(0) - other.max(0))[:2].max() for other in others]
    return float(min(gaps, default=np.inf))


def _pose_of(data: mujoco.MjData, body: str, xy: str, quat: str) -> dict[str, list[float]]:
    pose = data.body(body)
    return {xy: [rounded(value, 4) for value in pose.xpos[:2]], quat: [rounded(value) for value in pose.xquat]}
