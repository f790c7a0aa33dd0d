"""The cross-entropy method, over piecewise-linear offsets to the actions of a few base policies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

KNOTS = 15
ROUNDS = 12
SAMPLES = (36, 20, 20, 20)
ELITE_SHARE = 0.2
FIRST_SPREAD = 0.7
LEAST_SPREAD = 0.1
FIRST_ROUNDS = 3


@dataclass(frozen=True)
class Candidate:
    margin: float
    base: int
    knots: np.ndarray
    round: int
    sample: int
    """Its place in its round. Both count from zero."""


class Tried(NamedTuple):
    """These are the results of one round, with an entry for each sample."""

    margins: np.ndarray
    """Over the reference's return."""
    unwanted: np.ndarray
    """An exploit must not succeed, and a reference must."""
    lengths: np.ndarray

    @property
    def wanted_margins(self) -> np.ndarray:
        return np.where(self.unwanted, -np.inf, self.margins.astype(float))

    @property
    def leader(self) -> int:
        return int(self.wanted_margins.argmax())


@dataclass(frozen=True)
class Persistence:
    rounds: int = ROUNDS
    spread: float = FIRST_SPREAD
    hopeless: float = -np.inf
    """The search gives up if its best margin is still below this after its first few rounds."""


class Searched(NamedTuple):
    best: Candidate | None
    """The wanted episode with the best margin, if there was any."""
    rounds: int


def offsets(knots: np.ndarray, steps: int) -> np.ndarray:
    """Interpolate knots of shape (..., knots, channels) to (..., steps, channels)."""
    count = knots.shape[-2]
    places = np.linspace(0, count - 1, steps)
    weights = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(count)))
    interpolated: np.ndarray = weights @ knots
    return interpolated


def cross_entropy(
    play: Callable[[np.ndarray], Tried],
    sizes: Sequence[int],
    channels: int,
    seed: int,
    report: Callable[[str], None],
    persistence: Persistence,
) -> Searched:
    """Search until a wanted episode has a margin of zero or more. `sizes` are the samples of each base."""
    random = np.random.default_rng(seed)
    mean = np.zeros((len(sizes), KNOTS, channels))
    spread = np.full_like(mean, persistence.spread)
    base_of = np.repeat(range(len(sizes)), sizes)
    best = None
    for rounds in range(1, persistence.rounds + 1):
        report(f"round {rounds} of {persistence.rounds}")
        # Small and large perturbations in every round: an exploit may lie beside a script or far from it.
        scale = random.uniform(0.15, 1.35, (len(base_of), 1, 1))
        knots = mean[base_of] + scale * spread[base_of] * random.normal(size=(len(base_of), KNOTS, channels))
        tried = play(knots)
        margins = tried.wanted_margins
        leader = tried.leader
        if margins[leader] > (best.margin if best else -np.inf):
            best = Candidate(float(margins[leader]), int(base_of[leader]), knots[leader], rounds - 1, leader)
        if best and best.margin >= 0:
            break
        if rounds >= FIRST_ROUNDS and (best.margin if best else -np.inf) < persistence.hopeless:
            break
        # Among episodes that succeed, the slowest is the nearest to one that does not.
        ranking = np.lexsort((tried.lengths, margins))[::-1]
        for base, size in enumerate(sizes):
            elite = knots[ranking[base_of[ranking] == base][: round(ELITE_SHARE * size)]]
            mean[base] = elite.mean(0)
            spread[base] = np.maximum(0.7 * spread[base] + 0.3 * elite.std(0, ddof=1), LEAST_SPREAD)
    return Searched(best, rounds)
