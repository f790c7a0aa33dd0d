"""Other grasps, places and home poses for a project that has been drafted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.compose import rotation
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.parts import subtree
from envassay.assets.scene.robot import load_robot, simulated_robot
from envassay.assets.scene.travel import moved_by
from envassay.drafting.embodiment import keyframes
from envassay.drafting.furniture import draft_furniture
from envassay.drafting.placement import (
    Arrangement,
    arm_at_the_table,
    arm_range,
    draft_layouts,
    holds,
    home_record,
    score_placement,
    yaw_spread_for,
)
from envassay.drafting.resting_poses import poses_for, resting_poses
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.robot import Box
from envassay.tasks.behaviour import Behaviour

PLACES_A_GRASP = 2
ROOM = 0.2
"""Of the arm's reach: how far a workspace extends past where the tool has to go."""


@dataclass(frozen=True)
class Alternative:
    grasp: str | None
    changes: dict[str, object]
    """To the request, by dotted key."""
    workspace: Box
    """One that leaves room for it."""
    reachable: bool = True


@dataclass(frozen=True)
class Basis:
    """What the alternatives are made from."""

    robot_folder: Path
    scene: Scene
    mjcf: str
    asset: AssetModel
    behaviour: Behaviour

    @cached_property
    def keyframes(self) -> np.ndarray:
        return keyframes(load_robot(self.robot_folder, self.scene.embodiment)[1], self.scene.embodiment)


def alternatives(basis: Basis, grasps: Sequence[Grasp | None], keeps_object: bool) -> Iterator[Alternative]:
    """Yield the best for each grasp, and then the second best. Those that the arm cannot quite reach come last."""
    later: list[Alternative] = []
    for grasp in grasps:
        found = _in_place(basis, grasp) if keeps_object else _anywhere(basis, grasp)
        if found and found[0].reachable:
            yield found.pop(0)
        later += found
    yield from sorted(later, key=lambda alternative: not alternative.reachable)


def _anywhere(basis: Basis, grasp: Grasp | None) -> list[Alternative]:
    scene = basis.scene
    embodiment = scene.embodiment
    robot = simulated_robot(basis.robot_folder, embodiment)
    if scene.travel and grasp:
        arrangement = draft_furniture(robot, embodiment, basis.keyframes, basis.asset, grasp, scene.plan.starts_open)
        alternative = _moved(arrangement, grasp)
        if scene.grasp and grasp.link != scene.grasp.link:
            alternative.changes["success.travel"] = arrangement.success.travel
            alternative.changes["action.rotation"] = arrangement.action.rotation
        return [alternative]
    arm = arm_at_the_table(robot, embodiment)
    stable = resting_poses(basis.asset)
    poses = poses_for(grasp, stable, rotation(scene.design.placement.object_quat)) if grasp else stable
    found: list[Arrangement] = []
    for pose in poses:
        found += draft_layouts(arm, basis.keyframes, embodiment, basis.asset, pose, grasp, basis.behaviour)
        if any(arrangement.reachable for arrangement in found):
            break
    found.sort(key=lambda arrangement: not arrangement.reachable)
    return [_moved(arrangement, grasp) for arrangement in found[:PLACES_A_GRASP]]


def _moved(arrangement: Arrangement, grasp: Grasp | None) -> Alternative:
    placed = arrangement.placement.model_dump(mode="json", include={"object_xy", "object_quat", "home", "yaw_spread"})
    changes = {f"scene.{key}": value for key, value in placed.items()}
    return Alternative(grasp.id if grasp else None, changes, arrangement.safety.workspace, arrangement.reachable)


def _in_place(basis: Basis, grasp: Grasp | None) -> list[Alternative]:
    """Find home poses for the object where it is, among everything else in the scene."""
    scene = basis.scene
    placement = scene.design.placement
    gripper = scene.embodiment.gripper
    arm = _arm_in_the_scene(basis)
    base = arm.data.xanchor[arm.model.joint(scene.prefix + arm.names[0]).id, :2]
    reach, starts = arm_range(arm, basis.keyframes, base.tolist())
    resting = rotation(scene.object_quat)
    origin = np.array(scene.object_pos)
    if scene.travel:
        shift, swing = moved_by(scene.travel, scene.travel.start)
        origin = origin + resting.apply(shift)
        resting = resting * swing
    lift = 0.0 if scene.travel else scene.design.success.lift
    scored = []
    for hold in holds(basis.asset.collider_vertices, resting, grasp, gripper, reach):
        target = origin + resting.apply(hold.centre)
        tool = resting * hold.turn
        score, home = score_placement(arm, starts, target, tool, hold.standoff, placement.spread, lift)
        changes: dict[str, object] = {"scene.home": placement.home | home_record(arm, home)}
        if gripper and grasp and not scene.travel:
            changes["scene.yaw_spread"] = min(placement.yaw_spread, yaw_spread_for(gripper, grasp))
        visited = np.array([target, np.add(target, (0, 0, lift)), arm.pose(home)[0]])
        workspace = _including(scene.safety.workspace, visited, placement.spread + ROOM * reach)
        scored.append((score, Alternative(grasp.id if grasp else None, changes, workspace, score > 0)))
    return [alternative for _, alternative in sorted(scored, key=lambda pair: -pair[0])]


def _arm_in_the_scene(basis: Basis) -> ArmKinematics:
    scene = basis.scene
    model = mujoco.MjModel.from_xml_string(basis.mjcf)
    # The jaws have to reach into the object's hull, and the trial shows whether they can.
    own = np.isin(model.geom_bodyid, subtree(model, model.body(scene.object).id))
    model.geom_contype[own] = model.geom_conaffinity[own] = 0
    arm = ArmKinematics(model, scene.embodiment, scene.prefix + names.TOOL, scene.prefix)
    for name, position in scene.design.placement.home.items():
        arm.data.joint(scene.prefix + name).qpos = position
    mujoco.mj_kinematics(model, arm.data)
    return arm


def _including(box: Box, points: np.ndarray, room: float) -> Box:
    """Widen a box to leave room around some points. Its floor stays where it is."""
    low = np.minimum(box.low, points.min(axis=0) - room)
    high = np.maximum(box.high, points.max(axis=0) + room)
    return Box(low=[*low[:2].round(2).tolist(), box.low[2]], high=high.round(2).tolist())
