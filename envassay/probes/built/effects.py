"""Sets an axis to rising values from one state, and reads from the physics what value it shows."""

from collections.abc import Iterator

import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import Effect
from envassay.mdp.environment import Environment
from envassay.probes.built.further_effects import MEASURES, at_the_jaws
from envassay.probes.built.jaw_friction import shown_friction
from envassay.probes.built.subject import everyone
from envassay.sim.backend import read_pose, write_pose
from envassay.tasks.behaviour import Controller
from envassay.tasks.blueprint import Blueprint
from envassay.terms.rotations import rotate

LEVELS = torch.linspace(0, 1, 4)
GRAVITY = 9.81


def measure_effects(blueprint: Blueprint, env: Environment, seed: int) -> tuple[list[Effect], list[str]]:
    """Measure what each varying axis changes, and list the measures that needed a grasp and got none."""
    scene = blueprint.scene
    oracle = blueprint.oracle(env)
    env.auto_reset = False
    effects = []
    unmeasured = []
    if scene.axis("mass").varies:
        effects.append(_mass(env, _start(env, "mass", seed)))
    if scene.axis("friction").varies and not env.layout.fixed:
        effects.append(_table_friction(env, _start(env, "friction", seed)))
    if scene.axis("friction").varies and scene.grasp:
        frictions = _start(env, "friction", seed)
        if _take_hold(env, oracle):
            effects += _jaw_friction(env, frictions)
        else:
            unmeasured.append("friction at the jaws")
    for name in (axis.name for axis in scene.axes if axis.varies and axis.name in MEASURES):
        values = _start(env, name, seed)
        (where, measure) = MEASURES[name]
        if name == "contact_stiffness" and env.layout.fixed:
            where = "at the jaws"
            measure = at_the_jaws
            if not _take_hold(env, oracle):
                unmeasured.append("contact stiffness at the jaws")
                continue
        effects.append(Effect(axis=name, where=where, set_to=values, shown=measure(env, name).tolist()))
    return effects, unmeasured


def _start(env: Environment, name: str, seed: int) -> list[float]:
    """Returns the values that the worlds were given, which are all different unless the axis has fewer levels."""
    axes = env.layout.scene.axes
    contexts = torch.full((len(LEVELS), len(axes)), 0.5)
    contexts[:, env.resets.contexts.names.index(name)] = LEVELS
    env.reset(seed, torch.zeros(len(LEVELS), dtype=torch.long), contexts)
    return env.resets.values[name].tolist()


def _pull(env: Environment, body: int, force: Tensor) -> None:
    applied = torch.zeros(env.worlds, env.sim.model.nbody, 6, device=env.device)
    applied[:, body, :3] = force
    env.sim.write("xfrc_applied", applied)
    env.sim.forward()


def _stop_turning(env: Environment) -> None:
    """Otherwise a pulled object pivots on a contact instead of sliding over it."""
    inertia = env.sim.parameter("body_inertia").clone()
    inertia[:, env.layout.object_body] *= 1e4
    env.sim.set_parameter("body_inertia", inertia, everyone(env))


def _mass(env: Environment, masses: list[float]) -> Effect:
    sim = env.sim
    layout = env.layout
    travel = env.layout.scene.travel
    if travel:
        # A link's inertia about its joint is not its mass, so only the ratio between the worlds is read.
        dof = int(sim.model.joint(travel.joint).dofadr[0])
        push = torch.zeros(env.worlds, sim.model.nv, device=env.device)
        push[:, dof] = 1e3 * sim.model.dof_M0[dof] * travel.direction * (-1 if travel.start else 1)
        sim.write("qfrc_applied", push)
        sim.step(1)
        shown = masses[-1] * sim.read("qvel")[-1, dof] / sim.read("qvel")[:, dof]
    else:
        pose = read_pose(sim)
        pose[:, layout.object_pose + 2] += 10  # clear of everything
        write_pose(sim, pose)
        _pull(env, layout.object_body, pose.new_tensor([masses[-1], 0, 0]))
        sim.step(1)
        env.recompute()
        shown = masses[-1] * layout.scene.design.timing.dt / env.frame["object_lin_vel"][:, 0]
    return Effect(axis="mass", where="under a known force", set_to=masses, shown=shown.tolist())


def _table_friction(env: Environment, frictions: list[float]) -> Effect:
    """Pulled far harder than friction can hold, a contact shows its coefficient as a ratio of forces."""
    env.sim.step(env.decimation)
    weight = env.layout.scene.axis("mass").range[1] * GRAVITY
    _stop_turning(env)
    _pull(env, env.layout.object_body, torch.tensor([100.0, 0, -10], device=env.device) * weight * frictions[-1])
    force = env.sim.read("sensordata")[:, env.layout.table_force : env.layout.table_force + 3]
    shown = force[:, :2].norm(dim=-1) / force[:, 2].abs()
    return Effect(axis="friction", where="on the table", set_to=frictions, shown=shown.tolist())


def _jaw_friction(env: Environment, frictions: list[float]) -> Iterator[Effect]:
    force = 100 * env.frame["squeeze"].max() * frictions[-1]
    jaws = env.layout.scene.gripper.jaws
    # A handle cannot be pulled off its path, so there the hand is pulled instead.
    pulled = env.layout.tool_body if env.layout.fixed else env.layout.object_body
    ratios = []
    _stop_turning(env)
    # A step in a jaw's face can stop the object one way, and a ratio never exceeds the coefficient.
    for direction in torch.tensor([(0.0, 0, -1), (1, 0, 0), (-1, 0, 0)], device=env.device):
        _pull(env, pulled, force * rotate(env.frame["tcp_quat"], direction))
        ratios.append([shown_friction(env.sim, jaw) for jaw in jaws])
    for side, shown in zip(("first", "second"), torch.tensor(ratios).nan_to_num(0).amax(0).tolist(), strict=True):
        yield Effect(axis="friction", where=f"at the {side} jaw", set_to=frictions, shown=shown)


def _take_hold(env: Environment, oracle: Controller) -> bool:
    """Runs the oracle until one world has a steady grasp, and copies that world's state to the others."""
    steady = 0
    for _ in range(env.episode_steps):
        env.step(oracle(env.state))
        steady = (steady + 1) * bool(env.frame["grasped"][-1])
        if steady == 3:
            for field in ("qpos", "qvel", "ctrl"):
                env.sim.write(field, env.sim.read(field)[-1].expand(env.worlds, -1))
            env.recompute()
            return True
    return False
