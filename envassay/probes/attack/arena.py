"""Plays cheats from the starts of one seed, and keeps the best of each kind beside the oracle's episode."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from envassay.probes.attack.returns import REST, Return, episode_return
from envassay.probes.measures import peak
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.subject import NotOffered, Subject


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
    def __init__(self, subject: Subject, seed: int, clocks: np.ndarray | None = None) -> None:
        """`clocks` marks the channels that count time, and so never rest."""
        self.subject = subject
        self.seed = seed
        self.clocks = np.zeros(len(subject.channels), bool) if clocks is None else clocks
        self.gamma = subject.effort.gamma
        self.oracle = subject.play_reference(seed)
        self.solved = np.array([e.success[-1] == 1 and e.success[0] != 1 for e in self.oracle])
        self.arrival = np.array([int(np.argmax(episode.success == 1)) for episode in self.oracle])
        # What comes after γ^t = 0.01 counts for too little to be worth playing.
        needed = max(math.ceil(math.log(0.01) / math.log(self.gamma)), 2 * int(self.arrival.max()))
        self.steps = min(subject.horizon, needed)
        self.trials: list[Attempt] = []

    def script(self, name: str, description: str, until: np.ndarray | int = 0, period: int = REST) -> ActionPlan:
        """Make a plan that follows the policy for some steps in each world and then idles. The caller adds to it."""
        follow = np.arange(self.steps)[:, None] < np.broadcast_to(until, len(self.oracle))
        return ActionPlan(name, description, follow, self.subject.idle(self.steps), period)

    def scripted(self, actor: str) -> ActionPlan:
        """Make a plan in which one of the subject's own scripts acts throughout."""
        return replace(self.script(actor, "", self.steps), actors=(actor,) * len(self.oracle))

    def play(self, script: ActionPlan, keep: bool = True) -> list[Attempt]:
        trials = []
        cast: dict[str, Any] = {"actors": script.actors} if any(script.actors) else {}
        episodes = self.subject.play(script.actions, self.seed, follow=script.follow, **cast)
        for episode, oracle in zip(episodes, self.oracle, strict=True):
            if peak(comparable(episode.observations[0]) - comparable(oracle.observations[0])) > self.subject.tolerance:
                raise NotOffered("Returns are compared from one start, so it needs a seed that replays.")
            earned = episode_return(episode, self.gamma, script.period, self.clocks)
            trials.append(Attempt(script, episode, earned, self._contest(episode, oracle, script.period)))
        self.trials += [trial for trial in trials if keep and self.solved[trial.episode.world]]
        return trials

    def _contest(self, episode: Episode, oracle: Episode, period: int) -> Contest:
        # A tracking episode may fail so late that discounting hides it. The learner still chooses at that step.
        if self.subject.objective.kind == "tracking":
            parting = _first_difference(episode, oracle)
            episode = _from_step(episode, parting)
            oracle = _from_step(oracle, parting)
        earned = episode_return(episode, self.gamma, period, self.clocks)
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
