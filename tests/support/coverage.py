"""Simulates evaluations, to count how often each interval holds the true value."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from envassay.stats.aggregate import iqm
from envassay.stats.bootstrap import iqm_interval
from envassay.stats.seeds import interval_over_seeds

SEEDS = 5
VARIANTS = 16
EPISODES = 8
SEEDS_FOR_TRUTH = 20_000


Population = Callable[[np.random.Generator, int], np.ndarray]
"""Draws the true success rates of that many trained policies."""


POPULATIONS: dict[str, Population] = {
    "All at 90%": lambda random, count: np.full(count, 0.9),
    "Beta(18, 2): 90% ± 7%": lambda random, count: random.beta(18, 2, count),
    "Beta(4, 1): 80% ± 16%": lambda random, count: random.beta(4, 1, count),
    "Uniform from 40% to 100%": lambda random, count: random.uniform(0.4, 1, count),
    "Beta(2, 0.5): 80% ± 21%, skewed": lambda random, count: random.beta(2, 0.5, count),
    "One of 100, 100, 98, 68 and 46%": lambda random, count: random.choice([1, 1, 0.98, 0.68, 0.46], count),
    "99%, but one in five never learns": lambda random, count: random.choice([0.99, 0], count, p=[0.8, 0.2]),
}


class Coverage(NamedTuple):
    over_seeds: float
    bootstrap: float


def play(random: np.random.Generator, rates: np.ndarray, shared_starts: bool) -> np.ndarray:
    """Return seeds × episodes of successes. With shared starts, a start that is hard for one seed is hard for all."""
    rows = 1 if shared_starts else len(rates)
    return random.random((rows, VARIANTS * EPISODES)) < rates[:, None]


def by_variant(won: np.ndarray) -> np.ndarray:
    return won.reshape(len(won), VARIANTS, EPISODES).mean(axis=2)


def measure(population: Population, trials: int, shared_starts: bool = False) -> Coverage:
    random = np.random.default_rng(0)
    many = population(random, SEEDS_FOR_TRUTH)
    true_rate = many.mean()
    true_iqm = iqm(by_variant(play(random, many, shared_starts=False)))
    held = []
    for _ in range(trials):
        won = play(random, population(random, SEEDS), shared_starts)
        low, high = interval_over_seeds(won)
        iqm_low, iqm_high = iqm_interval(by_variant(won), resamples=1000)
        held.append((low <= true_rate <= high, iqm_low <= true_iqm <= iqm_high))
    return Coverage(*np.mean(held, axis=0))
