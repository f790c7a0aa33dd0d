"""Improves the reference on the reward, within the objective, since a clumsy one would blame a sound reward."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from envassay.manifests.evidence.rewards import Comparison
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.probes.attack.arena import ActionPlan, Arena, Attempt
from envassay.probes.attack.cheats import play_stalls
from envassay.probes.attack.comparison import split, worst_exploit
from envassay.probes.attack.cross_entropy import Persistence
from envassay.probes.attack.plan_values import Aim
from envassay.probes.attack.returns import REST, episode_return
from envassay.probes.attack.search import Found, search_for
from envassay.probes.evaluation import overlap

SLOWEST = 1.5
"""Times the reference's steps to its success. A success that dawdles longer earns more for the exploit's own reason."""
SPREAD = 0.3
PROMISING = 0.1
"""The share of the exploit's margin that the first rounds have to win back."""
MOST_STARTS = 4
Start = TypeVar("Start", bound=Hashable)


class Means(NamedTuple):
    """What a subject can afford for one start."""

    samples: int
    rounds: int
    search_again: Callable[[Arena], Found]
    """It searches for an exploit against the better reference."""


class Improved(NamedTuple):
    arena: Arena
    """Its reference is the best success found."""
    gain: dict[str, float]
    """By term, how much more that earns."""
    searched: Found | None
    """It is None if an exploit stood without another search."""


def settle_starts(
    exploits: Mapping[Start, Comparison], improve: Callable[[Start, Comparison], Comparison | None]
) -> list[Start]:
    """Improve the reference at each start where an exploit beats it, the worst first, until one plainly stands.

    `improve` gives the exploit that is left at a start. A gain at one start says nothing about another, so each has
    its own turn. The result lists the starts that still needed one when the turns ran out.
    """
    is_too_close = False
    turns = 0
    unsettled = []
    for start, exploit in sorted(exploits.items(), key=lambda pair: -pair[1].margin):
        if is_too_close and exploit.is_close_call:
            continue
        # No improvement more than doubles the return.
        if not exploit.margin < exploit.absolute_return:
            return []
        if turns == MOST_STARTS:
            unsettled.append(start)
            continue
        turns += 1
        if left := improve(start, exploit):
            if not left.is_close_call:
                return []
            is_too_close = True
    return unsettled


def finishing_aims(arrival: int, horizon: int, target: float) -> list[Aim]:
    """Plan the whole way, the second half and the finish alone."""
    return [Aim(target=target, lead_in=lead_in) for lead_in in (0, arrival // 2, max(0, arrival - horizon))]


def improve_and_attack(arena: Arena, planned: Sequence[Attempt], margin: float, means: Means) -> Improved | None:
    """Look for a success that earns `margin` more than the reference, and then give the cheats the same chance.

    Every solved world of the arena starts alike. `planned` are the planner's tries at the objective. The result is None
    if no success earned more than the reference.
    """
    best = _best_success(arena, [*arena.trials, *planned], margin, means)
    better = _against(arena, best) if best else None
    if better is None:
        return None
    before = _reference_returns(arena)
    after = _reference_returns(better)
    # A reward's terms may add up in one episode and not in the other.
    gain = {term: after.get(term, 0) - before.get(term, 0) for term in before | after}
    searched = None
    if sum(gain.values()) > margin and not worst_exploit(better):
        play_stalls(better)
        if not worst_exploit(better):
            searched = means.search_again(better)
    return Improved(better, gain, searched)


def _reference_returns(arena: Arena) -> dict[str, float]:
    episode = arena.oracle[int(arena.solved.argmax())]
    return split(arena.subject, episode, episode_return(episode, arena.gamma, REST, arena.clocks).high)


def _best_success(arena: Arena, known: Sequence[Attempt], margin: float, means: Means) -> Attempt | None:
    """Take the best of the known successes, and search around it unless it gains enough."""
    reference = arena.oracle[int(arena.solved.argmax())]
    reference_return = sum(_reference_returns(arena).values())
    # A success that pushes one body through another would not count in an evaluation.
    deepest = max(Thresholds().max_penetration, overlap(reference))

    def gain(trial: Attempt) -> float | None:
        episode = trial.episode
        in_time = episode.arrival <= SLOWEST * reference.arrival
        meets = episode.keeps_success and not episode.score < arena.subject.objective.least_success
        if not (meets and in_time and arena.solved[episode.world] and overlap(episode) <= deepest):
            return None
        return trial.earned.likely - reference_return

    def shortfall(trial: Attempt) -> float | None:
        gained = gain(trial)
        return None if gained is None else gained - margin

    def best_of(trials: Sequence[Attempt]) -> Attempt | None:
        return max((trial for trial in trials if (gain(trial) or 0) > 0), key=lambda t: gain(t) or 0, default=None)

    best = best_of(known)
    if best and (gain(best) or 0) >= margin:
        return best
    bases = [arena.script("the oracle", "", arena.steps)]
    if best:
        bases.append(_replay(arena, best))
    persistence = Persistence(means.rounds, SPREAD, hopeless=-(1 - PROMISING) * margin)
    found = search_for(shortfall, arena, bases, [means.samples // len(bases)] * len(bases), persistence)
    return best_of([trial for trial in (best, found.replayed) if trial])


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
    improved.trials = [improved.attempt(trial.script, trial.episode) for trial in arena.trials]
    return improved
