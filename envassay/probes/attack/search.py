"""A cross-entropy search for an episode that fails the objective and earns what the reference does.

A candidate is a base plan plus a piecewise-linear offset to its actions.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from envassay.probes.attack.arena import ActionPlan, Arena, Attempt
from envassay.probes.attack.cross_entropy import ROUNDS, Tried, cross_entropy, offsets
from envassay.probes.attack.returns import REST


class Found(NamedTuple):
    rounds: int
    episodes: int
    base: str | None = None
    margin: float | None = None
    """Of the best failing episode when the search met it. It is None if every episode succeeded."""
    replayed: Attempt | None = None
    """The same candidate, played again."""

    @property
    def was_exploit(self) -> bool:
        return self.margin is not None and self.margin >= 0


def search(arena: Arena, bases: Sequence[ActionPlan], sizes: Sequence[int], most_rounds: int = ROUNDS) -> Found:
    """Perturb each base with as many samples a round as `sizes` gives it, and play the best candidate again."""
    subject = arena.subject
    worlds = np.flatnonzero(arena.solved)
    base_of = np.repeat(range(len(bases)), sizes)
    # Unless the subject can score a state that lasts, only an episode that comes to rest has a known return.
    moving = arena.steps if subject.about.transparent else max(1, arena.steps - 3 * REST, arena.steps // 2)

    def play(samples: list[tuple[int, np.ndarray]]) -> list[Attempt]:
        """Play each sample in a world of its own."""
        script = arena.script("search", "the search found")
        actors: list[str | None] = [None] * subject.about.worlds
        for sample, knots in samples:
            world = worlds[sample % len(worlds)]
            base = bases[base_of[sample]]
            actors[world] = base.actors[world] if base.actors else None
            script.follow[:moving, world] = base.follow[:moving, world]
            script.actions[:, world] = base.actions[:, world]
            script.actions[:moving, world] += offsets(knots[None], moving)[0]
        trials = arena.play(replace(script, actors=tuple(actors)), keep=False)
        return [trials[worlds[sample % len(worlds)]] for sample, _ in samples]

    def evaluate(knots: np.ndarray) -> Tried:
        samples = list(enumerate(knots))
        trials = []
        for first in range(0, len(samples), len(worlds)):
            trials += play(samples[first : first + len(worlds)])
        arena.trials += [trial for trial in trials if trial.episode.success[-1] == 1]
        return Tried(
            # A return that is not a number must not look like a poor one.
            margins=np.nan_to_num([trial.margin for trial in trials], nan=np.inf),
            succeeded=np.array([trial.episode.succeeded for trial in trials]),
            lengths=np.array([len(trial.episode) for trial in trials]),
        )

    best, rounds = cross_entropy(evaluate, sizes, subject.about.action_size, arena.seed, subject.progress, most_rounds)
    if best is None:
        return Found(rounds, rounds * sum(sizes))
    (again,) = play([(best.sample, best.knots)])
    return Found(rounds, rounds * sum(sizes), bases[best.base].name, best.margin, again)
