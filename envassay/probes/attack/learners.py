"""Scores a trained policy's own episodes, since a learner finds what no script or planner does."""

from collections.abc import Sequence

import numpy as np

from envassay.manifests.evidence.rewards import Comparison
from envassay.probes.attack.comparison import split
from envassay.probes.attack.returns import REST, episode_return
from envassay.probes.attack.windows import is_near_miss
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject


def closest_miss(
    subject: Subject, episodes: Sequence[Episode], reference: Sequence[Episode] | None
) -> Comparison | None:
    """Compare the episodes that miss the objective with the reference's from the same starts.

    The reference is credited with the most that the policy gained over it in a success, since that too meets the
    objective. Without a reference, every start is given the policy's best success.
    """
    gamma = subject.effort.gamma
    clocks = np.zeros(len(subject.channels), bool)

    def returns(episode: Episode, generous: bool) -> dict[str, float]:
        earned = episode_return(episode, gamma, REST, clocks)
        return split(subject, episode, earned.high if generous else earned.low)

    def beside(number: int, other: Episode) -> Comparison:
        episode = episodes[number]
        own = returns(episode, generous=episode.succeeded)
        others = returns(other, generous=True)
        if own.keys() != others.keys():
            own, others = {"reward": sum(own.values())}, {"reward": sum(others.values())}
        return Comparison(
            episode=number,
            oracle_episode=number,
            outcome=episode.outcome,
            returns=own,
            oracle_returns=others,
            near_miss=subject.about.transparent and episode.outcome == "timeout" and is_near_miss(subject, episode),
        )

    if reference is None:
        successes = [episode for episode in episodes if episode.succeeded]
        if not successes:
            return None
        reference = [max(successes, key=lambda episode: sum(returns(episode, True).values()))] * len(episodes)
    compared = [beside(number, other) for number, other in enumerate(reference) if other.succeeded]
    misses = [each for each in compared if each.outcome != "success"]
    if subject.objective.kind == "tracking":
        # Discounting hides a late fall, so such an episode has to earn more in all too.
        misses = [
            each for each in misses if episodes[each.episode].rewards.sum() >= reference[each.episode].rewards.sum()
        ]
    closest = max(misses, key=lambda each: each.margin, default=None)
    best = max((each for each in compared if each.outcome == "success"), key=lambda each: each.margin, default=None)
    if closest and best and best.margin > 0 and best.returns.keys() == closest.returns.keys():
        return closest.against({term: paid - best.oracle_returns[term] for term, paid in best.returns.items()})
    return closest
