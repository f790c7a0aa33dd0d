"""Reads every randomised value back from the simulator."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import AxisRealised, Health, RandomisationEvidence
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Correlation
from envassay.mdp.dynamics import centre_shift
from envassay.mdp.environment import Environment
from envassay.probes.built.effects import LEVELS, measure_effects
from envassay.probes.built.held_values import held_values
from envassay.probes.built.jaw_friction import with_jaw_sensors
from envassay.probes.built.subject import Inspectable, everyone, largest
from envassay.probes.measures import kolmogorov
from envassay.sim.backend import DERIVED_FIELDS
from envassay.tasks.blueprint import Blueprint

WORLDS = 48
RESETS = 16
KNOTS = 1000


def probe_randomisation(blueprint: Blueprint, seed: int) -> RandomisationEvidence:
    env = blueprint.environment(WORLDS)
    scene = blueprint.scene
    samples = [_sample(env, seed + offset) for offset in (0, 1)]
    held = {name: torch.cat([read[name][..., 0].flatten() for read, _ in samples]) for name in samples[0][0]}
    axes = []
    for index, axis in enumerate(scene.axes):
        if axis.name not in held:
            continue
        targets = torch.stack([read[axis.name] for read, _ in samples])  # seeds, resets, worlds, targets
        drawn = torch.stack([values[..., index] for _, values in samples])
        scale = axis.width or max(abs(axis.range[0]), 1.0)
        unit = (targets[..., 0] - axis.range[0]) / scale
        declared = torch.tensor([(axis.value((knot + 0.5) / KNOTS) - axis.range[0]) / scale for knot in range(KNOTS)])
        axes.append(
            AxisRealised(
                name=axis.name,
                low=float(targets.min()),
                high=float(targets.max()),
                declared_spread=float((declared[:, None] - declared).abs().mean()),
                spread_across_seeds=float(unit.diff(dim=0).abs().mean()),
                spread_across_resets=float(unit.diff(dim=1).abs().mean()),
                spread_across_worlds=float(unit.diff(dim=2).abs().mean()),
                late_shift=_distance(*(part.flatten() for part in unit.chunk(2, dim=1))),
                declared_distance=_distance(unit.flatten(), declared),
                samples=unit.numel(),
                worst_target=largest(targets - drawn[..., None]) / scale,
            )
        )
    correlations = [_correlation(scene, pair, held) for pair in scene.correlations]
    recompiled = _against_fresh_models(env, blueprint.mjcf)
    levels = with_jaw_sensors(blueprint).environment(len(LEVELS))
    effects, unmeasured = measure_effects(blueprint, levels, seed)
    return RandomisationEvidence(
        backend=blueprint.backend,
        health=Health.total([env.health(), levels.health()]),
        axes=axes,
        correlations=correlations,
        recompiled=recompiled,
        effects=effects,
        effects_unmeasured=unmeasured,
    )


def _sample(subject: Environment, seed: int) -> tuple[dict[str, Tensor], Tensor]:
    """What the simulator holds after each of a run of resets, beside the values that were drawn."""
    subject.reset(seed)
    reads = []
    drawn = []
    for _ in range(RESETS):
        reads.append(held_values(subject))
        drawn.append(subject.resets.contexts.values(subject.context))
        subject.reset_worlds(everyone(subject))
    return {name: torch.stack([read[name] for read in reads]).cpu() for name in reads[0]}, torch.stack(drawn).cpu()


def _distance(first: Tensor, second: Tensor) -> float:
    return kolmogorov(first.numpy(), second.numpy())


def _correlation(scene: Scene, pair: Correlation, held: dict[str, Tensor]) -> tuple[float, float]:
    """Of the values themselves: as read back, and as the declared copula gives it."""
    if not set(pair.axes) <= held.keys():
        return math.nan, pair.rho
    first, second = torch.randn(2, 4 * KNOTS, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    shares = torch.special.ndtr(torch.stack([first, pair.rho * first + math.sqrt(1 - pair.rho**2) * second])).tolist()
    declared = torch.tensor([list(map(scene.axis(n).value, row)) for n, row in zip(pair.axes, shares, strict=True)])
    return float(torch.stack([held[name] for name in pair.axes]).corrcoef()[0, 1]), float(declared.corrcoef()[0, 1])


def _against_fresh_models(subject: Inspectable, mjcf: str) -> dict[str, float]:
    """The lightest and the heaviest world, against the scene compiled anew with the object as it is there."""
    sim = subject.sim
    fields = ("body_inertia", *DERIVED_FIELDS)
    layout = subject.layout
    if layout.fixed and not layout.asset_joints:
        return {}  # nothing of it moves, so nothing is derived from its mass
    masses = sim.parameter("body_mass")[:, layout.asset_bodies].sum(-1)
    gaps = []
    dofs = np.isin(sim.model.dof_bodyid, layout.asset_bodies)
    for world in (int(masses.argmin()), int(masses.argmax())):
        spec = mujoco.MjSpec.from_string(mjcf)
        scale = float(masses[world]) / sim.model.body_subtreemass[layout.root_body]
        for body in (spec.body(sim.model.body(index).name) for index in layout.asset_bodies):
            body.inertia = body.inertia * scale
            body.mass = body.mass * scale
        values = subject.resets.values
        moved = spec.body(sim.model.body(layout.object_body).name)
        size = float(values["scale"][world]) if "scale" in values else 1.0
        shift = centre_shift(values)
        moved.inertia = moved.inertia * size**2
        moved.ipos = moved.ipos * size + (0 if shift is None else shift[world].cpu().numpy())
        fresh = spec.compile()
        rows = [dofs if field.startswith("dof") else layout.object_body for field in fields]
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
