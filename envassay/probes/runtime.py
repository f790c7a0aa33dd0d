"""Reads the running environment's clock, units and conventions back, each by a route of its own."""

from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from envassay.assets import names
from envassay.assets.kinematics import ArmKinematics
from envassay.assets.model_file import geom_mesh
from envassay.assets.scene import quaternion, rotation
from envassay.manifests.evidence import ReadBack
from envassay.probes.subject import Inspectable, no_action

LOPSIDED = Rotation.from_euler("xyz", (0.3, -0.7, 1.9))
"""A rotation that no reordering of a quaternion leaves the same."""
TEST_ACTION = 0.2


def read_back(subject: Inspectable, seed: int) -> list[ReadBack]:
    return [*_clock(subject, seed), *_compiled(subject), *_action_scale(subject, seed), *_conventions(subject, seed)]


def _clock(subject: Inspectable, seed: int) -> Iterator[ReadBack]:
    timing = subject.layout.scene.design.timing
    subject.auto_reset = False
    subject.reset(seed)
    declared = timing.steps(timing.episode_seconds)
    ended = subject.step(no_action(subject)).truncated
    for name, measured in (("control period", float(subject.sim.read("time")[0])), ("State.dt", subject.state.dt)):
        yield ReadBack(name=name, unit="s", recorded=timing.period, measured=measured, tolerance=timing.dt / 100)
    otherwise = subject.frame["failed"] | subject.frame["success"]
    while not ended.any() and int(subject.frame["elapsed"][0]) < 2 * declared:
        transition = subject.step(no_action(subject))
        ended = transition.truncated | (transition.terminated & ~subject.frame["failed"] & ~subject.frame["success"])
        otherwise = otherwise | subject.frame["failed"] | subject.frame["success"]
    if not otherwise.all():  # those endings are other gates' business
        lasted = float(subject.sim.read("time")[0])
        yield ReadBack(
            name="episode length",
            unit="s",
            recorded=declared * timing.period,
            measured=lasted,
            tolerance=timing.period / 2,
        )


def _compiled(subject: Inspectable) -> Iterator[ReadBack]:
    model, scene = subject.sim.model, subject.layout.scene
    yield ReadBack(name="gravity", unit="m/s²", recorded=-9.81, measured=model.opt.gravity[2], tolerance=1e-3)
    size = np.ptp(np.concatenate([geom_mesh(model, geom).vertices for geom in subject.layout.object_geoms]), axis=0)
    for axis, recorded, measured in zip("xyz", scene.object_size, size, strict=True):
        yield ReadBack(name=f"asset size in {axis}", unit="m", recorded=recorded, measured=measured, tolerance=1e-4)
    for joint in scene.embodiment.arm.joints:
        compiled = model.joint(names.ROBOT + joint.name)
        unit = "rad" if compiled.type[0] == mujoco.mjtJoint.mjJNT_HINGE else "m"
        # The record may be narrower than the model, since commands are clamped to it, but never wider.
        allowed = compiled.range if compiled.limited[0] else (-np.inf, np.inf)
        for side, limit in zip(("lower", "upper"), joint.range or (-1e9, 1e9), strict=True):
            if joint.range or compiled.limited[0]:
                name, reached = f"{side} limit of {joint.name}", np.clip(limit, *allowed)
                yield ReadBack(name=name, unit=unit, recorded=limit, measured=reached, tolerance=1e-4)
        ceiling, effort = model.jnt_actfrcrange[compiled.id, 1], joint.servo.max_effort
        name, unit = f"effort ceiling of {joint.name}", "N m" if unit == "rad" else "N"
        yield ReadBack(name=name, unit=unit, recorded=effort, measured=ceiling, tolerance=1e-4 * effort)


def _action_scale(subject: Inspectable, seed: int) -> Iterator[ReadBack]:
    """Where the commanded joint positions would put the tool, by MuJoCo's own kinematics."""
    scene = subject.layout.scene
    arm = ArmKinematics(subject.sim.model, scene.embodiment, names.TOOL_SITE, names.ROBOT)
    commanded = []
    for amount in (0, -TEST_ACTION):
        subject.reset(seed)
        action = no_action(subject)
        action[:, 2] = amount
        subject.step(action)
        commanded.append(arm.pose(subject.sim.read("ctrl")[0, :-1].cpu().numpy())[0])
    wanted, moved = -TEST_ACTION * scene.design.action.step, commanded[1][2] - commanded[0][2]
    yield ReadBack(name="commanded step", unit="m", recorded=wanted, measured=moved, tolerance=-0.3 * wanted)


def _conventions(subject: Inspectable, seed: int) -> Iterator[ReadBack]:
    layout = subject.layout
    subject.reset(seed)
    qpos = subject.sim.read("qpos")
    qpos[:, layout.object_qpos + 2 : layout.object_qpos + 7] = torch.tensor([2.0, *quaternion(LOPSIDED)])
    qpos[:, layout.robot_qpos[: len(layout.arm_joints)]] += 0.1
    subject.sim.write("qpos", qpos)
    subject.recompute()
    data, state = mujoco.MjData(subject.sim.model), subject.state
    data.qpos[:] = qpos[0].cpu().numpy()
    mujoco.mj_kinematics(subject.sim.model, data)
    for name, matrix, position in (
        ("object", data.xmat[layout.object_body], data.xipos[layout.object_body]),
        ("tcp", data.site_xmat[layout.tool_site], data.site_xpos[layout.tool_site]),
    ):
        quat, pos = (getattr(state, f"{name}_{part}")[0].cpu().numpy() for part in ("quat", "pos"))
        angle = (rotation(quat) * Rotation.from_matrix(matrix.reshape(3, 3)).inv()).magnitude()
        yield ReadBack(
            name=f"error of State.{name}_quat as wxyz", unit="rad", recorded=0, measured=angle, tolerance=1e-3
        )
        distance = np.linalg.norm(pos - position)
        yield ReadBack(name=f"error of State.{name}_pos", unit="m", recorded=0, measured=distance, tolerance=1e-4)
