"""Reads every randomised value back from the simulator."""

import math
from collections import defaultdict
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.assets.scene.parts import subtree
from envassay.manifests.evidence.simulation import Health, RandomisationEvidence
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Correlation
from envassay.mdp.axes.catalogue import classes_of, in_order_of_application
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.environment import Environment
from envassay.probes.axes import realised
from envassay.probes.built.batches import everyone
from envassay.probes.built.effects import measure_effects
from envassay.sim.backend import DERIVED_FIELDS
from envassay.tasks.blueprint import Blueprint

WORLDS = 48
RESETS = 16
KNOTS = 1000


class _ResetRun(NamedTuple):
    """A run of resets from one seed."""

    held: dict[str, Tensor]
    """By axis, what the simulator held, as (resets, worlds, targets)."""
    drawn: Tensor
    """The values that were drawn, as (resets, worlds, axes)."""


def probe_randomisation(blueprint: Blueprint, seed: int) -> RandomisationEvidence:
    env = blueprint.environment(WORLDS)
    scene = blueprint.scene
    runs = [_run_resets(env, seed), _run_resets(env, seed + 1)]
    held = {name: torch.stack([run.held[name] for run in runs]) for name in runs[0].held}
    drawn = torch.stack([run.drawn for run in runs])
    axes = [
        realised(axis, held[axis.name].numpy(), drawn[..., column, None].numpy())
        for column, axis in enumerate(scene.axes)
        if axis.name in held
    ]
    correlations = [_correlation(scene, pair, held) for pair in scene.correlations]
    recompiled = _against_fresh_models(env, blueprint.mjcf)
    measured = measure_effects(blueprint, seed)
    return RandomisationEvidence(
        backend=blueprint.backend,
        health=Health.total([env.health(), measured.health]),
        axes=axes,
        correlations=correlations,
        recompiled=recompiled,
        effects=measured.effects,
        effects_unmeasured=measured.unmeasured,
    )


def _run_resets(env: Environment, seed: int) -> _ResetRun:
    env.reset(seed)
    reads = []
    drawn = []
    for _ in range(RESETS):
        reads.append(_read_back(env))
        drawn.append(env.resets.contexts.values(env.context))
        env.reset_worlds(everyone(env))
    held = {name: torch.stack([read[name] for read in reads]).cpu() for name in reads[0]}
    return _ResetRun(held, torch.stack(drawn).cpu())


def _read_back(env: Environment) -> dict[str, Tensor]:
    """Read each axis as (worlds, targets). An axis without a read-back is left out, so that the gate misses it."""
    reads = {
        axis.name: axis.read_back(Inspection(env, axis.focus(env.layout))) for axis in classes_of(env.layout.scene)
    }
    return {name: values for name, values in reads.items() if values is not None}


def _correlation(scene: Scene, pair: Correlation, held: dict[str, Tensor]) -> tuple[float, float]:
    """Return the correlation of the values that were read back, and the one that the declared copula gives them."""
    if not set(pair.axes) <= held.keys():
        return math.nan, pair.rho
    read = torch.stack([held[name][..., 0].flatten() for name in pair.axes])

    first, second = torch.randn(2, 4 * KNOTS, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    normals = torch.stack([first, pair.rho * first + math.sqrt(1 - pair.rho**2) * second])
    declared = []
    for name, shares in zip(pair.axes, torch.special.ndtr(normals).tolist(), strict=True):
        axis = scene.axis(name)
        declared.append([axis.value(share) for share in shares])
    return float(read.corrcoef()[0, 1]), float(torch.tensor(declared).corrcoef()[0, 1])


def _against_fresh_models(env: Environment, mjcf: str) -> dict[str, float]:
    """Compare each entity's lightest and heaviest world with the scene compiled anew, as it is in that world."""
    sim = env.sim
    gaps: dict[str, list[float]] = defaultdict(list)
    for layout in env.layout.placed or [env.layout]:
        if layout.fixed and not layout.asset_joints:
            continue  # nothing of it moves, so nothing is derived from its mass
        bodies = layout.asset_bodies or subtree(sim.model, int(sim.model.body_rootid[layout.tool_body]))
        masses = sim.parameter("body_mass")[:, bodies].sum(-1)
        dofs = np.isin(sim.model.dof_bodyid, bodies)
        for world in (int(masses.argmin()), int(masses.argmax())):
            fresh = _fresh_model(env, mjcf, world)
            for field in ("body_inertia", *DERIVED_FIELDS):
                rows = dofs if field.startswith("dof") else layout.object_body or layout.tool_body
                held = sim.parameter(field)[world].cpu().numpy()
                gaps[field].append(_relative_gap(held[rows], getattr(fresh, field)[rows]))
    return {field: float(np.max(all_of_them)) for field, all_of_them in gaps.items()}  # unlike `max`, it keeps a NaN


def _fresh_model(env: Environment, mjcf: str, world: int) -> mujoco.MjModel:
    """Compile the scene with each object at the mass that it has in one world, and at that world's other values."""
    model = env.sim.model
    spec = mujoco.MjSpec.from_string(mjcf)
    for layout in env.layout.placed if env.layout.objects else ():
        mass = float(env.sim.parameter("body_mass")[world, layout.asset_bodies].sum())
        factor = mass / model.body_subtreemass[layout.root_body]
        for index in layout.asset_bodies:
            body = spec.body(model.body(index).name)
            body.inertia = body.inertia * factor
            body.mass = body.mass * factor
    for axis in in_order_of_application(env.layout.scene):
        axis.apply_to_spec(spec, axis.focus(env.layout), float(env.resets.values[axis.name][world]))
    return spec.compile()


def _relative_gap(held: np.ndarray, wanted: np.ndarray) -> float:
    """Return the largest gap, as a share of the wanted value."""
    # A link that only slides has nothing derived for turning, in either model.
    scale = np.maximum(np.abs(wanted), 1e-6 * np.abs(wanted).max())
    return float((np.abs(held - wanted) / scale).max())
