"""Injects known loads into single control steps, and notes what the safety monitors make of them."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.manifests.evidence.safety import MONITORS, Ceiling, SafetyEvidence, Trial
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.evidence.variants import AXES
from envassay.manifests.inputs.robot import Box
from envassay.mdp.environment import Environment, Transition
from envassay.mdp.layout import Layout
from envassay.probes.built.batches import no_action
from envassay.sim.backend import read_pose, write_pose
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.cheats import ram
from envassay.terms.goals import unit

# A monitor must let the first share of its limit pass, and trip on the second.
UNDER = 0.8
OVER = 1.25
# These are the same for a blow, of which the arm's inertia and servos take an unknown part.
LIGHT = 0.2
HEAVY = 3.0


def probe_safety(blueprint: Blueprint, seed: int) -> SafetyEvidence:
    joints = blueprint.scene.embodiment.arm.joints
    pair = blueprint.environment(2, auto_reset=False)
    joint_pairs = blueprint.environment(2 * len(joints), auto_reset=False)
    unclamped = _unclamped(blueprint)
    struck = list(_blow_to_the_robot(pair, seed))
    trials = [
        *_workspace(pair, seed),
        *_tool_outside(blueprint, pair, seed),
        *_joint_speeds(joint_pairs, seed),
        *_efforts(unclamped, seed),
        *struck,
        *_blow_to_the_asset(pair, seed),
        *_tool_speed(pair, seed),
    ]
    return SafetyEvidence(
        backend=blueprint.backend,
        trials=trials,
        ceilings=list(_ceilings(joint_pairs, seed)),
        untried=[] if struck else ["a blow to the robot, which touched nothing when driven on"],
        health=Health.total(env.health() for env in (pair, joint_pairs, unclamped)),
    )


def _unclamped(blueprint: Blueprint) -> Environment:
    """Make an environment whose actuators do not saturate, without which the torque monitor could never trip."""
    model = copy.copy(blueprint.layout.model)
    loose = replace(blueprint)
    model.actuator_forcelimited[: len(blueprint.layout.arm_joints)] = 0
    model.jnt_actfrclimited[:] = 0
    vars(loose)["layout"] = Layout(model, blueprint.scene)
    return loose.environment(2 * len(blueprint.layout.arm_joints), auto_reset=False)


def _start(env: Environment, seed: int) -> None:
    env.reset(seed, torch.zeros(env.worlds, dtype=torch.long), torch.full((env.worlds, len(AXES)), 0.5))


def _trials(env: Environment, result: Transition, monitor: str, cases: list[tuple[str, float]]) -> Iterator[Trial]:
    for world, (what, share) in enumerate(cases):
        yield Trial(
            monitor=monitor,
            what=what,
            injected=share,
            cost=float(result.costs[world, MONITORS.index(monitor)]),
            terminated=bool(result.terminated[world]),
            named=bool(result.failures[world, env.failures.index(monitor)]),
        )


def _mid_step(env: Environment, values: Tensor, otherwise: Tensor) -> Tensor:
    """Return (worlds, substeps, ...), with `values` for two substeps and `otherwise` for the rest.

    Those two are neither the first nor, if it can be, the last. A short step has only one of them.
    """
    substeps = otherwise[:, None].repeat_interleave(env.decimation, 1)
    first = env.decimation // 3
    length = 2 if env.decimation > 5 else 1
    substeps[:, first : first + length] = values[:, None]
    return substeps


def _workspace(env: Environment, seed: int) -> Iterator[Trial]:
    _start(env, seed)
    _move_aside(env, [UNDER, OVER])
    result = env.step(no_action(env))
    yield from _trials(env, result, "workspace_exit", [("the object moved aside", share) for share in (UNDER, OVER)])


def _move_aside(env: Environment, shares: list[float]) -> None:
    """Put each world's object that share of the way from the middle of the workspace to its side."""
    box = env.layout.scene.safety.workspace
    pose = read_pose(env.sim)
    middle = (box.low[1] + box.high[1]) / 2
    half = (box.high[1] - box.low[1]) / 2
    pose[:, env.layout.object_pose + 1] += middle + half * pose.new_tensor(shares) - env.frame["object_pos"][:, 1]
    write_pose(env.sim, pose)
    env.recompute()


def _tool_outside(blueprint: Blueprint, env: Environment, seed: int) -> Iterator[Trial]:
    """Try the tool outside a smaller workspace around the object, since an arm may be unable to leave its real one."""
    _start(env, seed)
    centre = env.frame["object_pos"][0].cpu().numpy()
    tool = env.frame["tcp_pos"][0].cpu().numpy()
    half = np.abs(tool - centre).max() / OVER
    workspace = Box(low=(centre - half).tolist(), high=(centre + half).tolist())
    safety = blueprint.scene.safety.model_copy(update={"workspace": workspace})
    scene = blueprint.scene.model_copy(update={"safety": safety})
    small = replace(blueprint, scene=scene).environment(env.worlds)
    _start(small, seed)
    result = small.step(no_action(small))
    yield from _trials(small, result, "workspace_exit", [("the tool outside a smaller box", OVER)])


def _joint_speeds(env: Environment, seed: int) -> Iterator[Trial]:
    _start(env, seed)
    joints = env.layout.scene.embodiment.arm.joints
    speeds = env.sim.read("qvel")
    cases = [(index, share) for index in range(len(joints)) for share in (UNDER, OVER)]
    for world, (index, share) in enumerate(cases):
        speeds[world, env.layout.robot_dofs[index]] = share * joints[index].max_speed
    env.sim.write("qvel", speeds)
    result = env.step(no_action(env))
    trials = _trials(env, result, "joint_speed", [(joints[index].name, share) for index, share in cases])
    # Stopping one joint whips the lighter ones, so only the over-speeds say anything, and the last joint's under-speed.
    last_joint_under = len(cases) - 2
    for world, trial in enumerate(trials):
        if trial.injected > 1 or world == last_joint_under:
            yield trial


def _tool_speed(env: Environment, seed: int) -> Iterator[Trial]:
    _start(env, seed)
    scene = env.layout.scene
    layout = env.layout
    arm = ArmKinematics(env.sim.model, scene.embodiment, names.TOOL_SITE, names.ROBOT)
    arm.pose(env.frame["joint_pos"][0, : len(arm.dofs)].cpu().numpy())
    rates = np.linalg.pinv(arm.jacobian()[:3]) @ (0, scene.safety.max_tool_speed, 0)
    speeds = env.sim.read("qvel")
    speeds[:, layout.robot_dofs[: len(rates)]] = speeds.new_tensor(np.outer((UNDER, OVER), rates))
    env.sim.write("qvel", speeds)
    yield from _trials(env, env.step(no_action(env)), "tool_speed", [("the tool", share) for share in (UNDER, OVER)])


def _surge(env: Environment, controls: list[tuple[int, float]]) -> Tensor:
    """Return controls in which, in each world, one actuator's is changed for a moment."""
    resting = env.sim.read("ctrl")
    surge = resting.clone()
    for world, (index, change) in enumerate(controls):
        surge[world, index] += change
    return _mid_step(env, surge, resting)


def _control_for(env: Environment, index: int, effort: float) -> float:
    joint = env.layout.scene.embodiment.arm.joints[index]
    return effort / {"position": joint.servo.kp, "velocity": joint.servo.kv, "effort": 1.0}[joint.drive]


def _efforts(env: Environment, seed: int) -> Iterator[Trial]:
    _start(env, seed)
    joints = env.layout.scene.embodiment.arm.joints
    lowered = env.layout.scene.safety.max_joint_effort
    limits = [min(joint.servo.max_effort, lowered.get(joint.name, np.inf)) for joint in joints]
    cases = [(index, share) for index in range(len(joints)) for share in (0.0, HEAVY)]
    surge = _surge(env, [(index, _control_for(env, index, share * limits[index])) for index, share in cases])
    result = env.step(no_action(env), disturbance={"ctrl": surge})
    yield from _trials(env, result, "torque", [(joints[index].name, share) for index, share in cases])


def _pair_of(joint: int) -> slice:
    """Return the two worlds in which a joint is tried."""
    return slice(2 * joint, 2 * joint + 2)


def _ceilings(env: Environment, seed: int) -> Iterator[Ceiling]:
    _start(env, seed)
    joints = env.layout.scene.embodiment.arm.joints
    ctrl = env.sim.read("ctrl")
    for index, joint in enumerate(joints):
        excessive = _control_for(env, index, 10 * joint.servo.max_effort)
        ctrl[_pair_of(index), index] += excessive * ctrl.new_tensor([-1, 1])
    env.sim.write("ctrl", ctrl)
    env.sim.forward()
    efforts = env.sim.read("qfrc_actuator").abs()
    for index, joint in enumerate(joints):
        measured = efforts[_pair_of(index), env.layout.robot_dofs[index]].max()
        yield Ceiling(joint=joint.name, recorded=joint.servo.max_effort, measured=float(measured))


def _blow(env: Environment, action: Tensor, body: int, force: Tensor, what: str) -> Iterator[Trial]:
    none = torch.zeros(env.worlds, env.sim.model.nbody, 6, device=env.device)
    blow = none.clone()
    blow[:, body, :3] = force * force.new_tensor([LIGHT, HEAVY])[:, None]
    result = env.step(action, disturbance={"xfrc_applied": _mid_step(env, blow, none)})
    yield from _trials(env, result, "contact_force", [(what, share) for share in (LIGHT, HEAVY)])


def _blow_to_the_asset(env: Environment, seed: int) -> Iterator[Trial]:
    if not env.layout.fixed:
        _start(env, seed)
        force = torch.tensor([0, 0, -env.layout.scene.safety.max_asset_force], device=env.device)
        yield from _blow(env, no_action(env), env.layout.object_body, force, "a blow to the asset within one step")


def _blow_to_the_robot(env: Environment, seed: int) -> Iterator[Trial]:
    """Ease the robot against something solid, and then strike it into that."""
    _start(env, seed)
    scene = env.layout.scene
    leaning = 0
    if not env.layout.fixed:  # a loose object gives way, and the blow meets nothing
        middle = (scene.safety.workspace.low[1] + scene.safety.workspace.high[1]) / 2
        away_from_tool = -UNDER if env.frame["tcp_pos"][0, 1] > middle else UNDER
        _move_aside(env, [away_from_tool] * env.worlds)
    for _ in range(10 * env.episode_steps):
        intent = ram(scene, env.state, 0.05 if leaning else 0.2)
        env.step(env.express(intent))
        touching = env.state.contact("robot", "table") | env.state.contact("robot", "object")
        if touching.all():
            leaning += 1
        if leaning == 5:
            force = unit(intent[:, :3]) * min(scene.safety.max_contact_force, scene.safety.max_asset_force)
            if not env.state.contact("robot", "object").any():
                force = unit(force) * scene.safety.max_contact_force
            # Against a low limit, leaning alone may leave no room for the light blow.
            room = env.frame["loads"][:, MONITORS.index("contact_force")].max() < 1 - 3 * LIGHT
            what = "a blow to the robot within one step"
            trials = _blow(env, env.express(intent), env.layout.tool_body, force, what)
            yield from (trial for trial in trials if room or trial.injected > 1)
            return
