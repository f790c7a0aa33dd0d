"""Lets the objects of a scene down onto whatever is below them."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene.ground import Plumb
from envassay.assets.scene.parts import Parts
from envassay.assets.scene.servos import servo_on
from envassay.assets.scene.target import world_vertices
from envassay.manifests.inputs.design import Start

MAX_SETTLING_TILT = np.radians(5)
SETTLING_SECONDS = 1.5
LOWERING_STEP = 0.001


class Rested(NamedTuple):
    start: Start
    toppled: bool


def settled(parts: Parts, objects: Sequence[str], home: Mapping[str, float], in_a_hand: bool) -> dict[str, Rested]:
    """Let the free objects come to rest. One that topples is kept as it is, for the reset gate to refuse.

    The robot stays at its home pose, and only a hand can be touched.
    """
    model = copy.copy(parts.model)
    robot = [model.body(body).id for body in parts.robot_names["robot"]]
    if not in_a_hand:
        out_of_the_way = np.isin(model.geom_bodyid, robot)
        model.geom_contype[out_of_the_way] = model.geom_conaffinity[out_of_the_way] = 0
    data = mujoco.MjData(model)
    for name, position in home.items():
        data.joint(parts.prefix + name).qpos = position
        data.ctrl[servo_on(model, "joint", parts.prefix + name)] = position
    poses = {name: data.joint(model.body(name).jntadr[0]).qpos for name in objects}
    if in_a_hand:
        _lower_from_above(parts, model, data, objects[0])
    requested = {name: pose.copy() for name, pose in poses.items()}
    held = np.isin(model.jnt_bodyid, robot)
    held_qpos = model.jnt_qposadr[held]
    start = data.qpos[held_qpos]
    for _ in range(round(SETTLING_SECONDS / model.opt.timestep)):
        mujoco.mj_step(model, data)
        data.qvel[:] *= 1 - min(1, 20 * model.opt.timestep)  # a scan rocks on its uneven base for a long time
        data.qpos[held_qpos] = start
        data.qvel[model.jnt_dofadr[held]] = 0
    starts = {}
    for name, pose in poses.items():
        before, after = (Rotation.from_quat(each[3:], scalar_first=True) for each in (requested[name], pose))
        toppled = not (after * before.inv()).magnitude() < MAX_SETTLING_TILT
        kept = requested[name] if toppled else pose
        starts[name] = Rested(Start(pos=kept[:3].tolist(), quat=kept[3:].tolist()), toppled)
    return starts


def _lower_from_above(parts: Parts, model: mujoco.MjModel, data: mujoco.MjData, name: str) -> None:
    """Bring an object down on the hand until it is about to touch."""
    pose = data.joint(model.body(name).jntadr[0]).qpos
    body = model.body(name).id
    mujoco.mj_kinematics(model, data)
    is_hand = np.isin(model.geom_bodyid, [model.body(each).id for each in parts.robot_names["robot"]])
    top = (data.geom_xpos[:, 2] + model.geom_rbound)[is_hand].max() + 2 * model.geom_rbound[
        model.geom_bodyid == body
    ].max()
    for height in np.arange(top, data.geom_xpos[is_hand, 2].min(), -LOWERING_STEP):
        pose[2] = height
        mujoco.mj_fwdPosition(model, data)
        if body in model.geom_bodyid[data.contact.geom]:
            break
    pose[2] += LOWERING_STEP


def support_of(parts: Parts, name: str) -> tuple[str, float] | None:
    """Name the entity below an object's middle, and give the height of the object's underside."""
    owners = {geom: other for other, entity in parts.others.items() if other != name for geom in parts.geoms_of(entity)}
    plumb = Plumb(parts.model, list(owners))
    plumb.model.geom_size[plumb.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE, :2] = 0
    height, geom = plumb.drop(plumb.data.body(name).xipos)
    if geom < 0:
        return None
    underside = world_vertices(plumb.model, plumb.data, parts.geoms_of(parts.others[name]))[:, 2].min()
    return owners[geom], float(max(height, underside))
