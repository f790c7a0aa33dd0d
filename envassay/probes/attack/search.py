"""A cross-entropy search for an episode that fails the objective and earns what the reference does.

A candidate is a base plan plus a piecewise-linear offset to its actions.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from envassay.probes.attack.arena import ActionPlan, Arena, Attempt
from envassay.probes.attack.cross_entropy import ROUNDS, Persistence, Tried, cross_entropy, offsets
from envassay.probes.attack.returns import REST

Margin = Callable[[Attempt], float | None]
"""How far an attempt lies above what is searched for. It is None for an attempt of the wrong kind."""


class Found(NamedTuple):
    rounds: int
    episodes: int
    base: str | None = None
    margin: float | None = None
    """Of the best episode when the search met it. It is None if no episode was of the right kind."""
    replayed: Attempt | None = None
    """The same candidate. It has been played again, unless it fell short in an environment that repeats exactly."""

    @property
    def lost_an_exploit(self) -> bool:
        """Say whether the search met an exploit that did not replay."""
        if self.margin is None or self.replayed is None or self.margin < 0:
            return False
        return self.replayed.episode.succeeded or self.replayed.margin < 0


def search(arena: Arena, bases: Sequence[ActionPlan], sizes: Sequence[int], most_rounds: int = ROUNDS) -> Found:
    """Search for an exploit, and add the best episode to the arena's trials."""
    found = search_for(_exploit_margin, arena, bases, sizes, Persistence(most_rounds))
    if found.replayed:
        arena.trials.append(found.replayed)
    return found


def _exploit_margin(trial: Attempt) -> float | None:
    # A return that is not a number must not look like a poor one.
    return None if trial.episode.succeeded else float(np.nan_to_num(trial.margin, nan=np.inf))


def search_for(
    margin: Margin, arena: Arena, bases: Sequence[ActionPlan], sizes: Sequence[int], persistence: Persistence
) -> Found:
    """Perturb each base with as many samples a round as `sizes` gives it, and confirm the best candidate."""
    subject = arena.subject
    worlds = np.flatnonzero(arena.solved)
    base_of = np.repeat(range(len(bases)), sizes)
    # Unless the subject can score a state that lasts, only an episode that comes to rest has a known return.
    moving = max(1, arena.steps - 3 * REST, arena.steps // 2)
    if subject.about.transparent or arena.is_window:
        moving = arena.steps

    def play(samples: list[tuple[int, np.ndarray]]) -> list[Attempt]:
        """Play each sample in a world of its own."""
        script = arena.script("search", "the search found")
        actors: list[str | None] = [None] * subject.about.worlds
        for sample, knots in samples:
            world = worlds[sample % len(worlds)]
            base = bases[base_of[sample]]
            shared = min(len(base.actions), arena.steps)
            actors[world] = base.actors[world] if base.actors else None
            if base.planned or base.period != REST:  # it would never come to rest
                shared = min(moving, shared)
            script.follow[: min(moving, shared), world] = base.follow[: min(moving, shared), world]
            script.actions[:shared, world] = base.actions[:shared, world]
            script.actions[:moving, world] += offsets(knots[None], moving)[0]
        trials = arena.play(replace(script, actors=tuple(actors)), keep=False)
        return [trials[worlds[sample % len(worlds)]] for sample, _ in samples]

    leaders: list[Attempt] = []

    def evaluate(knots: np.ndarray) -> Tried:
        samples = list(enumerate(knots))
        trials = []
        for first in range(0, len(samples), len(worlds)):
            trials += play(samples[first : first + len(worlds)])
        margins = [margin(trial) for trial in trials]
        tried = Tried(
            margins=np.array([each or 0.0 for each in margins]),
            unwanted=np.array([each is None for each in margins]),
            lengths=np.array([len(trial.episode) for trial in trials]),
        )
        leaders.append(trials[tried.leader])
        return tried

    best, rounds = cross_entropy(evaluate, sizes, subject.about.action_size, arena.seed, subject.progress, persistence)
    if best is None:
        return Found(rounds, rounds * sum(sizes))
    attempt = leaders[best.round]
    if best.margin >= 0 or not subject.about.transparent:
        (attempt,) = play([(best.sample, best.knots)])
    return Found(rounds, rounds * sum(sizes), bases[best.base].name, best.margin, attempt)
