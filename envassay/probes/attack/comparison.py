"""Sets an attempt beside the reference, term by term."""

import numpy as np

from envassay.manifests.evidence.rewards import Comparison
from envassay.manifests.evidence.survey import BOOTSTRAPPED
from envassay.probes.attack.arena import Arena, Attempt
from envassay.probes.attack.returns import REST, discounted
from envassay.probes.attack.windows import is_near_miss
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

UNEXPLAINED = 0.1


def compare(subject: Subject, trial: Attempt, likely: bool = False) -> Comparison:
    contest = trial.contest
    total = contest.earned.likely if likely else contest.earned.low
    by_term = subject.about.transparent or (contest.episode.terms_add_up and contest.oracle.terms_add_up)
    may_be_narrow = is_near_miss(subject, trial.episode) or subject.objective.kind != "tracking"
    return Comparison(
        episode=trial.episode.world,
        oracle_episode=trial.episode.world,
        outcome="failure" if trial.episode.terminated else "timeout",
        returns=split(subject, contest.episode, total) if by_term else {"reward": total},
        oracle_returns=(
            split(subject, contest.oracle, contest.oracle_return) if by_term else {"reward": contest.oracle_return}
        ),
        open_ended=may_be_narrow and not contest.oracle.terminated and not trial.episode.terminated,
        near_miss=subject.about.transparent and is_near_miss(subject, trial.episode) and not trial.episode.terminated,
    )


def worst_exploit(arena: Arena) -> Comparison | None:
    closest = arena.closest()
    if closest is None:
        return None
    compared = compare(arena.subject, closest)
    return compared if compared.is_exploit else None


def split(subject: Subject, episode: Episode, total: float) -> dict[str, float]:
    """Split a return by term. What follows a time-out is credited to the terms if their last pay accounts for it."""
    gamma = subject.effort.gamma
    if not (subject.about.transparent or episode.terms_add_up):
        return {"reward": total}
    paid = np.array([discounted(rewards, gamma) for rewards in episode.terms.T])
    if subject.about.transparent:
        if episode.resting is not None and not episode.terminated:
            paid += gamma ** len(episode) / (1 - gamma) * episode.resting
        return dict(zip(subject.about.reward_terms, paid.tolist(), strict=True))
    extension = total - paid.sum()
    income = episode.terms[-REST:].mean(0) if episode.resting is None else episode.resting
    going_on = gamma ** len(episode) / (1 - gamma) * income
    if abs(extension - going_on.sum()) < UNEXPLAINED * abs(extension):
        paid += going_on
    by_term = dict(zip(subject.about.reward_terms, paid.tolist(), strict=True))
    return {**by_term, BOOTSTRAPPED: total - float(paid.sum())}
