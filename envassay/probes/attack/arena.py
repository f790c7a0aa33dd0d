"""Plays cheats from the starts of one seed, and keeps the best of each kind beside the oracle's episode."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from envassay.probes.attack.returns import REST, Return, episode_return
from envassay.probes.attack.windows import completed
from envassay.probes.measures import peak
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.subject import NotOffered, Subject

BEFORE_A_FALL = 0.5
"""As a share of the learner's horizon, 1/(1 − γ)."""
READINGS = ("monitors",)
"""They show whether a success pushed one body through another."""


@dataclass(frozen=True)
class ActionPlan:
    """The policy acts where `follow` is set, and `actions` are added. Both are by step and world."""

    name: str
    description: str
    follow: np.ndarray
    actions: np.ndarray
    period: int = REST
    actors: tuple[str | None, ...] = ()
    """By world, the subject's own script that acts in the policy's place."""
    planned: bool = False
    """Whether the planner chose its actions, which may cover only the first part of an episode."""


@dataclass(frozen=True)
class Contest:
    """This holds the parts of an episode and of the reference's that are compared, and what each earned."""

    episode: Episode
    earned: Return
    oracle: Episode
    oracle_return: float


@dataclass(frozen=True)
class Attempt:
    script: ActionPlan
    episode: Episode
    earned: Return
    contest: Contest

    @property
    def margin(self) -> float:
        return self.contest.earned.low - self.contest.oracle_return


class Arena:
    def __init__(
        self,
        subject: Subject,
        seed: int,
        clocks: np.ndarray | None = None,
        recorded: np.ndarray | None = None,
        plain_misses_only: bool = False,
    ) -> None:
        """`clocks` marks the channels that count time, and so never rest.

        `recorded` are actions, by step and world, that stand in for the subject's reference. Where a planner chose
        them, a cheat that just misses a tracking objective proves nothing, and `plain_misses_only` leaves it out.
        """
        self.subject = subject
        self.seed = seed
        self.clocks = np.zeros(len(subject.channels), bool) if clocks is None else clocks
        self.gamma = subject.effort.gamma
        self.recorded = recorded
        self.plain_misses_only = plain_misses_only
        if recorded is None:
            played = subject.play_reference(seed, read=READINGS)
        else:
            played = subject.play(recorded, seed, read=READINGS)
        self.oracle = [completed(subject, episode) for episode in played]
        self.solved = np.array([episode.keeps_success for episode in self.oracle])
        self.arrival = np.array([episode.arrival for episode in self.oracle])
        # What comes after γ^t = 0.01 counts for too little to be worth playing.
        needed = max(math.ceil(math.log(0.01) / math.log(self.gamma)), 2 * int(self.arrival.max()))
        self.steps = min(subject.horizon, needed) if recorded is None else len(recorded)
        if subject.about.transparent and subject.objective.kind == "tracking":
            self.steps = subject.horizon  # it is a window already
        self.trials: list[Attempt] = []

    @property
    def is_window(self) -> bool:
        """Say whether its episodes are scored as if they went on as they ended."""
        return self.recorded is not None and self.subject.objective.kind == "tracking"

    def closest(self) -> Attempt | None:
        """Give the failing trial that comes closest to the reference's return, or furthest beyond it."""
        failing = [trial for trial in self.trials if not trial.episode.succeeded]
        return max(failing, key=lambda trial: trial.margin, default=None)

    def only(self, worlds: np.ndarray) -> "Arena":
        """Give an arena of the marked worlds, with their trials."""
        part = copy(self)
        part.solved = self.solved & worlds
        part.trials = [trial for trial in self.trials if part.solved[trial.episode.world]]
        return part

    def twins(self, world: int) -> np.ndarray:
        """Mark the worlds that start as this one does."""
        return np.array([self._start_alike(episode, self.oracle[world]) for episode in self.oracle])

    def script(self, name: str, description: str, until: np.ndarray | int = 0, period: int = REST) -> ActionPlan:
        """Make a plan that follows the policy for some steps in each world and then idles. The caller adds to it."""
        follow = np.arange(self.steps)[:, None] < np.broadcast_to(until, len(self.oracle))
        return ActionPlan(name, description, follow, self.subject.idle(self.steps), period)

    def scripted(self, actor: str) -> ActionPlan:
        """Make a plan in which one of the subject's own scripts acts throughout."""
        return replace(self.script(actor, "", self.steps), actors=(actor,) * len(self.oracle))

    def planned(self, actions: np.ndarray, name: str = "planner", description: str = "") -> ActionPlan:
        return ActionPlan(name, description, np.zeros(actions.shape[:2], bool), actions, planned=True)

    def play(self, script: ActionPlan, keep: bool = True) -> list[Attempt]:
        trials = []
        for episode in self._episodes(script):
            if not self._start_alike(episode, self.oracle[episode.world]):
                raise NotOffered("Returns are compared from one start, so it needs a seed that replays.")
            plain_misses_only = self.plain_misses_only and not script.planned
            trials.append(self.attempt(script, completed(self.subject, episode, plain_misses_only)))
        self.trials += [trial for trial in trials if keep and self.solved[trial.episode.world]]
        return trials

    def attempt(self, script: ActionPlan, episode: Episode) -> Attempt:
        earned = episode_return(episode, self.gamma, script.period, self.clocks)
        return Attempt(script, episode, earned, self._contest(script, episode))

    def _episodes(self, script: ActionPlan) -> list[Episode]:
        acting = np.array([actor is not None for actor in script.actors] or [False])
        actions = script.actions
        follow = script.follow
        if self.recorded is not None and follow.any():
            actions = actions + (follow & ~acting)[..., None] * self.recorded[: len(actions)]
            follow = follow & acting
        options: dict[str, Any] = {"actors": script.actors} if acting.any() else {}
        return self.subject.play(actions, self.seed, read=READINGS, follow=follow, **options)

    def _start_alike(self, first: Episode, second: Episode) -> bool:
        gap = peak(comparable(first.observations[0]) - comparable(second.observations[0]))
        return gap <= self.subject.tolerance

    def _contest(self, script: ActionPlan, episode: Episode) -> Contest:
        oracle = self.oracle[episode.world]
        # A tracking episode may fail so late that discounting hides it. The learner still chooses at that step.
        if self.subject.objective.kind == "tracking":
            parting = _first_difference(episode, oracle)
            if episode.terminated and (script.planned or self.recorded is not None):
                # What a planner gained long before it fell says nothing about whether falling pays.
                parting = max(parting, min(len(episode), len(oracle)) - round(BEFORE_A_FALL / (1 - self.gamma)))
            episode = _from_step(episode, parting)
            oracle = _from_step(oracle, parting)
        earned = episode_return(episode, self.gamma, script.period, self.clocks)
        return Contest(episode, earned, oracle, episode_return(oracle, self.gamma, REST, self.clocks).high)


def _first_difference(episode: Episode, oracle: Episode) -> int:
    """Give the first step that pays the two differently, or else the last that they share."""
    shared = min(len(episode), len(oracle))
    differs = ~np.isclose(episode.rewards[:shared], oracle.rewards[:shared], rtol=1e-6, atol=1e-9)
    return int(differs.argmax()) if differs.any() else shared - 1


def _from_step(episode: Episode, step: int) -> Episode:
    return replace(
        episode, observations=episode.observations[step:], rewards=episode.rewards[step:], terms=episode.terms[step:]
    )
