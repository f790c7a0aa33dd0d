"""Reads every randomised value back from the simulator."""

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.manifests.evidence import AxisRealised, Health, RandomisationEvidence
from envassay.manifests.variants import AXES
from envassay.probes.effects import LEVELS, measure_effects
from envassay.probes.jaw_friction import with_jaw_sensors
from envassay.probes.subject import Inspectable, everyone, largest
from envassay.sim.backend import DERIVED_FIELDS
from envassay.tasks.blueprint import Blueprint
from envassay.terms.rotations import turn_between

WORLDS, RESETS = 48, 16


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
    effects, unmeasured = measure_effects(blueprint, levels, seed)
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
    sim, layout, body = subject.sim, subject.layout, subject.layout.root_body
    nominal = mujoco.MjData(sim.model)
    mujoco.mj_kinematics(sim.model, nominal)
    centre, resting = (
        torch.tensor(v[body], dtype=torch.float32, device=sim.device) for v in (nominal.xipos, nominal.xquat)
    )
    subject.reset(seed)
    reads, contexts = [], []
    for _ in range(RESETS):
        offset = (sim.read("xipos")[:, body] - centre)[:, :2] - (subject.resets.place - subject.resets.object_pos[:2])
        reads.append(
            {
                "mass": sim.parameter("body_mass")[:, layout.asset_bodies].sum(-1, True),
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
    layout = subject.layout
    if layout.fixed and not layout.asset_joints:
        return {}  # nothing of it moves, so nothing is derived from its mass
    masses, gaps = sim.parameter("body_mass")[:, layout.asset_bodies].sum(-1), []
    dofs = np.isin(sim.model.dof_bodyid, layout.asset_bodies)
    for world in (int(masses.argmin()), int(masses.argmax())):
        spec, scale = (
            mujoco.MjSpec.from_string(mjcf),
            float(masses[world]) / sim.model.body_subtreemass[layout.root_body],
        )
        for body in (spec.body(sim.model.body(index).name) for index in layout.asset_bodies):
            body.inertia, body.mass = body.inertia * scale, body.mass * scale
        fresh, rows = spec.compile(), [dofs if field.startswith("dof") else layout.object_body for field in fields]
        gaps.append(
            [
                _relative_gap(sim.parameter(field)[world].cpu().numpy()[row], getattr(fresh, field)[row])
                for field, row in zip(fields, rows, strict=True)
            ]
        )
    return dict(zip(fields, np.max(gaps, axis=0).tolist(), strict=True))


def _relative_gap(held: np.ndarray, wanted: np.ndarray) -> float:
    """A link that only slides has nothing derived for turning, in either."""
    return float((np.abs(held - wanted) / np.maximum(np.abs(wanted), 1e-6 * np.abs(wanted).max())).max())
