"""Infers the physical axes from logged rollouts, by replaying them under contexts that close in on the likely ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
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
OUTSIDE, SEARCH = 3.0, 5.0
"""In standard deviations: how far beyond its range an axis counts as outside, and how far the next round looks."""
VAGUE, NEAR = 10.0, 0.4
"""Normal priors, in widths of the range: one that lets the logs speak alone, and one to sample the recorded by."""
SAMPLES = 400_000
Box = tuple[Floats, Floats]


class Inference:
    """Each axis is counted in widths of its recorded range, from that range's middle."""

    def __init__(self, blueprint: Blueprint, prior: Sequence[Axis], admissible: Admissibility, seed: int) -> None:
        self.blueprint = blueprint
        self.prior = prior
        self.random = np.random.default_rng(seed)
        self.middle, self.width = np.array([(sum(axis.range) / 2, axis.width) for axis in prior]).T
        limits = (np.array([admissible.limits(axis.name) for axis in prior]).T - self.middle) / self.width
        self.lowest = np.minimum(limits[0], -0.5)
        self.highest = np.maximum(limits[1], 0.5)
        dt = blueprint.scene.design.timing.dt
        self.narrowest = np.array([1.5 * dt / axis.width if axis.name == "latency" else 0.03 for axis in prior])
        self.vague = np.full(len(prior), VAGUE)
        self.noise = dict[str, float]()
        self.replays = 0

    def run(self, rollouts: Sequence[Rollout], report: Callable[[str], None]) -> dict[str, Any]:
        """The fields of a `Posterior` that it measures."""
        held_out = list(rollouts[1::HELD_OUT_EVERY])
        fitted = [rollout for index, rollout in enumerate(rollouts) if index % HELD_OUT_EVERY != 1]
        box = np.full(len(self.prior), -0.5), np.full(len(self.prior), 0.5)
        self.noise = _noise(fitted, self._replay(fitted, box, PILOT_SIMULATIONS)[1])
        for number in range(1, MOST_ROUNDS + 1):
            report(f"round {number}: replaying {len(fitted)} episodes")
            likelihood = self._likelihood(fitted, box)
            mean, spread, outside = self._alone(likelihood)
            if number == MOST_ROUNDS or (number > 1 and ((box[0] <= mean) & (mean <= box[1]) | ~outside).all()):
                break
            box = self._next_box(box, mean, spread, outside)
        report(f"replaying {len(held_out)} held-out episodes")
        check = self._likelihood(held_out, box)
        other_mean, other_spread, _ = self._alone(check)
        gaps = np.abs(mean - other_mean) / np.hypot(spread, other_spread)
        return {
            "axes": self._summary(likelihood, outside, gaps),
            "channels": list(self.noise),
            "episodes": len(fitted),
            "held_out": len(held_out),
            "replays": self.replays,
            "misfit": likelihood.misfit,
            "held_out_misfit": check.misfit,
        }

    def _next_box(self, box: Box, mean: Floats, spread: Floats, outside: Any) -> Box:
        """An axis that lies outside is followed there, but at most halfway to its lower limit in one round."""
        low, high = np.where(outside, (self.lowest + box[0]) / 2, -0.5), np.where(outside, self.highest, 0.5)
        centre = mean.clip(low, high)
        reach = np.maximum(SEARCH * spread, self.narrowest)
        return np.maximum(centre - reach, low), np.minimum(centre + reach, high)

    def _replay(self, rollouts: Sequence[Rollout], box: Box, count: int) -> tuple[Floats, list[Columns]]:
        parameters = qmc.scale(qmc.LatinHypercube(len(self.prior), rng=self.random).random(count), *box)
        usual = {a.name: a.value(0.5) for a in self.blueprint.scene.axes}
        names = [axis.name for axis in self.prior]
        values = (self.middle + self.width * parameters).tolist()
        points = [usual | dict(zip(names, row, strict=True)) for row in values]
        self.replays = self.replays + count * len(rollouts)
        return parameters, replay(self.blueprint, rollouts, points, self.noise, self.random)

    def _likelihood(self, rollouts: Sequence[Rollout], box: Box) -> Likelihood:
        parameters, replays = self._replay(rollouts, box, max(LEAST_SIMULATIONS, SIMULATIONS_AN_AXIS * len(self.prior)))
        self.noise = _noise(rollouts, replays)
        episodes = [self._summarised(*pair) for pair in zip(rollouts, replays, strict=True)]
        return fit_likelihood(parameters, episodes, self.random)

    def _summarised(self, rollout: Rollout, replayed: Columns) -> Replayed:
        blocks = np.array_split(np.arange(1, len(rollout)), BLOCKS)

        def medians(columns: Columns) -> Floats:
            return np.stack([np.median(columns[name][..., rows], -1) for name in replayed for rows in blocks], -1)

        noise = np.array([MEDIANS_NOISE * self.noise[name] / len(rows) ** 0.5 for name in replayed for rows in blocks])
        return Replayed(medians(rollout.columns), medians(replayed), noise)

    def _alone(self, likelihood: Likelihood) -> tuple[Floats, Floats, Any]:
        """What the logs say without the recorded ranges: the means, their spreads, and which lie outside."""
        mean, covariance = likelihood.under(self.vague)
        spread = covariance.diagonal() ** 0.5
        return mean, spread, np.abs(mean) - 0.5 > OUTSIDE * spread

    def _summary(self, likelihood: Likelihood, outside: Any, gaps: Floats) -> list[AxisPosterior]:
        samples = self.random.multivariate_normal(*likelihood.under(np.where(outside, VAGUE, NEAR)), SAMPLES)
        weights = np.ones(SAMPLES)
        shares = np.linspace(0, 1, 201)
        for axis, column, free in zip(self.prior, samples.T, outside, strict=True):
            if not free:
                knots = (np.array([axis.quantile(share) for share in shares]) - axis.range[0]) / axis.width - 0.5
                weights *= np.interp(column, knots, 1 / np.gradient(knots), 0, 0) * np.exp(
                    (column / NEAR).clip(-9, 9) ** 2 / 2
                )
        if np.count_nonzero(weights) < 100:  # no single axis is outside its range, but together they are
            mean, spread, _ = self._alone(likelihood)
            worst = np.where(outside, -np.inf, (np.abs(mean) - 0.5) / spread).argmax()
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
    """By column, from how the gap to the median replay changes from row to row. A clean log gets a small floor."""
    noise = {}
    for name in replays[0]:
        gaps = [r.columns[name] - np.median(own[name], axis=0) for r, own in zip(rollouts, replays, strict=True)]
        jitter = median_abs_deviation(np.concatenate([np.diff(gap) for gap in gaps]), scale="normal") / 2**0.5
        noise[name] = max(float(jitter), 1e-4 * max(float(np.ptp(own[name])) for own in replays), 1e-6)
    return noise
