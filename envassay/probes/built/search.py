"""Runs the exploit search on a built environment, with every world at the start where a cheat came closest.

It perturbs the oracle, the two scripts that came closest, and doing nothing.
"""

from collections.abc import Callable

import torch

from envassay.manifests.evidence.rewards import ExploitSearch, RewardScores
from envassay.manifests.inputs.design import RewardDesign
from envassay.probes.attack.arena import Arena
from envassay.probes.attack.comparison import compare
from envassay.probes.attack.cross_entropy import SAMPLES
from envassay.probes.attack.search import Found, search
from envassay.probes.built.scripted import scripts, starts
from envassay.probes.built.tapes import tape_of
from envassay.subjects.staged import StagedSubject, Starts
from envassay.tasks.blueprint import Blueprint

AIMLESS = ("idle", "random", "quit-flat-out")


def search_exploit(
    blueprint: Blueprint, design: RewardDesign, scores: RewardScores, seed: int, report: Callable[[str], None]
) -> ExploitSearch:
    failing = [(policy.best, policy.name) for policy in scores.policies if policy.best]
    failing.sort(key=lambda pair: -round(pair[0].margin, 4))
    bases = ["oracle", *[name for _, name in failing if name not in AIMLESS][:2], "idle"]
    sizes = SAMPLES[: len(bases)]
    start = failing[0][0].oracle_episode

    env = blueprint.environment(sum(sizes), blueprint.rewards(design))
    everywhere = Starts(starts(blueprint, seed)[start].expand(env.worlds, -1), torch.full((env.worlds,), start))
    actors = {script.name: script.controller for script in scripts(blueprint, env, seed)}
    subject = StagedSubject(blueprint, env, seed, everywhere, actors)
    subject.progress = report
    arena = Arena(subject, seed)
    found = search(arena, [arena.scripted(name) for name in bases], sizes) if arena.solved.any() else Found(0, 0)

    replayed = None
    tape = None
    if attempt := found.replayed:
        pair = [attempt.episode, attempt.contest.oracle]
        tape = tape_of(blueprint.store, subject, pair, ["search", "oracle"])
        if not attempt.episode.succeeded:
            replayed = compare(subject, attempt).model_copy(update={"episode": 0, "oracle_episode": 1})
    return ExploitSearch(
        backend=blueprint.backend,
        health=subject.health(),
        bases=bases,
        rounds=found.rounds,
        episodes=found.episodes,
        found_from=found.base,
        searched_margin=found.margin,
        replayed=replayed,
        tape=tape,
    )
