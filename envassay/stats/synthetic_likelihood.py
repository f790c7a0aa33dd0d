"""A Gaussian likelihood of parameters, fitted to simulations, as DROPO fits one.

An episode has far more numbers than there are simulations, so a Gaussian over all of them would find information in
its own sampling noise. It therefore serves only to compress the episodes to one number a parameter. The likelihood is
that of those few numbers, and is fitted on simulations which the compression did not see.

Sensor noise averages out over episodes. A simulation's own scatter is taken not to: the logged actions were aimed at
the true start, so every logged episode strays from its replays in much the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from envassay.stats.aggregate import Floats

FOLDS = 4
LEAST_ALIKE = 4
"""Even a single logged episode is no typical replay, so the replays' scatter is always at least doubled."""
SHRINKAGE = 0.3
"""Of a covariance towards its diagonal."""


@dataclass(frozen=True)
class Replayed:
    """One episode."""

    observed: Floats
    simulated: Floats
    """(simulations, numbers), without sensor noise."""
    noise: Floats
    """The standard deviation of each number."""


@dataclass(frozen=True)
class Likelihood:
    """exp(shift·θ − θ·precision·θ / 2)."""

    precision: Floats
    shift: Floats
    misfit: float
    """How far the episodes lie from their best replay, relative to a simulation. Above 1 it widens the likelihood."""

    def under(self, spread: Floats) -> tuple[Floats, Floats]:
        """The posterior's mean and covariance, given independent normal priors about zero."""
        covariance = np.linalg.inv(self.precision + np.diag(spread**-2.0))
        return covariance @ self.shift, covariance.astype(float)


def fit_likelihood(parameters: Floats, episodes: Sequence[Replayed], random: np.random.Generator) -> Likelihood:
    """`parameters` is (simulations, parameters), and every episode was simulated at each row."""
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
        estimates, gaps = _compress(scaled, unseen, episodes, alike, random)
        observed.append(estimates[0])
        _, compressed[unseen], jitter[unseen] = np.split(estimates[1:], 3)
        misfits.append(gaps[0] / np.split(gaps[1:], 3)[0].mean())
    offset, slopes, scatter = _linear_fit(scaled, compressed)
    covariance = alike * scatter + jitter.T @ jitter / len(jitter)
    misfit = float(np.mean(misfits))
    # An estimated covariance's inverse is too large by this much on average.
    freedom = len(scaled) - scaled.shape[1] - 1
    inverse = np.linalg.pinv(covariance * max(1, misfit)) * (freedom - scaled.shape[1] - 1) / freedom
    slopes = slopes / spread[:, None]
    gap = np.mean(observed, axis=0) - offset + centre @ slopes
    return Likelihood(slopes @ inverse @ slopes.T, slopes @ inverse @ gap, misfit**0.5)


def _linear_fit(inputs: Floats, outputs: Floats) -> tuple[Floats, Floats, Floats]:
    design = np.column_stack([np.ones(len(inputs)), inputs])
    weights = np.linalg.lstsq(design, outputs, rcond=None)[0]
    residuals = outputs - design @ weights
    return weights[0], weights[1:], residuals.T @ residuals / (len(inputs) - design.shape[1])


def _compress(
    scaled: Floats, unseen: NDArray[np.bool_], episodes: Sequence[Replayed], alike: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """An estimate, and the squared gap left at the best fit, for the observation and then three sets of rows.

    The sets are the unseen simulations made as rough as a log, the same as they are, and sensor noise alone. Only the
    last two calibrate the estimates: roughening leans on the fitted slopes, whose errors would pass for information.
    """
    information = np.zeros((scaled.shape[1],) * 2)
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
        rows = [episode.observed / episode.noise, expected + strays + jitter, simulated[unseen], offset + jitter]
        gaps = np.vstack(rows) - offset
        weighted = np.linalg.solve(covariance, np.vstack([slopes, gaps]).T)
        by_slope = weighted[:, : len(slopes)]
        by_gap = weighted[:, len(slopes) :]
        information += slopes @ by_slope
        scores = scores + gaps @ by_slope
        squares = squares + (gaps * by_gap.T).sum(axis=1)
    estimates = scores @ np.linalg.inv(information + np.eye(len(information)))
    best = scores @ np.linalg.inv(information + 1e-3 * np.eye(len(information)))
    return estimates, squares - (best * scores).sum(axis=1)
