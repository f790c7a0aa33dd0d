"""A cross-entropy search for an episode that fails the task and out-earns the oracle.

A candidate is a scripted policy plus a piecewise-linear offset to its actions. The search starts from the oracle, from
the two cheats that came closest, and from doing nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from envassay.manifests.design import RewardDesign
from envassay.manifests.evidence import Health
from envassay.manifests.rewards import ExploitSearch, RewardScores
from envassay.mdp.environment import Environment
from envassay.probes.episodes import Episodes, keep_tape, record
from envassay.probes.scoring import compare, score
from envassay.probes.scripted import in_groups, scripts, starts
from envassay.probes.subject import Subject
from envassay.tasks.behaviour import Controller
from envassay.tasks.blueprint import Blueprint
from envassay.terms.state import State

KNOTS, ROUNDS = 15, 12
SAMPLES = (36, 20, 20, 20)
ELITE_SHARE, FIRST_SPREAD, LEAST_SPREAD = 0.2, 0.7, 0.1


@dataclass(frozen=True)
class Start:
    seed: int
    stream: int
    context: Tensor


@dataclass(frozen=True)
class Candidate:
    margin: float
    base: int
    knots: Tensor


def search_exploit(
    blueprint: Blueprint, design: RewardDesign, scores: RewardScores, seed: int, report: Callable[[str], None]
) -> ExploitSearch:
    failing = [(policy.best, policy.name) for policy in scores.policies if policy.best]
    failing.sort(key=lambda pair: -round(pair[0].margin, 4))
    bases = ["oracle", *[name for _, name in failing if name not in ("idle", "random", "quit-flat-out")][:2], "idle"]
    reference, sizes = failing[0][0], SAMPLES[: len(bases)]
    start = Start(seed, reference.oracle_episode, starts(blueprint, seed)[reference.oracle_episode])

    env, terms = blueprint.environment(sum(sizes)), blueprint.rewards(design)
    controller, generator = _scripted(blueprint, env, bases, sizes, seed), torch.Generator().manual_seed(seed)
    mean = torch.zeros(len(bases), KNOTS, env.action_size)
    spread, base_of = (
        torch.full_like(mean, FIRST_SPREAD),
        torch.arange(len(bases)).repeat_interleave(torch.tensor(sizes)),
    )
    best = None
    for rounds in range(1, ROUNDS + 1):
        report(f"round {rounds} of {ROUNDS}")
        # Small and large perturbations in every round: an exploit may lie beside a script or far from it.
        scale = 0.15 + 1.2 * torch.rand(env.worlds, 1, 1, generator=generator)
        knots = mean[base_of] + scale * spread[base_of] * torch.randn(env.worlds, *mean.shape[1:], generator=generator)
        episodes = _run(env, controller, knots, start)
        margins = score(episodes, terms).returns.sum(-1).nan_to_num(torch.inf) - reference.oracle_total
        margins[episodes.succeeded] = -torch.inf
        leader = int(margins.argmax())
        if margins[leader] > (best.margin if best else -torch.inf):
            best = Candidate(float(margins[leader]), int(base_of[leader]), knots[leader])
        if best and best.margin >= 0:
            break
        # Among episodes that succeed, the slowest is the nearest to one that does not.
        fitness = torch.where(episodes.succeeded, episodes.lengths - 1e12, margins)
        for base, size in enumerate(sizes):
            elite = knots[base_of == base][fitness[base_of == base].topk(round(ELITE_SHARE * size)).indices]
            mean[base] = elite.mean(0)
            spread[base] = (0.7 * spread[base] + 0.3 * elite.std(0)).clamp_min(LEAST_SPREAD)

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


def _run(subject: Subject, controller: Controller, knots: Tensor, start: Start) -> Episodes:
    offsets = torch.nn.functional.interpolate(knots.mT, subject.episode_steps, mode="linear", align_corners=True)
    offsets, worlds = offsets.mT.to(subject.device), torch.arange(subject.worlds, device=subject.device)

    def perturbed(state: State) -> Tensor:
        return controller(state) + offsets[worlds, state.elapsed.clamp_max(subject.episode_steps - 1)]

    subject.reset(start.seed, torch.full((subject.worlds,), start.stream), start.context.expand(subject.worlds, -1))
    return record(subject, perturbed, subject.episode_steps)


def _confirm(
    blueprint: Blueprint,
    design: RewardDesign,
    searched: ExploitSearch,
    best: Candidate,
    start: Start,
) -> ExploitSearch:
    env, terms = blueprint.environment(2), blueprint.rewards(design)
    pair = _scripted(blueprint, env, [searched.bases[best.base], "oracle"], (1, 1), start.seed)
    episodes = _run(env, pair, torch.stack([best.knots, 0 * best.knots]), start)
    scores, names, outcomes = score(episodes, terms), list(terms.terms), episodes.outcomes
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
