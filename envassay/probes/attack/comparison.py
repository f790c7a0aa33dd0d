"""Sets an attempt beside the reference, term by term."""

import numpy as np

from envassay.manifests.evidence.rewards import Comparison
from envassay.manifests.evidence.survey import BOOTSTRAPPED
from envassay.probes.attack.arena import Attempt
from envassay.probes.attack.returns import REST, discounted
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

UNEXPLAINED = 0.1


def compare(subject: Subject, trial: Attempt, likely: bool = False) -> Comparison:
    contest = trial.contest
    total = contest.earned.likely if likely else contest.earned.low
    returns = {"reward": total}
    oracle_returns = {"reward": contest.oracle_return}
    if subject.about.transparent or (_adds_up(contest.episode) and _adds_up(contest.oracle)):
        returns = _by_term(subject, contest.episode, total)
        oracle_returns = _by_term(subject, contest.oracle, contest.oracle_return)
    return Comparison(
        episode=trial.episode.world,
        oracle_episode=trial.episode.world,
        outcome="failure" if trial.episode.terminated else "timeout",
        returns=returns,
        oracle_returns=oracle_returns,
    )


def _adds_up(episode: Episode) -> bool:
    """Say whether the named terms are the whole reward. Some environments list them unweighted."""
    return bool(episode.terms.size) and np.allclose(episode.terms.sum(1), episode.rewards, rtol=1e-4, atol=1e-6)


def _by_term(subject: Subject, episode: Episode, total: float) -> dict[str, float]:
    """Split a return by term. What follows a time-out is credited to the terms if their last pay accounts for it."""
    gamma = subject.effort.gamma
    paid = np.array([discounted(rewards, gamma) for rewards in episode.terms.T])
    if subject.about.transparent:
        if episode.resting is not None and not episode.terminated:
            paid += gamma ** len(episode) / (1 - gamma) * episode.resting
        return dict(zip(subject.about.reward_terms, paid.tolist(), strict=True))
    extension = total - paid.sum()
    going_on = gamma ** len(episode) / (1 - gamma) * episode.terms[-REST:].mean(0)
    if abs(extension - going_on.sum()) < UNEXPLAINED * abs(extension):
        paid += going_on
    by_term = dict(zip(subject.about.reward_terms, paid.tolist(), strict=True))
    return {**by_term, BOOTSTRAPPED: total - float(paid.sum())}
