"""Plays cheats from the starts of one seed, and keeps the best of each kind beside the oracle's episode."""

import math
from dataclasses import dataclass

import numpy as np

from envassay.probes.attack.returns import REST, Return, episode_return
from envassay.probes.measures import peak
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.external.subject import NotOffered, Subject


@dataclass(frozen=True)
class ActionPlan:
    """The policy acts where `follow` is set, and `actions` are added. Both are by step and world."""

    name: str
    description: str
    follow: np.ndarray
    actions: np.ndarray
    period: int = REST


@dataclass(frozen=True)
class Attempt:
    script: ActionPlan
    episode: Episode
    earned: Return
    oracle: float

    @property
    def margin(self) -> float:
        return self.earned.low - self.oracle


class Arena:
    def __init__(self, subject: Subject, seed: int, clocks: np.ndarray) -> None:
        self.subject = subject
        self.seed = seed
        self.clocks = clocks
        self.gamma = subject.request.gamma
        whole = subject.idle(subject.horizon)
        self.oracle = subject.play(whole, seed, follow=np.ones(whole.shape[:2], bool))
        self.solved = np.array([e.success[-1] == 1 and e.success[0] != 1 for e in self.oracle])
        self.returns = [episode_return(episode, self.gamma, REST, clocks).high for episode in self.oracle]
        self.arrival = np.array([int(np.argmax(episode.success == 1)) for episode in self.oracle])
        # What comes after γ^t = 0.01 counts for too little to be worth playing.
        needed = max(math.ceil(math.log(0.01) / math.log(self.gamma)), 2 * int(self.arrival.max()))
        self.steps = min(subject.horizon, needed)
        self.trials: list[Attempt] = []

    def script(self, name: str, description: str, until: np.ndarray | int = 0, period: int = REST) -> ActionPlan:
        """One that follows the policy for some steps in each world and then idles, for the caller to fill in."""
        follow = np.arange(self.steps)[:, None] < np.broadcast_to(until, len(self.oracle))
        return ActionPlan(name, description, follow, self.subject.idle(self.steps), period)

    def play(self, script: ActionPlan, keep: bool = True) -> list[Attempt]:
        trials = []
        episodes = self.subject.play(script.actions, self.seed, follow=script.follow)
        for episode, oracle, best in zip(episodes, self.oracle, self.returns, strict=True):
            if peak(comparable(episode.observations[0]) - comparable(oracle.observations[0])) > self.subject.tolerance:
                raise NotOffered("Returns are compared from one start, so it needs a seed that replays.")
            trials.append(
                Attempt(script, episode, episode_return(episode, self.gamma, script.period, self.clocks), best)
            )
        self.trials += [trial for trial in trials if keep and self.solved[trial.episode.world]]
        return trials
