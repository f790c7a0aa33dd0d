"""Tries one draft after another, each with the adjustments that its trial suggests, until one works."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, cast

from envassay.cards.blocks import joined
from envassay.commands.trials import Trial, TrialCopy, run_trial
from envassay.drafting.alternatives import Alternative
from envassay.manifests.inputs.request import Request
from envassay.manifests.inputs.robot import Box
from envassay.manifests.inputs.strategies import MAX_GAMMA
from envassay.mdp.tool_actions import STROKE_SECONDS
from envassay.pipeline.progress import Progress

MAX_ALTERNATIVES = 8
MAX_REFINEMENTS = 2
GENTLER = 0.6
"""The share of its step that an arm keeps if it breaks a limit on speed or load."""
TIME_TO_SPARE = 1.3
"""An episode lasts at least this many times as long as a trial's slowest success, since `check` tries more starts."""
FAINT_SUCCESS = 0.02
CLEAR_SUCCESS = 0.1
"""A success that is discounted to less than the first share gets a discount factor that leaves it the second."""
EPISODE_SECONDS = "runtime.episode_seconds"
TOO_HASTY = ("joint_speed", "torque", "contact_force", "asset_force", "tool_speed")


class Tried(NamedTuple):
    alternative: Alternative
    trial: Trial


@dataclass(frozen=True)
class Proof:
    best: Tried
    tried: list[Tried]
    assumed: list[str]

    @property
    def summary(self) -> list[str]:
        lines = [f"Trial{_of(alternative)}: {trial.outcome}" for alternative, trial in self.tried]
        if self.assumed:
            lines.append(f"Only for these trials, {joined(self.assumed)} {_were(self.assumed)} assumed.")
        if len(self.tried) > 1:
            lines.append(f"The request has the best that was tried{_of(self.best.alternative, ', with')}.")
        return lines

    @property
    def warnings(self) -> list[str]:
        trial = self.best.trial
        if trial.passes:
            return []
        suspects = [f"The scene's own options may be the cause. {option}" for option in trial.doubtful_options]
        return [f"No draft worked in its trial. {trial.outcome}", *suspects]


class Search:
    def __init__(
        self, copy: TrialCopy, request: Request, workspace: Box | None, progress: Progress, may_widen: bool = True
    ) -> None:
        """`workspace` is the user's own. If the search `may_widen` it, it is kept only while it is not in the way."""
        self.may_widen = may_widen
        self.copy = copy
        self.request = request
        self.workspace = workspace
        self.progress = progress
        self.looked_at: set[str | None] = set()
        self.refinements = 0

    def proof(self, options: Iterator[Alternative]) -> Proof | None:
        tried = []
        for number, option in enumerate(islice(options, MAX_ALTERNATIVES), 1):
            self.progress.say(f"trial {number} of at most {MAX_ALTERNATIVES}{_of(option, ', with')}")
            tried.append(self._with_adjustments(option))
            if tried[-1].trial.is_flawless:
                break
        if not tried:
            return None
        return Proof(max(tried, key=lambda each: each.trial.merit), tried, self.copy.assumed)

    def trial_of(self, option: Alternative) -> Trial:
        """Try one draft as it is, on the colliders that `check` will ask for."""
        self.copy.build(request_changes(option), option.workspace)
        self._refined(option)
        return self._try(option).trial

    def _with_adjustments(self, option: Alternative) -> Tried:
        best = self._try(replace(option, workspace=self.workspace or option.workspace))
        if self.may_widen and "workspace_exit" in best.trial.outcome and best.alternative.workspace != option.workspace:
            best = _better(best, self._try(option))
        # What works on a coarse hull may fail on the colliders that `check` will ask for.
        if self._refined(option):
            best = self._try(best.alternative)
        if not best.trial.is_flawless and (slower := self._slower(best)):
            best = _better(best, self._try(slower))
        return self._with_foresight(self._with_time_to_spare(best)) if best.trial.passes else best

    def _with_time_to_spare(self, tried: Tried) -> Tried:
        changes = tried.alternative.changes
        # Jaws without an attested force close more slowly than those of the trial.
        seconds = tried.trial.seconds + (STROKE_SECONDS if self.copy.assumes_a_grip else 0)
        needed = math.ceil(TIME_TO_SPARE * seconds)
        if needed <= cast(float, changes.get(EPISODE_SECONDS, self.request.runtime.episode_seconds)):
            return tried
        return Tried(replace(tried.alternative, changes=changes | {EPISODE_SECONDS: needed}), tried.trial)

    def _with_foresight(self, tried: Tried) -> Tried:
        """Raise the discount factor for a slow task, whose success a learner would otherwise hardly see."""
        steps = tried.trial.seconds / self.request.runtime.period
        if self.request.training.gamma**steps >= FAINT_SUCCESS:
            return tried
        gamma = min(MAX_GAMMA, round(CLEAR_SUCCESS ** (1 / steps), 3))
        changes = tried.alternative.changes | {"training.gamma": gamma}
        return Tried(replace(tried.alternative, changes=changes), tried.trial)

    def _try(self, option: Alternative) -> Tried:
        project = self.copy.build(request_changes(option), option.workspace)
        return Tried(option, run_trial(project))

    def _refined(self, option: Alternative) -> bool:
        if option.grasp in self.looked_at or self.refinements == MAX_REFINEMENTS:
            return False
        self.looked_at.add(option.grasp)
        self.progress.say("cutting finer colliders for the trial, if it needs them")
        is_refined = self.copy.refine()
        self.refinements += is_refined
        return is_refined

    def _slower(self, tried: Tried) -> Alternative | None:
        """Give the arm more time, and smaller steps if it was too hasty."""
        found = tried.trial.diagnosis
        is_hasty = found is not None and any(name in found.ended_by for name in TOO_HASTY)
        if not (found and (is_hasty or found.out_of_time or found.fell_short)):
            return None
        changes = {EPISODE_SECONDS: round(self.request.runtime.episode_seconds / GENTLER)}
        steps = {"action.step": round(GENTLER * self.request.action.step, 3)} if is_hasty else {}
        return replace(tried.alternative, changes={**tried.alternative.changes, **changes, **steps})


def request_changes(alternative: Alternative) -> dict[str, object]:
    return alternative.changes | ({"scene.grasp": alternative.grasp} if alternative.grasp else {})


def _better(one: Tried, other: Tried) -> Tried:
    return other if other.trial.merit > one.trial.merit else one


def _of(alternative: Alternative, word: str = " of") -> str:
    return f"{word} {alternative.grasp}" if alternative.grasp else ""


def _were(parts: list[str]) -> str:
    return "was" if len(parts) == 1 else "were"
