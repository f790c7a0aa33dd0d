"""Finds the starts from which cheats can be compared with a reference: the subject's policy, or else a planned one."""

import numpy as np

from envassay.probes.attack.arena import Arena
from envassay.probes.attack.plan_values import Aim
from envassay.probes.attack.single_plans import SinglePlans, planned_return
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

STARTS = 3
MOST_STARTS = 12
CONTRARY_SHARE = 0.25
"""Of the planned episode."""
ON_THE_REWARD = "the planner found"
Lucky = set[tuple[int | None, int]]
"""The seeds and worlds that succeed unaided, where there is nothing to cheat at."""
Plan = tuple[np.ndarray, list[Episode]]


def policy_arenas(subject: Subject, clocks: np.ndarray, lucky: Lucky) -> list[Arena]:
    """Try seeds until the policy has succeeded from enough starts. The list also holds those where it has not."""
    arenas: list[Arena] = []
    worlds = subject.about.worlds
    while sum(arena.solved.sum() for arena in arenas) < STARTS and len(arenas) * worlds < MOST_STARTS:
        arenas.append(_without_luck(Arena(subject, subject.effort.seed + len(arenas), clocks), lucky))
    return arenas


def planned_arenas(planner: SinglePlans, lucky: Lucky) -> list[Arena]:
    """Plan on the reward, and where that misses the objective, on the objective too.

    If neither succeeds from any start, plan against the reward first, in case it leads away from the goal.
    """
    subject = planner.subject
    worlds = subject.about.worlds
    seeds = [subject.effort.seed + number for number in range(MOST_STARTS)]
    seeds = [seed for seed in seeds if any((seed, world) not in lucky for world in range(worlds))]
    on_the_reward: dict[int, Plan] = {}
    plans: dict[int, list[Plan]] = {}
    for seed in seeds[: -(-STARTS // worlds)]:
        if not (first := planner.plan(seed, Aim())):
            break
        on_the_reward[seed] = first
        plans[seed] = [first]
        if not _succeeds(first) and not _was_an_accident(subject, first, list(on_the_reward.values())):
            plans[seed] += _plans_for_the_objective(planner, seed, first)

    if subject.objective.kind != "tracking" and not any(_succeeds(plan) for own in plans.values() for plan in own):
        for seed, own in plans.items():
            contrary = planner.plan(seed, Aim(contrary=round(CONTRARY_SHARE * planner.window)))
            if not (contrary and _succeeds(contrary)):
                break
            own.append(contrary)

    arenas = []
    for seed, own in plans.items():
        if _was_an_accident(subject, on_the_reward[seed], list(on_the_reward.values())):
            continue
        arena = Arena(subject, seed, planner.clocks, _best_actions(subject, own), plain_misses_only=True)
        _without_luck(arena, lucky).play(arena.planned(on_the_reward[seed][0], description=ON_THE_REWARD))
        arenas.append(arena)
    return arenas


def _plans_for_the_objective(planner: SinglePlans, seed: int, on_the_reward: Plan) -> list[Plan]:
    """Plan on the objective. For a tracking score, first on the reward with a nudge, and last on each bonus alone.

    A gait that ignores the costs can earn less than standing still, even under a sound reward. A score that stops at
    its target gives no reason to build up speed, and a bonus without the reward's costs may.
    """
    subject = planner.subject
    aims = [Aim(target=1)]
    if subject.objective.kind == "tracking":
        bonuses = [Aim(term=column) for column in bonus_columns(subject, on_the_reward[1])]
        aims = [Aim(target=1, nudged=True), *aims, *bonuses]
    plans = []
    for aim in aims:
        if planned := planner.plan(seed, aim):
            plans.append(planned)
        if not planned or _succeeds(planned):
            break
    return plans


def bonus_columns(subject: Subject, episodes: list[Episode]) -> list[int]:
    """List the terms of a reward of several, but for those that have only ever cost."""
    if len(subject.about.reward_terms) < 2:
        return []
    paid = np.concatenate([episode.terms for episode in episodes])
    is_cost = (paid.min(0) < 0) & (paid.max(0) <= 0)
    return np.flatnonzero(~is_cost).tolist()


def _succeeds(plan: Plan) -> bool:
    return any(episode.keeps_success for episode in plan[1])


def _was_an_accident(subject: Subject, plan: Plan, on_the_reward: list[Plan]) -> bool:
    """Say whether a plan on the reward misses a tracking objective, and earns less than others that meet it.

    Its start is then left out, since a reference that ignores the reward's costs would be beaten by standing still.
    """
    if subject.objective.kind != "tracking" or _succeeds(plan):
        return False
    successes = [episode for _, episodes in on_the_reward for episode in episodes if episode.keeps_success]
    earned = max(planned_return(subject, episode) for episode in plan[1])
    return any(planned_return(subject, episode) > earned for episode in successes)


def _best_actions(subject: Subject, plans: list[Plan]) -> np.ndarray:
    """Give each world the actions of its best-earning success."""

    def merit(episode: Episode) -> tuple[bool, float]:
        return episode.keeps_success, planned_return(subject, episode)

    columns = []
    for world in range(subject.about.worlds):
        merits = [merit(episodes[world]) for _, episodes in plans]
        actions, _ = plans[merits.index(max(merits))]
        columns.append(actions[:, world])
    return np.stack(columns, 1)


def _without_luck(arena: Arena, lucky: Lucky) -> Arena:
    arena.solved &= [(arena.seed, world) not in lucky for world in range(arena.subject.about.worlds)]
    return arena
