"""Reads every randomised value back from the simulator, and checks that the physics feels it."""

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.assets import names
from envassay.manifests.evidence import AxisRealised, Effect, Health, RandomisationEvidence
from envassay.manifests.variants import AXES, varies
from envassay.mdp.resets import FRICTION, MASS
from envassay.probes.jaw_friction import shown_friction, with_jaw_sensors
from envassay.probes.subject import Inspectable, everyone, largest
from envassay.sim.backend import DERIVED_FIELDS
from envassay.tasks.blueprint import Blueprint
from envassay.terms.rotations import rotate, turn_between

WORLDS, RESETS = 48, 16
LEVELS = torch.linspace(0, 1, 4)


def probe_randomisation(blueprint: Blueprint, seed: int) -> RandomisationEvidence:
    env, scene = blueprint.environment(WORLDS), blueprint.scene
    samples = [_sample(env, seed + offset) for offset in (0, 1)]
    axes = []
    for index, name in enumerate(AXES):
        low, high = scene.axis(name).range
        targets = torch.stack([read[name] for read, _ in samples])  # seeds, resets, worlds, targets
        drawn = low + (high - low) * torch.stack([contexts[..., index] for _, contexts in samples])
        scale = high - low or max(abs(low), 1.0)
        unit = (targets[..., 0] - low) / scale
        axes.append(
            AxisRealised(
                name=name,
                low=float(targets.min()),
                high=float(targets.max()),
                spread_across_seeds=float(unit.diff(dim=0).abs().mean()),
                spread_across_resets=float(unit.diff(dim=1).abs().mean()),
                spread_across_worlds=float(unit.diff(dim=2).abs().mean()),
                late_shift=_distance(*(part.flatten() for part in unit.chunk(2, dim=1))),
                uniform_distance=_distance(unit.flatten(), torch.linspace(0, 1, 10_000)),
                samples=unit.numel(),
                worst_target=largest(targets - drawn[..., None]) / scale,
            )
        )
    recompiled = _against_fresh_models(env, blueprint.mjcf)
    levels = with_jaw_sensors(blueprint).environment(len(LEVELS))
    effects, unmeasured = _effects(blueprint, levels, seed)
    return RandomisationEvidence(
        backend=blueprint.backend,
        health=Health.total([env.health(), levels.health()]),
        axes=axes,
        recompiled=recompiled,
        effects=effects,
        effects_unmeasured=unmeasured,
    )


def _sample(subject: Inspectable, seed: int) -> tuple[dict[str, Tensor], Tensor]:
    """What the simulator holds after each of a run of resets, beside the contexts that were drawn."""
    sim, layout, body = subject.sim, subject.layout, subject.layout.object_body
    nominal = mujoco.MjData(sim.model)
    mujoco.mj_kinematics(sim.model, nominal)
    centre, resting = (
        torch.tensor(v[body], dtype=torch.float32, device=sim.device) for v in (nominal.xipos, nominal.xquat)
    )
    subject.reset(seed)
    reads, contexts = [], []
    for _ in range(RESETS):
        offset = sim.read("xipos")[:, body] - centre
        reads.append(
            {
                "mass": sim.parameter("body_mass")[:, [body]],
                "friction": sim.parameter("geom_friction")[:, layout.object_geoms, 0],
                "x": offset[:, [0]],
                "y": offset[:, [1]],
                "yaw": turn_between(resting, sim.read("xquat")[:, body])[:, [2]],
            }
        )
        contexts.append(subject.context)
        subject.reset_worlds(everyone(subject))
    return {name: torch.stack([read[name] for read in reads]).cpu() for name in AXES}, torch.stack(contexts).cpu()


def _distance(first: Tensor, second: Tensor) -> float:
    """The Kolmogorov-Smirnov statistic."""
    both = torch.cat([first, second])
    shares = [torch.searchsorted(sample.sort().values, both, right=True) / len(sample) for sample in (first, second)]
    return largest(shares[0] - shares[1])


def _against_fresh_models(subject: Inspectable, mjcf: str) -> dict[str, float]:
    """The lightest and the heaviest world, against the scene compiled anew with the object at that density."""
    sim, fields = subject.sim, ("body_inertia", *DERIVED_FIELDS)
    masses, gaps = sim.parameter("body_mass")[:, subject.layout.object_body], []
    for world in (int(masses.argmin()), int(masses.argmax())):
        spec = mujoco.MjSpec.from_string(mjcf)
        body, mass = spec.body(names.OBJECT), float(masses[world])
        body.inertia, body.mass = body.inertia * mass / body.mass, mass
        fresh, first_dof = spec.compile(), int(sim.model.joint(names.OBJECT).dofadr[0])
        rows = [slice(first_dof, first_dof + 6) if f.startswith("dof") else subject.layout.object_body for f in fields]
        gaps.append(
            [
                np.abs(sim.parameter(field)[world].cpu().numpy()[row] / getattr(fresh, field)[row] - 1).max()
                for field, row in zip(fields, rows, strict=True)
            ]
        )
    return dict(zip(fields, np.max(gaps, axis=0).tolist(), strict=True))


def _effects(blueprint: Blueprint, subject: Inspectable, seed: int) -> tuple[list[Effect], list[str]]:
    sim, layout, scene = subject.sim, subject.layout, blueprint.scene
    subject.auto_reset = False
    effects, unmeasured = [], []

    def start(axis: int) -> list[float]:
        contexts = torch.full((len(LEVELS), len(AXES)), 0.5)
        contexts[:, axis] = LEVELS
        subject.reset(seed, context=contexts)
        low, high = scene.axis(AXES[axis]).range
        return (low + (high - low) * LEVELS.double()).tolist()

    def pull(force: Tensor) -> None:
        applied = torch.zeros(sim.worlds, sim.model.nbody, 6, device=sim.device)
        applied[:, layout.object_body, :3] = force
        sim.write("xfrc_applied", applied)
        sim.forward()

    def stop_turning() -> None:
        """Otherwise a pulled object pivots on a contact instead of sliding over it."""
        inertia = sim.parameter("body_inertia").clone()
        inertia[:, layout.object_body] *= 1e4
        sim.set_parameter("body_inertia", inertia, everyone(subject))

    def slip_ratio(address: int, normal: Tensor) -> list[float]:
        """Pulled far harder than friction can hold, a contact shows its coefficient as a ratio of forces."""
        force = sim.read("sensordata")[:, address : address + 3]
        pressing = (force * normal).sum(-1, keepdim=True)
        return ((force - pressing * normal).norm(dim=-1) / pressing[:, 0].abs()).tolist()

    def vector(*values: float) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=sim.device)

    heaviest = scene.axis("mass").range[1]
    if varies(scene.axis("mass")):
        masses, qpos = start(MASS), sim.read("qpos")
        qpos[:, layout.object_qpos + 2] += 10  # clear of everything
        sim.write("qpos", qpos)
        pull(vector(heaviest, 0, 0))
        sim.step(1)
        subject.recompute()
        shown = heaviest * scene.design.timing.dt / subject.frame["object_lin_vel"][:, 0]
        effects.append(Effect(axis="mass", where="under a known force", set_to=masses, shown=shown.tolist()))
    if varies(scene.axis("friction")):
        frictions = start(FRICTION)
        sim.step(scene.design.timing.decimation)
        stop_turning()
        pull(vector(100, 0, -10) * heaviest * 9.81 * frictions[-1])
        shown_on_table = slip_ratio(layout.table_force, vector(0, 0, 1))
        effects.append(Effect(axis="friction", where="on the table", set_to=frictions, shown=shown_on_table))
        start(FRICTION)
        if _take_hold(blueprint, subject):
            force, jaws = 100 * subject.frame["squeeze"].max() * frictions[-1], scene.embodiment.gripper.jaws
            stop_turning()
            ratios = []
            # A step in a jaw's face can stop the object one way, and a ratio never exceeds the coefficient.
            for direction in ((0, 0, -1), (1, 0, 0), (-1, 0, 0)):
                pull(force * rotate(subject.frame["tcp_quat"], vector(*direction)))
                ratios.append([shown_friction(sim, jaw) for jaw in jaws])
            for side, in_jaw in zip(("first", "second"), np.max(ratios, axis=0).tolist(), strict=True):
                effects.append(Effect(axis="friction", where=f"at the {side} jaw", set_to=frictions, shown=in_jaw))
        else:
            unmeasured.append("friction at the jaws")
    return effects, unmeasured


def _take_hold(blueprint: Blueprint, subject: Inspectable) -> bool:
    """Runs the oracle until one world has a steady grasp, and copies that world's state to the others."""
    oracle, steady = blueprint.behaviour.oracle(blueprint.scene), 0
    for _ in range(subject.episode_steps):
        subject.step(oracle(subject.state))
        steady = (steady + 1) * bool(subject.frame["grasped"][-1])
        if steady == 3:
            for field in ("qpos", "qvel", "ctrl"):
                subject.sim.write(field, subject.sim.read(field)[-1].expand(subject.worlds, -1))
            subject.recompute()
            return True
    return False
