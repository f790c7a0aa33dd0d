"""Point estimates over a runs × tasks array, after Agarwal et al. (2021). One NaN makes any of them NaN."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Scores = ArrayLike | Mapping[str, ArrayLike]
"""A runs × tasks array, one task's runs, or a mapping from each task to its runs, which may differ in number."""


def iqm(scores: Scores) -> float:
    """Return the interquartile mean: that of all n entries without the ⌊n/4⌋ lowest and the ⌊n/4⌋ highest."""
    pooled = np.concatenate(by_task(scores))
    # Sorting puts a NaN last, where trimming would hide it.
    if np.isnan(pooled).any():
        return math.nan
    return float(middle_half(pooled).mean())


def mean(scores: Scores) -> float:
    """Return the mean over tasks of each task's mean over runs."""
    return float(np.mean([runs.mean() for runs in by_task(scores)]))


def median_of_task_means(scores: Scores) -> float:
    """Return the median over tasks of each task's mean over runs."""
    return float(np.median([runs.mean() for runs in by_task(scores)]))


def optimality_gap(scores: Scores, target: float = 1.0) -> float:
    """Return the mean over all entries of max(target − score, 0), so that beating the target earns nothing."""
    return float(np.maximum(target - np.concatenate(by_task(scores)), 0.0).mean())


def middle_half(samples: np.ndarray) -> np.ndarray:
    """Sort samples that hold no NaN along the last axis, and drop a quarter at each end."""
    size = samples.shape[-1]
    return np.sort(samples)[..., size // 4 : size - size // 4]


def by_task(scores: Scores) -> list[Floats]:
    """Return one vector of runs for each task."""
    if isinstance(scores, Mapping):
        tasks = [np.asarray(runs, dtype=np.float64) for runs in scores.values()]
    else:
        tasks = list(np.atleast_2d(np.asarray(scores, dtype=np.float64).T))
    if not tasks or any(runs.ndim != 1 or runs.size == 0 for runs in tasks):
        raise ValueError("scores must be runs × tasks, with at least one task and one run of each")
    return tasks
