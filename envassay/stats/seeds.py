"""An interval on a rate that was measured with several trained policies, one for each seed."""

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from envassay.stats.binomial import exact_interval


def interval_over_seeds(events: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
    """Bound the rate that training gives on average, from a seeds × episodes array of booleans.

    One policy plays a whole row, and one start is shared by a whole column, so the entries are not independent.
    This is the Jeffreys interval at Korn and Graubard's (1998) effective size: the number of independent episodes
    that would tell as much. It is never narrower than the exact interval. With one seed it is about that policy alone.
    """
    count = int(events.sum())
    exact_low, exact_high = exact_interval(count, events.size, confidence)
    if len(events) == 1 or count in (0, events.size):
        return exact_low, exact_high
    tail = (1 - confidence) / 2
    trials = _effective_trials(events, tail)
    occurred = trials * count / events.size
    low, high = betaincinv(occurred + 0.5, trials - occurred + 0.5, [tail, 1 - tail])
    return min(float(low), exact_low), max(float(high), exact_high)


def _effective_trials(events: np.ndarray, tail: float) -> float:
    seeds, episodes = events.shape
    rate = events.mean()
    if_independent = rate * (1 - rate) / events.size
    from_seeds = max(events.mean(axis=1).var(ddof=1) / seeds, if_independent)
    from_starts = max(events.mean(axis=0).var() / episodes - if_independent, 0)
    # The spread of a few seeds is itself uncertain, which Student's t allows for.
    few_seeds = (stdtrit(seeds - 1, 1 - tail) / ndtri(1 - tail)) ** 2
    return float(rate * (1 - rate) / (few_seeds * from_seeds + from_starts))
