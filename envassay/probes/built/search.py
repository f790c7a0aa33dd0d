"""Runs the exploit search on a built environment, with every world at the start where a cheat came closest.

It perturbs the oracle, the two scripts that came closest, and doing nothing. If there is an exploit, it then improves
the reference at that start, and searches again.
"""

from envassay.manifests.evidence.rewards import Comparison, ExploitSearch, RewardPlans, RewardScores
from envassay.probes.attack.arena import Arena, Attempt
from envassay.probes.attack.cheats import play_stalls
from envassay.probes.attack.comparison import compare, split
from envassay.probes.attack.cross_entropy import SAMPLES
from envassay.probes.attack.improvement import finishing_aims, improve_reference, may_be_clumsiness
from envassay.probes.attack.planner import plan
from envassay.probes.attack.returns import REST, episode_return
from envassay.probes.attack.search import Found, search
from envassay.probes.built.planning import Bench
from envassay.probes.built.tapes import tape_of

AIMLESS = ("idle", "random", "quit-flat-out")
LATER_ROUNDS = 6


def search_exploit(bench: Bench, scores: RewardScores, plans: RewardPlans) -> ExploitSearch:
    failing = [(policy.best, policy.name) for policy in scores.policies if policy.best]
    failing.sort(key=lambda pair: -round(pair[0].margin, 4))
    bases = ["oracle", *[name for _, name in failing if name not in AIMLESS][:2], "idle"]
    sizes = SAMPLES[: len(bases)]
    closest = failing[0][0]
    start = closest.oracle_episode
    for planned in plans.episodes:
        beside = planned.beside_reference
        if beside and beside.is_exploit and beside.margin > closest.margin:
            closest = beside
            start = planned.start

    subject = bench.at([start] * sum(sizes))
    arena = Arena(subject, bench.seed)
    found = search(arena, [arena.scripted(name) for name in bases], sizes) if arena.solved.any() else Found(0, 0)
    if found.replayed and not found.replayed.episode.succeeded:
        arena.trials.append(found.replayed)
        closest = max(closest, compare(subject, found.replayed), key=lambda comparison: comparison.margin)

    gain: dict[str, float] = {}
    if arena.solved.any() and may_be_clumsiness(closest) and (better := _improved(bench, arena, closest)):
        before = _reference_returns(arena)
        gain = {term: paid - before[term] for term, paid in _reference_returns(better).items()}
        found = _search_again(better, found, closest.against(gain), bases, sizes)

    replayed = None
    tape = None
    if attempt := found.replayed:
        pair = [attempt.episode, attempt.contest.oracle]
        tape = tape_of(bench.blueprint.store, subject, pair, ["search", "oracle"])
        if not attempt.episode.succeeded:
            replayed = compare(subject, attempt).model_copy(update={"episode": 0, "oracle_episode": 1})
    return ExploitSearch(
        backend=bench.blueprint.backend,
        health=bench.health(),
        bases=bases,
        rounds=found.rounds,
        episodes=found.episodes,
        found_from=found.base,
        searched_margin=found.margin,
        replayed=replayed,
        tape=tape,
        gain=gain,
    )


def _reference_returns(arena: Arena) -> dict[str, float]:
    episode = arena.oracle[0]
    return split(arena.subject, episode, episode_return(episode, arena.gamma, REST, arena.clocks).high)


def _improved(bench: Bench, arena: Arena, exploit: Comparison) -> Arena | None:
    subject = arena.subject
    budget = bench.budget()
    before_the_hold = max(0, int(arena.arrival[0]) - bench.blueprint.constants.hold_steps)
    aims = finishing_aims(before_the_hold, budget.interval, target=1)
    if subject.about.worlds % len(aims):
        aims = aims[::2]
    attempts = arena.play(arena.planned(plan(subject, arena.seed, aims, budget).actions), keep=False)
    arena.trials += [attempt for attempt in attempts if attempt.episode.succeeded]
    return improve_reference(arena, 0, exploit.margin, subject.about.worlds, LATER_ROUNDS)


def _search_again(better: Arena, first: Found, exploit: Comparison, bases: list[str], sizes: tuple[int, ...]) -> Found:
    """Give the cheats the chance that the reference had, unless the exploit still stands."""
    found = first
    if not exploit.is_exploit:
        play_stalls(better)
        if not any(compare(better.subject, trial).is_exploit for trial in _failing(better)):
            plans = [better.script("oracle", "", better.steps), *(better.scripted(name) for name in bases[1:])]
            again = search(better, plans, sizes, LATER_ROUNDS)
            found = again._replace(rounds=first.rounds + again.rounds, episodes=first.episodes + again.episodes)
            better.trials += [again.replayed] if again.replayed else []
    closest = max(_failing(better), key=lambda trial: trial.margin, default=None)
    if closest is None:
        return found._replace(margin=None, replayed=None)
    base = found.base if closest.script.name == "search" else "oracle"
    return found._replace(base=base, margin=closest.margin, replayed=closest)


def _failing(arena: Arena) -> list[Attempt]:
    return [trial for trial in arena.trials if not trial.episode.succeeded]
