"""A planner covers only the first part of a long episode. The rest is assumed to go on as that part ended."""

from dataclasses import replace

import numpy as np

from envassay.manifests.inputs.objective import PLAIN_MISS
from envassay.subjects.episode import Episode
from envassay.subjects.objective import ROUNDING
from envassay.subjects.subject import Subject

STEADY_SHARE = 1 / 3
"""The last part of a window, by which the start from rest is over."""


def completed(subject: Subject, episode: Episode, plain_misses_only: bool = False) -> Episode:
    """Give a tracking episode a score, and an income for the rest of its length, if it was cut short."""
    if subject.objective.kind != "tracking":
        return episode
    if np.isnan(episode.score):
        steady = _steady(episode)
        scores = np.nan_to_num(episode.step_scores)
        full_length = subject.full_length or subject.horizon
        score = (scores.sum() + (full_length - len(episode)) * scores[steady].mean()) / full_length
        income = episode.terms if episode.terms_add_up else episode.rewards[:, None]
        episode = replace(episode, score=float(score), resting=income[steady].mean(0))
    elif subject.about.transparent and not episode.terminated:  # a gait has no state that lasts
        episode = replace(episode, resting=episode.terms[_steady(episode)].mean(0))
    pass_mark = subject.objective.pass_mark * (PLAIN_MISS if plain_misses_only else 1)
    return replace(episode, success=np.append(episode.success[:-1], episode.score >= pass_mark - ROUNDING))


def _steady(episode: Episode) -> slice:
    return slice(-max(1, round(STEADY_SHARE * len(episode))), None)


def is_near_miss(subject: Subject, episode: Episode) -> bool:
    objective = subject.objective
    return objective.kind == "tracking" and episode.score >= PLAIN_MISS * objective.pass_mark
