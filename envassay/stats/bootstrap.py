"""The stratified bootstrap: tasks stay fixed, and runs are redrawn within each."""

import math

import numpy as np

from envassay.stats.aggregate import Scores, by_task, middle_half

DRAWS_PER_CHUNK = 2**16  # small enough to stay in cache; the result does not depend on it


def iqm_interval(
    scores: Scores, *, resamples: int = 5000, confidence: float = 0.95, seed: int = 0
) -> tuple[float, float]:
    """Return the percentile interval of the IQM. Both ends are NaN if any score is not finite."""
    if resamples < 1 or not 0 < confidence < 1:
        raise ValueError(f"need resamples >= 1 and 0 < confidence < 1, got {resamples} and {confidence}")
    tasks = by_task(scores)
    # Sorted, so that the order in which runs were listed cannot move the interval.
    pooled = np.concatenate([np.sort(runs) for runs in tasks])
    if not np.isfinite(pooled).all():
        return math.nan, math.nan

    sizes = np.array([runs.size for runs in tasks])
    task_size = np.repeat(sizes, sizes).astype(np.float64)
    task_start = np.repeat(sizes.cumsum() - sizes, sizes)
    # Resamples are sorted as ranks, which is quicker than as scores.
    ordered = np.sort(pooled)
    ranks = pooled.argsort().argsort().astype(np.int32)
    generator = np.random.default_rng(seed)
    estimates = np.empty(resamples)
    step = max(1, DRAWS_PER_CHUNK // pooled.size)
    for first in range(0, resamples, step):
        chunk = estimates[first : first + step]
        # Scaling uniform draws is faster than asking for integers with a bound for each column.
        draws = generator.random((chunk.size, pooled.size))
        draws *= task_size
        drawn = draws.astype(np.intp)
        drawn += task_start
        chunk[:] = ordered.take(middle_half(ranks.take(drawn))).mean(axis=-1)

    tail = (1 - confidence) / 2
    low, high = np.quantile(estimates, [tail, 1 - tail])
    return float(low), float(high)
