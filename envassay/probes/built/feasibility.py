"""Sweeps each axis through its range and well beyond, under a trained policy, all in one batch."""

from collections.abc import Sequence

from envassay.manifests.evidence.policy_audits import Sweep
from envassay.manifests.inputs.axes import KINDS, Axis, Interval
from envassay.manifests.inputs.design import ObservationDesign
from envassay.manifests.inputs.distribution import Admissibility
from envassay.probes.built.evaluation import outcomes, play
from envassay.probes.built.variants import drawn_points, staged
from envassay.tasks.blueprint import Blueprint

EPISODES = 8
FACTORS, WIDTHS = (1.5, 3, 8), (0.25, 0.75, 1.5)
"""How far past each end of the range it goes: by these factors, or by these multiples of the width."""


def sweep_axes(
    blueprint: Blueprint,
    observations: ObservationDesign,
    policy: bytes,
    prior: Sequence[Axis],
    admissible: Admissibility,
    max_penetration: float,
    seed: int,
) -> list[Sweep]:
    """At every value the other axes take the same few draws from the training distribution."""
    scene = blueprint.scene
    known = {axis.name: axis for axis in prior}
    felt = [axis for axis in scene.axes if axis.varies or (known[axis.name].varies and scene.plan.may_touch)]
    values = {axis.name: _values(axis, known[axis.name], admissible.limits(axis.name)) for axis in felt}
    others = drawn_points(scene, EPISODES, seed)
    points = [other | {name: value} for name in values for value in values[name] for other in others]
    ends = iter(outcomes(play(staged(blueprint, points, seed, observations), policy), max_penetration))
    return [
        Sweep(
            axis=name,
            values=swept,
            successes=[sum(next(ends) == "success" for _ in others) for _ in swept],
            episodes=EPISODES,
        )
        for name, swept in values.items()
    ]


def _values(trained: Axis, known: Axis, limits: Interval) -> list[float]:
    low, high = min(trained.range[0], known.range[0]), max(trained.range[1], known.range[1])
    if KINDS[known.name].relative:
        beyond = [value for factor in FACTORS for value in (low / factor, high * factor)]
    else:
        beyond = [value for widths in WIDTHS for value in (low - widths * (high - low), high + widths * (high - low))]
    inside = (*known.range, *trained.range, trained.quantile(0.5))
    return sorted({*inside, *(min(max(value, min(limits[0], low)), max(limits[1], high)) for value in beyond)})
