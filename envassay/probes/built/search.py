"""A cross-entropy search for an episode that fails the task and out-earns the oracle.

A candidate is a scripted policy plus a piecewise-linear offset to its actions. The search starts from the oracle, from
the two cheats that came closest, and from doing nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from envassay.manifests.evidence.rewards import ExploitSearch, RewardScores
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.inputs.design import RewardDesign
from envassay.mdp.environment import Environment
from envassay.probes.attack.cross_entropy import SAMPLES, Candidate, Tried, cross_entropy, offsets
from envassay.probes.built.episodes import Episodes, keep_tape, record
from envassay.probes.built.scoring import compare, score
from envassay.probes.built.scripted import in_groups, scripts, starts
from envassay.tasks.behaviour import Controller
from envassay.tasks.blueprint import Blueprint
from envassay.terms.state import State


@dataclass(frozen=True)
class Start:
    seed: int
    stream: int
    context: Tensor


def search_exploit(
    blueprint: Blueprint, design: RewardDesign, scores: RewardScores, seed: int, report: Callable[[str], None]
) -> ExploitSearch:
    failing = [(policy.best, policy.name) for policy in scores.policies if policy.best]
    failing.sort(key=lambda pair: -round(pair[0].margin, 4))
    bases = ["oracle", *[name for _, name in failing if name not in ("idle", "random", "quit-flat-out")][:2], "idle"]
    reference = failing[0][0]
    sizes = SAMPLES[: len(bases)]
    start = Start(seed, reference.oracle_episode, starts(blueprint, seed)[reference.oracle_episode])

    env = blueprint.environment(sum(sizes))
    terms = blueprint.rewards(design)
    controller = _scripted(blueprint, env, bases, sizes, seed)

    def play(knots: np.ndarray) -> Tried:
        episodes = _run(env, controller, knots, start)
        margins = score(episodes, terms).returns.sum(-1).nan_to_num(torch.inf) - reference.oracle_total
        return Tried(margins.cpu().numpy(), episodes.succeeded.cpu().numpy(), episodes.lengths.cpu().numpy())

    best, rounds = cross_entropy(play, sizes, env.action_size, seed, report)
    searched = ExploitSearch(
        backend=blueprint.backend,
        health=env.health(),
        bases=bases,
        rounds=rounds,
        episodes=rounds * env.worlds,
        found_from=None,
        searched_margin=None,
        replayed=None,
        tape=None,
    )
    return _confirm(blueprint, design, searched, best, start) if best else searched


def _scripted(
    blueprint: Blueprint, env: Environment, names: Sequence[str], sizes: Sequence[int], seed: int
) -> Controller:
    controllers = [{s.name: s.controller for s in scripts(blueprint, env, seed)}[name] for name in names]
    return in_groups(controllers, sizes)


def _run(env: Environment, controller: Controller, knots: np.ndarray, start: Start) -> Episodes:
    added = torch.tensor(offsets(knots, env.episode_steps), dtype=torch.float32, device=env.device)
    worlds = torch.arange(env.worlds, device=env.device)

    def perturbed(state: State) -> Tensor:
        return controller(state) + added[worlds, state.elapsed.clamp_max(env.episode_steps - 1)]

    env.reset(start.seed, torch.full((env.worlds,), start.stream), start.context.expand(env.worlds, -1))
    return record(env, perturbed, env.episode_steps)


def _confirm(
    blueprint: Blueprint,
    design: RewardDesign,
    searched: ExploitSearch,
    best: Candidate,
    start: Start,
) -> ExploitSearch:
    env = blueprint.environment(2)
    terms = blueprint.rewards(design)
    pair = _scripted(blueprint, env, [searched.bases[best.base], "oracle"], (1, 1), start.seed)
    episodes = _run(env, pair, np.stack([best.knots, np.zeros_like(best.knots)]), start)
    scores = score(episodes, terms)
    names = list(terms.terms)
    outcomes = episodes.outcomes
    comparable = outcomes[0] != "success" and outcomes[1] == "success"
    return searched.model_copy(
        update={
            "health": Health.total([searched.health, env.health()]),
            "found_from": searched.bases[best.base],
            "searched_margin": best.margin,
            "replayed": compare(names, scores.returns, 0, 1, outcomes[0]) if comparable else None,
            "tape": keep_tape(blueprint.store, episodes, scores.steps, names, ["search", "oracle"]),
        }
    )
