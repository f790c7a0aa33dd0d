"""Plays an episode again after what it achieved, to find state that only a success leaves behind."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from envassay.probes.measures import peak
from envassay.subjects.episode import Episode, actions_of, comparable
from envassay.subjects.subject import NotOffered, Subject

SAME_STATE = 1e-6
"""A GPU's twins drift apart, and from then on a sound reward may differ between them."""
RESET_EVERY = 5
WHOLE_REWARD = "reward"


class ReplayGaps(NamedTuple):
    rewards: dict[str, float]
    """By term, its largest gap as a share of its largest pay or of 1. It is empty if no two episodes agreed."""
    start: float
    """Between the first observations."""


class Twin(NamedTuple):
    first: Episode
    again: Episode


def replay_gaps(subject: Subject, explored: list[Episode], fresh: int) -> ReplayGaps:
    """Compare first plays with their replays. `fresh` is an instance in which no episode has yet got anywhere."""
    twins = []
    if subject.reference:
        first = subject.play_reference(subject.effort.seed, instance=fresh)
        twins += _replayed(subject, first, fresh, beside_resets=True)
    for batch in _worth_replaying(subject, explored):
        twins += _replayed(subject, batch, 0, beside_resets=not subject.reference)
    starts = [comparable(twin.first.observations[0]) - comparable(twin.again.observations[0]) for twin in twins]
    return ReplayGaps(_reward_gaps(subject, twins), peak(np.array(starts)))


def _worth_replaying(subject: Subject, explored: list[Episode]) -> Iterator[Sequence[Episode]]:
    """Yield the seeded play that earned most, and the first that succeeded, which a bonus paid once would be in."""
    worlds = subject.about.worlds
    batches = [explored[start : start + worlds] for start in range(0, len(explored), worlds)]
    seeded = [batch for batch in batches if batch[0].seed is not None]
    richest = max(seeded, key=lambda batch: max(np.nansum(episode.rewards) for episode in batch))
    solved = next((batch for batch in seeded if any(episode.succeeded for episode in batch)), richest)
    yield solved
    if richest is not solved:
        yield richest


def _replayed(subject: Subject, batch: Sequence[Episode], instance: int, beside_resets: bool) -> list[Twin]:
    actions = actions_of(batch)
    seed = batch[0].seed
    if beside_resets and len(batch) > 1 and subject.about.transparent:
        interrupt = (list(range(RESET_EVERY, len(actions), RESET_EVERY)), "world")
        try:
            again = subject.play(actions, seed, instance, interrupt=interrupt)
            return list(map(Twin, batch[:-1], again[:-1]))
        except NotOffered:
            pass
    return list(map(Twin, batch, subject.play(actions, seed, instance)))


def _reward_gaps(subject: Subject, twins: list[Twin]) -> dict[str, float]:
    expected = []
    got = []
    for first, again in twins:
        steps = _steps_alike(first, again)
        expected.append(_paid(first)[:steps])
        got.append(_paid(again)[:steps])
    paid = np.concatenate(expected)
    if not len(paid):
        return {}
    shares = np.abs(np.concatenate(got) - paid).max(0) / np.maximum(np.abs(paid).max(0), 1)
    *by_term, whole = shares.tolist()
    gaps = dict(zip(subject.about.reward_terms, by_term, strict=True))
    # The whole reward counts only where no named term accounts for its gap.
    if not gaps or max(gaps.values()) <= subject.tolerance < whole:
        gaps[WHOLE_REWARD] = whole
    return gaps


def _paid(episode: Episode) -> np.ndarray:
    """Give each term and then the whole reward, by step. What is not finite is left to sim-health."""
    return np.nan_to_num(np.column_stack([episode.terms, episode.rewards]), posinf=0, neginf=0)


def _steps_alike(first: Episode, again: Episode) -> int:
    """Count the steps from the start that led to the same observation in both."""
    frames = min(len(first), len(again)) + 1
    apart = np.abs(comparable(first.observations[:frames]) - comparable(again.observations[:frames])).max(1)
    alike = np.cumprod(apart <= SAME_STATE)
    return max(0, int(alike.sum()) - 1)
