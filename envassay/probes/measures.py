"""The measurements that our own environments and audited ones share. They need only numpy, as an audit does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from envassay.manifests.evidence.simulation import Channel

S = TypeVar("S")
SETTLE_SECONDS = 1.0


def peak(values: np.ndarray) -> float:
    """Return the largest magnitude: zero for nothing, and NaN if any value is."""
    return float(np.abs(values).max(initial=0))


@dataclass(frozen=True)
class SeedGaps:
    same_seed: dict[int, float]
    other_seed: float
    next_reset: float


def seed_gaps(sequence: Callable[[S, int], tuple[np.ndarray, np.ndarray]], fresh: S, used: S, seed: int) -> SeedGaps:
    """`sequence` gives the starts of a seeded run of resets, and what was observed after them.

    Seed 0 is always one of the two, since code that tests a seed for truth drops it.
    """
    runs = {each: [sequence(subject, each) for subject in (fresh, used)] for each in (0, seed + 1)}
    starts, other_starts = (pair[0][0] for pair in runs.values())
    return SeedGaps(
        same_seed={each: peak(np.concatenate(a, -1) - np.concatenate(b, -1)) for each, (a, b) in runs.items()},
        other_seed=peak(starts - other_starts),
        next_reset=peak(starts[1] - starts[0]),
    )


def channel_ranges(
    group: str, term: str, low: np.ndarray, high: np.ndarray, image: bool, noise: float
) -> Iterator[Channel]:
    """Measure how far each channel varies. An image counts as its most varied pixel."""
    for index in [int(np.nan_to_num(high - low, nan=np.inf).argmax())] if image else range(len(low)):
        ends = {"low": float(low[index]), "high": float(high[index])}
        yield Channel(group=group, term=term, index=None if image else index, noise=noise, **ends)


def kolmogorov(first: np.ndarray, second: np.ndarray) -> float:
    """Give the Kolmogorov-Smirnov statistic over a unit range. Rounding is ignored, as it would split a level."""
    both = np.concatenate([first, second])

    def below(sample: np.ndarray, slack: float) -> np.ndarray:
        return np.searchsorted(np.sort(sample), both + slack, side="right") / len(sample)

    gaps = [below(one, 0) - below(other, 1e-3) for one, other in ((first, second), (second, first))]
    return float("nan") if np.isnan(both).any() else max(0.0, *(float(gap.max()) for gap in gaps))


def lasting_overlap(depths: np.ndarray, landing: int = 0) -> float:
    """Give the deepest overlap that lasted two steps or was there at the end, since an impact clears within one.

    Feet and fingers strike all the time, on the last step too. There it has to last longer than the `landing` steps.
    """
    if landing:
        spans = np.lib.stride_tricks.sliding_window_view(depths, min(landing + 1, len(depths)))
        return float(np.max([0, *spans.min(-1)]))
    return float(np.max([0, depths[-1], *np.minimum(depths[1:], depths[:-1])]))
