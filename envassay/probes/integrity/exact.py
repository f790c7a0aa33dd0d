"""The routes that need no estimate, for a subject that can leave ended worlds alone and say why they ended."""

from typing import NamedTuple

import numpy as np

from envassay.probes.measures import peak
from envassay.subjects.episode import Episode, actions_of, comparable
from envassay.subjects.subject import Subject


class ResetGaps(NamedTuple):
    final_observation: float
    neighbour: float


def gaps_without_resets(subject: Subject, explored: list[Episode]) -> ResetGaps:
    """Play each seeded batch again with no automatic reset. The last observation, and all before it, must repeat."""
    worlds = subject.about.worlds
    finals = []
    earlier = []
    for start in range(0, len(explored), worlds):
        batch = explored[start : start + worlds]
        if batch[0].seed is None:
            continue
        twins = subject.play(actions_of(batch), batch[0].seed, automatic_resets=False)
        for episode, twin in zip(batch, twins, strict=True):
            frames = min(len(episode), len(twin)) + 1
            apart = comparable(episode.observations[:frames]) - comparable(twin.observations[:frames])
            earlier.append(peak(apart[:-1]))
            finals.append(peak(apart[-1]))
    return ResetGaps(peak(np.array(finals)), peak(np.array(earlier)))


def gap_to_fresh_observations(episodes: list[Episode]) -> np.ndarray:
    """Give, by channel, how far the observation after an automatic reset is from one computed afresh."""
    gaps = [np.abs(comparable(e.afterwards[0]) - comparable(e.afresh)) for e in episodes if e.afresh is not None]
    return np.max([np.zeros(episodes[0].observations.shape[1]), *gaps], axis=0)
