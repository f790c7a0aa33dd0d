"""The return that a learner would see for an episode."""

from dataclasses import dataclass

import numpy as np

from envassay.subjects.episode import Episode, comparable

REST = 4
"""The period, in steps, of an episode that should end at rest."""
CREEP = 0.1
"""Of a channel's range in the episode: how far it may go on moving over the learner's horizon, and count as settled."""


@dataclass(frozen=True)
class Return:
    """A learner bootstraps at a time-out.

    What follows one is known if the subject can score a state that lasts, or if the episode had begun to repeat itself.
    """

    low: float
    likely: float
    high: float
    settled: bool


def discounted(rewards: np.ndarray, gamma: float) -> float:
    return float(rewards @ gamma ** np.arange(len(rewards)))


def episode_return(episode: Episode, gamma: float, period: int, clocks: np.ndarray) -> Return:
    paid = discounted(episode.rewards, gamma)
    if episode.terminated:
        return Return(paid, paid, paid, settled=False)
    later = gamma ** len(episode) / (1 - gamma)
    if episode.resting is not None:
        total = paid + later * float(episode.resting.sum())
        return Return(total, total, total, settled=True)
    # The step of the time-out is left out of what is repeated, since it may pay for the ending.
    steps = episode.rewards[:-1] if len(episode) > 1 else episode.rewards
    tail = steps[-period:]
    if len(steps) > 2 * period and _repeats(episode, gamma, period, clocks):
        total = paid + gamma ** len(episode) * discounted(np.roll(tail, -1), gamma) / (1 - gamma**period)
        return Return(total, total, total, settled=True)
    likely = tail.min() if period == REST else tail.mean()
    return Return(paid + later * min(0, steps.min()), paid + later * likely, paid + later * tail.max(), settled=False)


def _repeats(episode: Episode, gamma: float, period: int, clocks: np.ndarray) -> bool:
    seen = comparable(episode.observations[:-1, ~clocks])
    changes = seen[-period:] - seen[-2 * period : -period]
    creep = np.abs(changes).max(0)
    # Noise scatters the changes about zero, and motion does not, unless the actions themselves jitter.
    if np.array_equal(episode.actions[-period:], episode.actions[-2 * period : -period]):
        creep = np.abs(changes.mean(0)) - 3 * changes.std(0) / np.sqrt(period)
    return bool((creep / period / (1 - gamma) <= CREEP * np.ptp(seen, axis=0) + 1e-9).all())


def clock_channels(episodes: list[Episode]) -> np.ndarray:
    """Mark the channels that move alike in every episode, whatever is done. They count time, and never rest."""
    long = [episode.inside for episode in episodes if len(episode.inside) > 1]
    if not long:
        return np.zeros(episodes[0].observations.shape[1], bool)
    seen = np.stack([inside[: min(map(len, long))] for inside in long])
    return (np.ptp(seen, axis=0).max(0) < 1e-6) & (np.diff(seen[0], axis=0) != 0).all(0)
