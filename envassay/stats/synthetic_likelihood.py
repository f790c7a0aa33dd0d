"""A Gaussian likelihood of parameters, fitted to simulations, as DROPO fits one.

An episode has far more numbers than there are simulations, so a Gaussian over all of them would find information in
its own sampling noise. It therefore serves only to compress the episodes to one number a parameter. The likelihood is
that of those few numbers, and is fitted on simulations which the compression did not see.

Sensor noise averages out over episodes. A simulation's own scatter is taken not to: the logged actions were aimed at
the true start, so every logged episode strays from its replays in much the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from envassay.stats.aggregate import Floats

FOLDS = 4
LEAST_ALIKE = 4
"""Even a single logged episode is no typical replay, so the replays' scatter is always at least doubled."""
SHRINKAGE = 0.3
"""How far a covariance is shrunk towards its diagonal."""


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats


class _LinearFit(NamedTuple):
    offset: Floats
    slopes: Floats
    scatter: Floats
    """The covariance of the residuals."""


class _Compressed(NamedTuple):
    estimates: Floats
    squared_gaps: Floats
    """What is left at the best fit."""


class _RowSets(NamedTuple):
    """`_compress` gives a row for the observation, and then these three sets with a row for each unseen simulation."""

    observed: Floats
    roughened: Floats
    """The simulations, made as rough as a log."""
    simulated: Floats
    noise_alone: Floats


@dataclass(frozen=True)
class Replayed:
    """This holds one logged episode and its simulations."""

    observed: Floats
    simulated: Floats
    """(simulations, numbers), without sensor noise."""
    noise: Floats
    """The standard deviation of each number."""


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of θ is exp(shift·θ − θ·precision·θ / 2)."""

    precision: Floats
    shift: Floats
    misfit: float
    """How far the episodes lie from their best replay, relative to a simulation. Above 1 it widens the likelihood."""

    def under(self, spread: Floats) -> Gaussian:
        """Return the posterior, given independent normal priors about zero."""
        covariance = np.linalg.inv(self.precision + np.diag(spread**-2.0))
        return Gaussian(covariance @ self.shift, covariance.astype(float))


def fit_likelihood(parameters: Floats, episodes: Sequence[Replayed], random: np.random.Generator) -> Likelihood:
    """Fit the likelihood. `parameters` is (simulations, parameters), and every episode was simulated at each row."""
    centre = parameters.mean(axis=0)
    spread = parameters.std(axis=0)
    scaled = (parameters - centre) / spread
    compressed = np.empty_like(scaled)
    jitter = np.empty_like(scaled)
    observed = []
    misfits = []
    alike = max(len(episodes), LEAST_ALIKE)
    for fold in range(FOLDS):
        unseen = np.arange(len(scaled)) % FOLDS == fold
        result = _compress(scaled, unseen, episodes, alike, random)
        estimates = _row_sets(result.estimates)
        gaps = _row_sets(result.squared_gaps)
        observed.append(estimates.observed)
        compressed[unseen] = estimates.simulated
        jitter[unseen] = estimates.noise_alone
        misfits.append(gaps.observed / gaps.roughened.mean())
    offset, slopes, scatter = _linear_fit(scaled, compressed)
    covariance = alike * scatter + jitter.T @ jitter / len(jitter)
    misfit = float(np.mean(misfits))
    # An estimated covariance's inverse is too large by this much on average.
    freedom = len(scaled) - scaled.shape[1] - 1
    inverse = np.linalg.pinv(covariance * max(1, misfit)) * (freedom - scaled.shape[1] - 1) / freedom
    slopes = slopes / spread[:, None]
    gap = np.mean(observed, axis=0) - offset + centre @ slopes
    return Likelihood(slopes @ inverse @ slopes.T, slopes @ inverse @ gap, misfit**0.5)


def _row_sets(rows: Floats) -> _RowSets:
    return _RowSets(rows[0], *np.split(rows[1:], 3))


def _linear_fit(inputs: Floats, outputs: Floats) -> _LinearFit:
    design = np.column_stack([np.ones(len(inputs)), inputs])
    weights = np.linalg.lstsq(design, outputs, rcond=None)[0]
    residuals = outputs - design @ weights
    scatter = residuals.T @ residuals / (len(inputs) - design.shape[1])
    return _LinearFit(weights[0], weights[1:], scatter)


def _compress(
    scaled: Floats, unseen: NDArray[np.bool_], episodes: Sequence[Replayed], alike: int, random: np.random.Generator
) -> _Compressed:
    """Estimate the parameters from each row of `_RowSets`.

    Only the plain simulations and the sensor noise calibrate the estimates: roughening leans on the fitted slopes,
    whose errors would pass for information.
    """
    information = np.zeros((scaled.shape[1], scaled.shape[1]))
    scores = np.zeros(())
    squares = np.zeros(())
    for episode in episodes:
        simulated = episode.simulated / episode.noise
        offset, slopes, covariance = _linear_fit(scaled[~unseen], simulated[~unseen])
        covariance = covariance * alike
        covariance = (1 - SHRINKAGE) * covariance + np.diag(SHRINKAGE * covariance.diagonal() + 1)
        expected = offset + scaled[unseen] @ slopes
        strays = (simulated[unseen] - expected) * alike**0.5
        jitter = random.standard_normal(expected.shape)
        rows = _RowSets(
            observed=episode.observed / episode.noise,
            roughened=expected + strays + jitter,
            simulated=simulated[unseen],
            noise_alone=offset + jitter,
        )
        gaps = np.vstack(rows) - offset
        weighted = np.linalg.solve(covariance, np.vstack([slopes, gaps]).T)
        by_slope = weighted[:, : len(slopes)]
        by_gap = weighted[:, len(slopes) :]
        information += slopes @ by_slope
        scores = scores + gaps @ by_slope
        squares = squares + (gaps * by_gap.T).sum(axis=1)
    estimates = scores @ np.linalg.inv(information + np.eye(len(information)))
    best = scores @ np.linalg.inv(information + 1e-3 * np.eye(len(information)))
    return _Compressed(estimates, squares - (best * scores).sum(axis=1))
