"""Improves the reference on the reward, within the objective, since a clumsy one would blame a sound reward."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from envassay.manifests.evidence.rewards import Comparison
from envassay.probes.attack.arena import ActionPlan, Arena, Attempt
from envassay.probes.attack.cross_entropy import Persistence
from envassay.probes.attack.plan_values import Aim
from envassay.probes.attack.returns import REST, episode_return
from envassay.probes.attack.search import search_for

SLOWEST = 1.5
"""Times the reference's steps to its success. A success that dawdles longer earns more for the exploit's own reason."""
SPREAD = 0.3
PROMISING = 0.1
"""The share of the exploit's margin that the first rounds have to win back."""


def may_be_clumsiness(exploit: Comparison) -> bool:
    """Say whether a better reference could close the gap. None more than doubles the return."""
    return exploit.is_exploit and exploit.margin < exploit.absolute_return


def finishing_aims(arrival: int, horizon: int, target: float) -> list[Aim]:
    """Plan the whole way, the second half and the finish alone."""
    return [Aim(target=target, lead_in=lead_in) for lead_in in (0, arrival // 2, max(0, arrival - horizon))]


def improve_reference(arena: Arena, world: int, margin: float, samples: int, rounds: int) -> Arena | None:
    """Look for a success from one world's start that earns `margin` more than the reference.

    The candidates are the arena's successful trials, and a search around the best of them. The result is an arena of
    that start alone, whose reference is the best success found, or None if there was none better.
    """
    here = copy(arena)
    here.solved = arena.solved & arena.twins(world)
    reference_return = episode_return(arena.oracle[world], arena.gamma, REST, arena.clocks).high

    def gain(trial: Attempt) -> float | None:
        episode = trial.episode
        in_time = episode.arrival <= SLOWEST * arena.arrival[world]
        meets = episode.keeps_success and not episode.score < arena.subject.objective.least_success
        return trial.earned.likely - reference_return if meets and in_time and here.solved[episode.world] else None

    def shortfall(trial: Attempt) -> float | None:
        gained = gain(trial)
        return None if gained is None else gained - margin

    def best_of(trials: Sequence[Attempt]) -> Attempt | None:
        return max((trial for trial in trials if (gain(trial) or 0) > 0), key=lambda t: gain(t) or 0, default=None)

    best = best_of(arena.trials)
    if best is None or (gain(best) or 0) < margin:
        bases = [here.script("the oracle", "", here.steps), *([_replay(here, best)] if best else [])]
        persistence = Persistence(rounds, SPREAD, hopeless=-(1 - PROMISING) * margin)
        found = search_for(shortfall, here, bases, [samples // len(bases)] * len(bases), persistence)
        best = best_of([trial for trial in (best, found.replayed) if trial])
    return _against(here, best) if best else None


def _replay(arena: Arena, trial: Attempt) -> ActionPlan:
    """Make a plan in which every world takes a trial's actions."""
    episode = trial.episode
    actions = arena.subject.idle(arena.steps if episode.ended else len(episode))
    actions[: len(episode)] = episode.actions[: len(actions), None]
    return arena.planned(actions, "a better reference")


def _against(arena: Arena, reference: Attempt) -> Arena | None:
    actions = _replay(arena, reference).actions
    improved = Arena(arena.subject, arena.seed, arena.clocks, actions, arena.plain_misses_only)
    improved.solved &= arena.solved
    if not np.array_equal(improved.solved, arena.solved):  # it did not replay
        return None
    own = [trial for trial in arena.trials if arena.solved[trial.episode.world]]
    improved.trials = [improved.attempt(trial.script, trial.episode) for trial in own]
    return improved
