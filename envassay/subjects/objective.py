"""Scores an episode by its objective."""

from typing import NamedTuple

import numpy as np

from envassay.manifests.inputs.objective import GOAL_MET, Objective

ROUNDING = 1e-9


class Ending(NamedTuple):
    terminated: bool
    truncated: bool
    full_length: int
    """The steps of an episode that runs until its time limit."""


class Scored(NamedTuple):
    score: float
    """It is NaN for an episode that was cut short before its score was known."""
    success: np.ndarray
    """At the reset and after each step: 1, 0, or NaN where it is not known."""


def score_episode(objective: Objective, step_scores: np.ndarray, flags: np.ndarray, ending: Ending) -> Scored:
    """Score an episode from the term's value after each step, and from the environment's own success flags."""
    if objective.kind == "tracking":
        return _tracked(objective.pass_mark, step_scores, flags, ending)
    success = flags if objective.kind == "reported" else _held(step_scores, objective.hold_steps)
    return Scored(float((success == 1).any()), success)


def _held(step_scores: np.ndarray, hold_steps: int) -> np.ndarray:
    success = np.full(len(step_scores) + 1, np.nan)
    held = 0
    for step, score in enumerate(step_scores, 1):
        held = held + 1 if score > GOAL_MET else 0
        success[step] = held >= hold_steps
    return success


def _tracked(pass_mark: float, step_scores: np.ndarray, flags: np.ndarray, ending: Ending) -> Scored:
    steps = len(step_scores)
    success = np.full(steps + 1, np.nan)
    if not (ending.terminated or ending.truncated or steps >= ending.full_length):
        return Scored(np.nan, success)
    total = float(np.nansum(step_scores))
    missing = max(0, ending.full_length - steps)
    # An episode that the environment ends as a success has not failed, so its last score goes on.
    if flags[-1] == 1:
        total += missing * float(np.nan_to_num(step_scores[-1]))
    score = total / (steps + missing)
    success[-1] = score >= pass_mark - ROUNDING
    return Scored(score, success)
