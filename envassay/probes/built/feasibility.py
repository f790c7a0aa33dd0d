"""Sweeps each axis through its range and well beyond, under a trained policy, all in one batch."""

from collections.abc import Sequence

from envassay.manifests.evidence.policy_audits import Sweep
from envassay.manifests.inputs.axes import Axis, Interval, kind_of
from envassay.manifests.inputs.design import ObservationDesign
from envassay.manifests.inputs.distribution import Admissibility
from envassay.probes.built.evaluation import outcomes_at
from envassay.probes.built.variants import drawn_points
from envassay.tasks.blueprint import Blueprint

EPISODES = 8
FACTORS = (1.5, 3, 8)
"""The sweep of a relative axis goes past each end of the range by these factors."""
WIDTHS = (0.25, 0.75, 1.5)
"""The sweep of any other axis goes past each end by these multiples of the range's width."""


def sweep_axes(
    blueprint: Blueprint,
    observations: ObservationDesign,
    policy: bytes,
    prior: Sequence[Axis],
    admissible: Admissibility,
    max_penetration: float,
    seed: int,
) -> list[Sweep]:
    """Count the policy's successes at each value of each axis.

    At every value the other axes take the same few draws from the training distribution.
    """
    scene = blueprint.scene
    known = {axis.name: axis for axis in prior}
    relevant = [axis for axis in scene.axes if axis.varies or (known[axis.name].varies and scene.plan.may_touch)]
    values = {axis.name: _values(axis, known[axis.name], admissible.limits(axis.name)) for axis in relevant}
    others = drawn_points(scene, EPISODES, seed)
    points = []
    for name, swept in values.items():
        for value in swept:
            points += [other | {name: value} for other in others]
    endings = iter(outcomes_at(blueprint, observations, policy, points, seed, max_penetration))

    sweeps = []
    for name, swept in values.items():
        successes = []
        for _ in swept:
            at_this_value = [next(endings) for _ in others]
            successes.append(at_this_value.count("success"))
        sweeps.append(Sweep(axis=name, values=swept, successes=successes, episodes=EPISODES))
    return sweeps


def _values(trained: Axis, known: Axis, limits: Interval) -> list[float]:
    low = min(trained.range[0], known.range[0])
    high = max(trained.range[1], known.range[1])
    if kind_of(known.name).relative:
        beyond = [value for factor in FACTORS for value in (low / factor, high * factor)]
    else:
        beyond = [value for widths in WIDTHS for value in (low - widths * (high - low), high + widths * (high - low))]
    inside = (*known.range, *trained.range, trained.quantile(0.5))
    lowest = min(limits[0], low)
    highest = max(limits[1], high)
    admissible = [min(max(value, lowest), highest) for value in beyond]
    return sorted({*inside, *admissible})
