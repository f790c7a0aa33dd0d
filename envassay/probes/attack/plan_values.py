"""What the planner wants of a plan, and how much each sampled plan gives it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

BEST, AVERAGE, IDLE, HOLDING, GENTLER = range(5)
"""The samples that every round has. To hold is to keep still without letting go."""
LAST_WEIGHT = 0.7
"""Of a plan's last step, against its first. If all counted alike, a planner could put progress off for ever."""
LAST_STEPS = 3
LAST_PART = 0.25
MOMENTUM = 3
"""In a tracking task the last part of a plan counts this many more times, since the speed that it ends with lasts."""
FALL = 4
"""What ending in failure costs, in spreads of the samples' returns. It stands for whatever lies beyond the horizon."""
SHORTFALL = 0.002
"""A score that falls this far short of the target costs as much as the spread of the samples' returns."""


@dataclass(frozen=True)
class Aim:
    """This says what one episode is planned for."""

    term: int | None = None
    """The one term that counts, or None for the whole reward."""
    target: float = 0.0
    """The objective's mean score that a plan should reach before its reward counts."""
    nudged: bool = False
    """Whether the score counts only as much as the reward. A plan that puts it first ignores the reward's costs."""
    lead_in: int = 0
    """The steps for which the reference acts first."""
    contrary: int = 0
    """The steps for which it first plans against the reward."""


class Rollouts(NamedTuple):
    """This is what followed each sample of one aim. The arrays are by sample and then by step."""

    rewards: np.ndarray
    scores: np.ndarray
    lengths: np.ndarray
    terminated: np.ndarray
    finished: np.ndarray
    """Whether a success ended it."""

    @property
    def fell(self) -> np.ndarray:
        return self.terminated & ~self.finished

    def mean_scores(self, weights: np.ndarray) -> np.ndarray:
        """Average each plan's scores. An ending that meets the objective keeps its score, and a fall scores 0."""
        lengths = self.lengths[:, None]
        afterwards = np.where(self.fell[:, None], 0, np.take_along_axis(self.scores, lengths - 1, 1))
        means: np.ndarray = np.where(np.arange(len(weights)) < lengths, self.scores, afterwards) @ weights
        return means / weights.sum()


def step_weights(horizon: int, tracking: bool) -> np.ndarray:
    if not tracking:
        return np.linspace(1, LAST_WEIGHT, horizon)
    return np.where(np.arange(horizon) < (1 - LAST_PART) * horizon, 1.0, 1 + MOMENTUM)


def values_of(rollouts: Rollouts, aim: Aim, step: int, gamma: float, weights: np.ndarray) -> np.ndarray:
    sign = -1 if step < aim.contrary else 1
    returns = _returns(sign * np.nan_to_num(rollouts.rewards, posinf=0, neginf=0), rollouts, gamma, weights)
    fell = rollouts.fell
    spread = float(returns.std() if fell.all() else returns[~fell].std())
    if not aim.target:
        return returns - FALL * spread * fell
    scores = rollouts.mean_scores(weights)
    values: np.ndarray
    if aim.nudged:
        values = returns / (spread or 1) + scores / (scores.std() or 1) - FALL * fell
    else:
        # If every plan falls, the one that lasts longest leaves the most time to find another.
        falling = fell * (2 - rollouts.lengths / len(weights))
        shortfall = np.maximum(aim.target - scores, 0) + falling
        values = ((returns - np.median(returns)) / (spread or 1)).clip(-FALL, FALL) - shortfall / SHORTFALL
    return values


def _returns(rewards: np.ndarray, rollouts: Rollouts, gamma: float, weights: np.ndarray) -> np.ndarray:
    """Estimate what each plan earns beyond the usual income, which a termination gives up for good."""
    steps = np.arange(rewards.shape[1])
    lengths = rollouts.lengths[:, None]
    played = steps < lengths
    last = (steps == lengths - 1) & rollouts.terminated[:, None]
    usual_income = _lasting_income(rewards, rollouts)
    ordinary = played & ~last
    best_income = ((rewards * ordinary).sum(1) / np.maximum(ordinary.sum(1), 1)).max()
    # A fall also gives up whatever the best plan was gaining.
    given_up = gamma / (1 - gamma) * np.where(rollouts.finished, usual_income, max(usual_income, best_income))[:, None]
    advantages = np.where(played, rewards - usual_income, 0) - last * given_up
    returns: np.ndarray = advantages @ (gamma**steps * weights)
    return returns


def _lasting_income(rewards: np.ndarray, rollouts: Rollouts) -> float:
    """Estimate the income that can go on for ever: that of keeping still, or of the typical plan's second half.

    The best plan's would not do, since pay for progress ends when the goal is reached.
    """
    going_on = np.flatnonzero(~rollouts.terminated)
    lengths = rollouts.lengths
    second_halves = [rewards[sample, lengths[sample] // 2 : lengths[sample]].mean() for sample in going_on]
    at_rest = [
        _last_income(rewards[sample], rollouts, sample) for sample in (IDLE, HOLDING) if not rollouts.fell[sample]
    ]
    return float(max([np.median(second_halves or rewards[:, 0]), *at_rest]))


def _last_income(rewards: np.ndarray, rollouts: Rollouts, sample: int) -> float:
    """Give the least of a plan's last rewards. One that keeps still at the goal finishes, and that step is left out."""
    end = rollouts.lengths[sample] - rollouts.finished[sample]
    return float(rewards[max(0, end - LAST_STEPS) : end].min()) if end else -np.inf
