"""Reads the running environment's clock, units and conventions back, each by a route of its own."""

from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene import names
from envassay.assets.scene.compose import quaternion, rotation
from envassay.assets.scene.kinematics import ArmKinematics, set_pose
from envassay.manifests.evidence.simulation import ReadBack
from envassay.mdp.environment import Environment
from envassay.mdp.joint_actions import DRIVES
from envassay.probes.built.subject import Inspectable, no_action
from envassay.sim.backend import read_pose, write_pose

LOPSIDED = Rotation.from_euler("xyz", (0.3, -0.7, 1.9))
"""A rotation that no reordering of a quaternion leaves the same."""
TEST_ACTION = 0.2


def read_back(subject: Environment, seed: int) -> list[ReadBack]:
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
    model = subject.sim.model
    scene = subject.layout.scene
    yield ReadBack(name="gravity", unit="m/s²", recorded=-9.81, measured=model.opt.gravity[2], tolerance=1e-3)
    size = np.ptp(np.concatenate([geom_mesh(model, geom).vertices for geom in subject.layout.object_geoms]), axis=0)
    spanned = np.ptp(scene.bounds, axis=0) + (np.ptp(scene.placements, axis=0) if scene.plan.setting == "layout" else 0)
    for axis, recorded, measured in zip("xyz", spanned, size, strict=True):
        yield ReadBack(name=f"asset size in {axis}", unit="m", recorded=recorded, measured=measured, tolerance=1e-4)
    for joint in scene.embodiment.arm.joints:
        compiled = model.joint(names.ROBOT + joint.name)
        unit = "rad" if compiled.type[0] == mujoco.mjtJoint.mjJNT_HINGE else "m"
        # The record may be narrower than the model, since commands are clamped to it, but never wider.
        allowed = compiled.range if compiled.limited[0] else (-np.inf, np.inf)
        for side, limit in zip(("lower", "upper"), joint.range or (-1e9, 1e9), strict=True):
            if joint.range or compiled.limited[0]:
                name = f"{side} limit of {joint.name}"
                reached = np.clip(limit, *allowed)
                yield ReadBack(name=name, unit=unit, recorded=limit, measured=reached, tolerance=1e-4)
        ceiling = model.jnt_actfrcrange[compiled.id, 1]
        effort = joint.servo.max_effort
        name = f"effort ceiling of {joint.name}"
        unit = "N m" if unit == "rad" else "N"
        yield ReadBack(name=name, unit=unit, recorded=effort, measured=ceiling, tolerance=1e-4 * effort)


def _action_scale(subject: Environment, seed: int) -> Iterator[ReadBack]:
    """What each catalogue term commands, against its formula."""
    scene = subject.layout.scene

    def commanded(channel: int, amount: float) -> np.ndarray:
        subject.reset(seed)
        action = no_action(subject)
        action[:, channel] = amount
        subject.step(action)
        return subject.sim.read("ctrl")[0, : len(scene.embodiment.arm.joints)].cpu().numpy()

    step = scene.design.action.step
    period = scene.design.timing.period
    for name, term in scene.plan.actions.items():
        first = subject.action.channels[name].start
        columns = subject.action.columns[name]
        if term.term == "task_space":
            arm = ArmKinematics(subject.sim.model, scene.embodiment, names.TOOL_SITE, names.ROBOT)
            start, end = (arm.pose(commanded(first + 2, amount))[0][2] for amount in (0, -TEST_ACTION))
            wanted = -TEST_ACTION * step
            yield ReadBack(
                name="commanded step", unit="m", recorded=wanted, measured=end - start, tolerance=-0.3 * wanted
            )
        elif term.term == "base_velocity":
            wanted = TEST_ACTION * step / period
            speed = np.hypot(*commanded(first, TEST_ACTION)[:2])
            yield ReadBack(name="commanded speed", unit="m/s", recorded=wanted, measured=speed, tolerance=1e-3 * wanted)
        elif term.term in DRIVES:
            for channel, column in enumerate(columns, first):
                joint = scene.embodiment.arm.joints[column]
                scale = term.scale[joint.name] if isinstance(term.scale, dict) else term.scale or 0.0
                if (term.term, joint.drive) == ("velocity", "position"):
                    scale *= period + joint.servo.kv / joint.servo.kp
                # One of the two directions may be cut short by a limit.
                change = max(
                    abs(commanded(channel, a) - commanded(channel, 0))[column] for a in (-TEST_ACTION, TEST_ACTION)
                )
                what = f"control of {joint.name} at an action of {TEST_ACTION}"
                wanted = abs(TEST_ACTION * scale)
                yield ReadBack(name=what, unit="", recorded=wanted, measured=change, tolerance=1e-2 * wanted)


def _conventions(subject: Inspectable, seed: int) -> Iterator[ReadBack]:
    layout = subject.layout
    subject.reset(seed)
    qpos = read_pose(subject.sim)
    qpos[:, layout.object_pose + 2 : layout.object_pose + 7] = torch.tensor([2.0, *quaternion(LOPSIDED)])
    qpos[:, layout.robot_qpos[: len(layout.arm_joints)]] += 0.1
    write_pose(subject.sim, qpos)
    subject.recompute()
    data = mujoco.MjData(subject.sim.model)
    state = subject.state
    set_pose(data, qpos[0].tolist())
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
