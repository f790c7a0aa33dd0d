"""Reads the running environment's clock, units and conventions back, each by a route of its own."""

from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from envassay.assets.scene import names
from envassay.assets.scene.compose import quaternion, rotation
from envassay.assets.scene.kinematics import set_pose
from envassay.assets.scene.target import world_vertices
from envassay.manifests.evidence.simulation import ReadBack
from envassay.manifests.inputs.robot import ARM
from envassay.mdp.environment import Environment
from envassay.mdp.joint_actions import DRIVES
from envassay.probes.built.batches import no_action
from envassay.sim.backend import read_pose, write_pose

LOPSIDED = Rotation.from_euler("xyz", (0.3, -0.7, 1.9))
"""A rotation that no reordering of a quaternion leaves the same."""
TEST_ACTION = 0.2


def read_back(env: Environment, seed: int) -> list[ReadBack]:
    return [
        *_episode_length(env, seed),
        *_compiled(env),
        *_action_scale(env, seed),
        *_conventions(env, seed),
    ]


def _episode_length(env: Environment, seed: int) -> Iterator[ReadBack]:
    timing = env.layout.scene.design.timing
    env.auto_reset = False
    env.reset(seed)
    declared = timing.steps(timing.episode_seconds)
    ended = env.step(no_action(env)).truncated
    yield ReadBack(name="State.dt", unit="s", recorded=timing.period, measured=env.state.dt, tolerance=timing.dt / 100)
    otherwise = env.frame["failed"] | env.frame["success"]
    while not ended.any() and int(env.frame["elapsed"][0]) < 2 * declared:
        transition = env.step(no_action(env))
        ended = transition.truncated | (transition.terminated & ~env.frame["failed"] & ~env.frame["success"])
        otherwise = otherwise | env.frame["failed"] | env.frame["success"]
    if not otherwise.all():  # those endings are other gates' business
        lasted = float(env.sim.read("time")[0])
        yield ReadBack(
            name="episode length",
            unit="s",
            recorded=declared * timing.period,
            measured=lasted,
            tolerance=timing.period / 2,
        )


def _compiled(env: Environment) -> Iterator[ReadBack]:
    model = env.sim.model
    scene = env.layout.scene
    yield ReadBack(name="gravity", unit="m/s²", recorded=-9.81, measured=model.opt.gravity[2], tolerance=1e-3)
    if scene.object:
        yield from _asset_size(env)
    for joint in scene.embodiment.joints:
        compiled = model.joint(scene.prefix + joint.name)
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


def _asset_size(env: Environment) -> Iterator[ReadBack]:
    model = env.sim.model
    scene = env.layout.scene
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    turned = rotation(scene.object_quat).inv()
    vertices = world_vertices(model, data, env.layout.object_geoms)
    size = np.ptp(turned.apply(vertices), axis=0)
    spanned = np.ptp(scene.bounds, axis=0) + (np.ptp(scene.placements, axis=0) if scene.plan.setting == "layout" else 0)
    for axis, recorded, measured in zip("xyz", spanned, size, strict=True):
        yield ReadBack(name=f"asset size in {axis}", unit="m", recorded=recorded, measured=measured, tolerance=1e-4)


def _action_scale(env: Environment, seed: int) -> Iterator[ReadBack]:
    """Compare what each catalogue term commands with its formula."""
    scene = env.layout.scene

    def commanded(channel: int, amount: float) -> np.ndarray:
        env.reset(seed)
        action = no_action(env)
        action[:, channel] = amount
        env.step(action)
        return env.sim.read("ctrl")[0, env.layout.servos].cpu().numpy()

    step = scene.design.action.step
    period = scene.design.timing.period
    for name, term in scene.plan.actions.items():
        first = env.action.channels[name].start
        columns = env.action.columns[name]
        if term.term == "task_space":
            site = scene.prefix + names.tool_site(term.group or ARM)
            start, end = (_height_of(env, site, commanded(first + 2, amount)) for amount in (0, -TEST_ACTION))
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
                joint = scene.embodiment.joints[column]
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


def _height_of(env: Environment, site: str, joints: np.ndarray) -> float:
    data = mujoco.MjData(env.sim.model)
    data.qpos[env.layout.robot_qpos[: len(joints)]] = joints
    mujoco.mj_kinematics(env.sim.model, data)
    return float(data.site(site).xpos[2])


def _conventions(env: Environment, seed: int) -> Iterator[ReadBack]:
    layout = env.layout
    env.reset(seed)
    qpos = read_pose(env.sim)
    if layout.placed:
        qpos[:, layout.object_pose + 2 : layout.object_pose + 7] = torch.tensor([2.0, *quaternion(LOPSIDED)])
    qpos[:, layout.robot_qpos[: len(layout.driven_joints)]] += 0.1
    write_pose(env.sim, qpos)
    env.recompute()
    data = mujoco.MjData(env.sim.model)
    state = env.state
    set_pose(data, qpos[0].tolist())
    mujoco.mj_kinematics(env.sim.model, data)
    site = data.site(layout.tool_site)
    frames = {"object": (data.xmat[layout.object_body], data.xipos[layout.object_body])} if layout.objects else {}
    frames["base" if layout.scene.embodiment.floating else "tcp"] = (site.xmat, site.xpos)
    if layout.scene.embodiment.floating:
        yield from _base_frame(env, site.xmat.reshape(3, 3))
    for name, (matrix, position) in frames.items():
        quat, pos = (getattr(state, f"{name}_{part}")[0].cpu().numpy() for part in ("quat", "pos"))
        angle = (rotation(quat) * Rotation.from_matrix(matrix.reshape(3, 3)).inv()).magnitude()
        yield ReadBack(
            name=f"error of State.{name}_quat as wxyz", unit="rad", recorded=0, measured=angle, tolerance=1e-3
        )
        distance = np.linalg.norm(pos - position)
        yield ReadBack(name=f"error of State.{name}_pos", unit="m", recorded=0, measured=distance, tolerance=1e-4)


def _base_frame(env: Environment, matrix: np.ndarray) -> Iterator[ReadBack]:
    """Give a lopsided base a known velocity in the world, and compare what the state says in the base's frame."""
    velocity = np.array([0.3, -0.2, 0.1])
    speeds = 0 * env.sim.read("qvel")
    dof = int(env.sim.model.body_dofadr[env.layout.root_body])
    speeds[:, dof : dof + 3] = speeds.new_tensor(velocity)
    env.sim.write("qvel", speeds)
    env.recompute()
    for name, unit, in_the_world in (
        ("base_lin_vel", "m/s", velocity),
        ("projected_gravity", "", np.array([0, 0, -1])),
    ):
        error = np.linalg.norm(getattr(env.state, name)[0].cpu().numpy() - matrix.T @ in_the_world)
        yield ReadBack(name=f"error of State.{name}", unit=unit, recorded=0, measured=error, tolerance=1e-3)
