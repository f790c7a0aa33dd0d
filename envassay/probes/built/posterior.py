"""Infers the physical axes from logged rollouts, by replaying them under contexts that close in on the likely ones."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation, qmc

from envassay.manifests.evidence.posterior import AxisPosterior
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.distribution import Admissibility
from envassay.manifests.inputs.rollouts import Columns, Rollout
from envassay.probes.built.replay_logs import replay
from envassay.stats.aggregate import Floats
from envassay.stats.synthetic_likelihood import Likelihood, Replayed, fit_likelihood
from envassay.tasks.blueprint import Blueprint

SIMULATIONS_AN_AXIS = 16
LEAST_SIMULATIONS = 64
PILOT_SIMULATIONS = 8
MOST_ROUNDS = 5
HELD_OUT_EVERY = 3
BLOCKS = 8
"""A column of an episode is summarised by its medians over as many stretches of time, which no impact moves."""
MEDIANS_NOISE = 1.2
OUTSIDE = 3.0
"""An axis counts as outside its range when it is this many standard deviations beyond it."""
SEARCH = 5.0
"""The next round looks this many standard deviations around the mean."""
VAGUE = 10.0
"""The spread, in widths of the range, of a normal prior that lets the logs speak alone."""
NEAR = 0.4
"""The spread, in widths of the range, of the normal prior by which the recorded one is sampled."""
SAMPLES = 400_000
Mask = NDArray[np.bool_]


class SearchBounds(NamedTuple):
    low: Floats
    high: Floats


class _Estimate(NamedTuple):
    mean: Floats
    spread: Floats
    outside: Mask


class _Simulations(NamedTuple):
    parameters: Floats
    """(simulations, axes)."""
    replays: list[Columns]
    """One for each rollout."""


class Inference:
    """Each axis is counted in widths of its recorded range, from that range's middle."""

    def __init__(self, blueprint: Blueprint, prior: Sequence[Axis], admissible: Admissibility, seed: int) -> None:
        self.blueprint = blueprint
        self.prior = prior
        self.random = np.random.default_rng(seed)
        self.middle = np.array([sum(axis.range) / 2 for axis in prior])
        self.width = np.array([axis.width for axis in prior])
        low, high = (np.array([admissible.limits(axis.name) for axis in prior]).T - self.middle) / self.width
        self.lowest = np.minimum(low, -0.5)
        self.highest = np.maximum(high, 0.5)
        dt = blueprint.scene.design.timing.dt
        self.narrowest = np.array([1.5 * dt / axis.width if axis.name == "latency" else 0.03 for axis in prior])
        self.vague = np.full(len(prior), VAGUE)
        self.noise = dict[str, float]()
        self.replays = 0

    def run(self, rollouts: Sequence[Rollout], report: Callable[[str], None]) -> dict[str, Any]:
        """Infer the axes, and return the fields of a `Posterior` that are measured here."""
        held_out = list(rollouts[1::HELD_OUT_EVERY])
        fitted = [rollout for index, rollout in enumerate(rollouts) if index % HELD_OUT_EVERY != 1]
        box = SearchBounds(np.full(len(self.prior), -0.5), np.full(len(self.prior), 0.5))
        pilot = self._replay(fitted, box, PILOT_SIMULATIONS)
        self.noise = _noise(fitted, pilot.replays)
        for number in range(1, MOST_ROUNDS + 1):
            report(f"round {number}: replaying {len(fitted)} episodes")
            likelihood = self._likelihood(fitted, box)
            estimate = self._from_logs_alone(likelihood)
            in_box = (box.low <= estimate.mean) & (estimate.mean <= box.high)
            settled = number > 1 and (in_box | ~estimate.outside).all()
            if settled or number == MOST_ROUNDS:
                break
            box = self._next_box(box, estimate)
        report(f"replaying {len(held_out)} held-out episodes")
        check = self._likelihood(held_out, box)
        other = self._from_logs_alone(check)
        gaps = np.abs(estimate.mean - other.mean) / np.hypot(estimate.spread, other.spread)
        return {
            "axes": self._summary(likelihood, estimate.outside, gaps),
            "channels": list(self.noise),
            "episodes": len(fitted),
            "held_out": len(held_out),
            "replays": self.replays,
            "misfit": likelihood.misfit,
            "held_out_misfit": check.misfit,
        }

    def _next_box(self, box: SearchBounds, estimate: _Estimate) -> SearchBounds:
        """Choose where the next round simulates.

        An axis that lies outside is followed there, but at most halfway to its lower limit in one round.
        """
        low = np.where(estimate.outside, (self.lowest + box.low) / 2, -0.5)
        high = np.where(estimate.outside, self.highest, 0.5)
        centre = estimate.mean.clip(low, high)
        reach = np.maximum(SEARCH * estimate.spread, self.narrowest)
        return SearchBounds(np.maximum(centre - reach, low), np.minimum(centre + reach, high))

    def _replay(self, rollouts: Sequence[Rollout], box: SearchBounds, count: int) -> _Simulations:
        draws = qmc.LatinHypercube(len(self.prior), rng=self.random).random(count)
        parameters = qmc.scale(draws, box.low, box.high)
        usual = {axis.name: axis.value(0.5) for axis in self.blueprint.scene.axes}
        names = [axis.name for axis in self.prior]
        values = (self.middle + self.width * parameters).tolist()
        points = [usual | dict(zip(names, row, strict=True)) for row in values]
        self.replays = self.replays + count * len(rollouts)
        return _Simulations(parameters, replay(self.blueprint, rollouts, points, self.noise, self.random))

    def _likelihood(self, rollouts: Sequence[Rollout], box: SearchBounds) -> Likelihood:
        count = max(LEAST_SIMULATIONS, SIMULATIONS_AN_AXIS * len(self.prior))
        parameters, replays = self._replay(rollouts, box, count)
        self.noise = _noise(rollouts, replays)
        episodes = [self._summarised(rollout, replayed) for rollout, replayed in zip(rollouts, replays, strict=True)]
        return fit_likelihood(parameters, episodes, self.random)

    def _summarised(self, rollout: Rollout, replayed: Columns) -> Replayed:
        blocks = np.array_split(np.arange(1, len(rollout)), BLOCKS)

        def medians(columns: Columns) -> Floats:
            return np.stack([np.median(columns[name][..., rows], -1) for name in replayed for rows in blocks], -1)

        noise = np.array([MEDIANS_NOISE * self.noise[name] / len(rows) ** 0.5 for name in replayed for rows in blocks])
        return Replayed(medians(rollout.columns), medians(replayed), noise)

    def _from_logs_alone(self, likelihood: Likelihood) -> _Estimate:
        """Return what the logs say without the recorded ranges."""
        mean, covariance = likelihood.under(self.vague)
        spread = covariance.diagonal() ** 0.5
        return _Estimate(mean, spread, outside=np.abs(mean) - 0.5 > OUTSIDE * spread)

    def _summary(self, likelihood: Likelihood, outside: Mask, gaps: Floats) -> list[AxisPosterior]:
        proposal = likelihood.under(np.where(outside, VAGUE, NEAR))
        samples = self.random.multivariate_normal(proposal.mean, proposal.covariance, SAMPLES)
        weights = np.ones(SAMPLES)
        shares = np.linspace(0, 1, 201)
        for axis, column, free in zip(self.prior, samples.T, outside, strict=True):
            if not free:
                knots = (np.array([axis.quantile(share) for share in shares]) - axis.range[0]) / axis.width - 0.5
                recorded_density = np.interp(column, knots, 1 / np.gradient(knots), left=0, right=0)
                inverse_normal_density = np.exp((column / NEAR).clip(-9, 9) ** 2 / 2)
                weights *= recorded_density * inverse_normal_density
        if np.count_nonzero(weights) < 100:  # no single axis is outside its range, but together they are
            estimate = self._from_logs_alone(likelihood)
            beyond_range = (np.abs(estimate.mean) - 0.5) / estimate.spread
            worst = np.where(outside, -np.inf, beyond_range).argmax()
            return self._summary(likelihood, outside | (np.arange(len(outside)) == worst), gaps)
        values = self.middle + self.width * samples.clip(self.lowest, self.highest)
        levels = np.quantile(values, [0.005, 0.05, 0.5, 0.95, 0.995], axis=0, weights=weights, method="inverted_cdf")
        return [
            AxisPosterior(
                name=axis.name,
                unit=axis.unit,
                prior=axis.range,
                median=median,
                interval=(low, high),
                range=(least, most),
                width_share=(high - low) / (axis.quantile(0.95) - axis.quantile(0.05)),
                outside=free,
                held_out_gap=gap,
            )
            for axis, (least, low, median, high, most), free, gap in zip(
                self.prior, levels.T.tolist(), outside.tolist(), gaps.tolist(), strict=True
            )
        ]


def _noise(rollouts: Sequence[Rollout], replays: Sequence[Columns]) -> dict[str, float]:
    """Estimate each column's noise from how its gap to the median replay changes from row to row.

    A clean log gets a small floor.
    """
    noise = {}
    for name in replays[0]:
        changes = []
        for rollout, replayed in zip(rollouts, replays, strict=True):
            gap = rollout.columns[name] - np.median(replayed[name], axis=0)
            changes.append(np.diff(gap))
        jitter = median_abs_deviation(np.concatenate(changes), scale="normal") / 2**0.5
        widest = max(float(np.ptp(replayed[name])) for replayed in replays)
        noise[name] = max(float(jitter), 1e-4 * widest, 1e-6)
    return noise
