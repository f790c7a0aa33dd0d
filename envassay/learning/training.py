"""Trains one seed by the requested strategy, curriculum and adaptation mode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch

from envassay.learning.adaptation import Informed, with_encoder
from envassay.learning.cloning import CloningLearner
from envassay.learning.curricula import Uniform, Validate, start_curriculum
from envassay.learning.learner import Learner, Trainable
from envassay.learning.ppo import PpoLearner
from envassay.learning.sac import SacLearner
from envassay.learning.watching import WINDOW, Watched
from envassay.manifests.evidence.learning import CurvePoint
from envassay.manifests.evidence.mutations import CurriculumRun, VariantCheck
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.inputs.axes import Interval
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign
from envassay.manifests.inputs.strategies import Adaptation, Cloning, Curriculum, Ppo, Training
from envassay.mdp.environment import Environment
from envassay.mdp.policy import Policy
from envassay.tasks.blueprint import Blueprint

QUIETEN_AT = 0.7
"""From this success rate on, exploration noise is withdrawn, so that the policy cannot come to rely on it."""
REHEARSE_EVERY = 3
REHEARSAL_WORLDS = 96


@dataclass(frozen=True)
class Setup:
    blueprint: Blueprint
    settings: Training
    worlds: int = 128
    rewards: RewardDesign | None = None
    observations: ObservationDesign | None = None
    curriculum: Curriculum = field(default_factory=Curriculum)
    pool: Sequence[VariantCheck] = ()
    validate: Validate = lambda _: ()
    adaptation: Adaptation = field(default_factory=Adaptation)
    adapted: Sequence[str] = ()
    """The axes that the identifiability audit left to an encoder."""


@dataclass(frozen=True)
class Trained:
    policy: bytes
    curve: list[CurvePoint]
    stopped_early: bool
    cells_visited: list[int]
    seen: dict[str, Interval]
    curriculum: CurriculumRun
    encoder_errors: dict[str, float]
    health: Health


def train(setup: Setup, seed: int, on_update: Callable[[CurvePoint], None] = lambda _: None) -> Trained:
    """It stops early on the mean action's success over the whole distribution, since that is what is deployed."""
    blueprint = setup.blueprint
    settings = setup.settings
    schedule = setup.curriculum.schedule
    shares = [settings.grasp_starts, *(p.grasp_starts or 0 for p in schedule if setup.curriculum.tier == "static")]
    terms = blueprint.rewards(setup.rewards), blueprint.observations(setup.observations)
    env = blueprint.environment(setup.worlds, *terms, grasp_starts=max(shares))
    rehearsal = blueprint.environment(REHEARSAL_WORLDS, observations=blueprint.observations(setup.observations))
    curriculum = start_curriculum(env, setup.curriculum, settings.grasp_starts, setup.pool, setup.validate, seed)
    watched = Watched(env, curriculum)
    columns = [env.resets.contexts.names.index(name) for name in setup.adapted]
    learner = _learner(setup, env, Informed(watched, columns) if columns else watched, seed)

    curve = []
    solved = False
    for update in learner.updates():
        (success, episodes) = watched.recent_success()
        rehearsed = None
        if isinstance(learner, CloningLearner):  # the episodes that were watched are the oracle's
            success = rehearsed = _rehearse(rehearsal, learner.policy(), columns, seed + update.steps)
        curve.append(CurvePoint(steps=update.steps, success=success, mean_reward=update.mean_reward))
        on_update(curve[-1])
        curriculum.advance(update.steps)
        if rehearsed is None and episodes >= WINDOW and success >= QUIETEN_AT:
            learner.quieten()
            if success >= settings.stop_at and len(curve) % REHEARSE_EVERY == 0 and curriculum.may_stop:
                rehearsed = _rehearse(rehearsal, learner.policy(), columns, seed + update.steps)
        if solved := rehearsed is not None and rehearsed >= settings.stop_at and curriculum.may_stop:
            break

    policy = learner.policy()
    errors = list[float]()
    played = curriculum.record()
    if columns:
        env.resets.steer, env.resets.starts, watched.curriculum = None, None, Uniform(env)
        policy, errors = with_encoder(watched, policy, columns, setup.adaptation, seed + 1)
    return Trained(
        policy=policy,
        curve=curve,
        stopped_early=solved,
        cells_visited=watched.visited.nonzero()[:, 0].tolist(),
        seen=watched.seen(),
        curriculum=played,
        encoder_errors=dict(zip(setup.adapted, errors, strict=True)),
        health=Health.total([env.health(), rehearsal.health()]),
    )


def _learner(setup: Setup, env: Environment, wrapped: Trainable, seed: int) -> Learner:
    own = setup.settings.resolved
    if isinstance(own, Cloning):
        oracle = setup.blueprint.oracle(env)
        return CloningLearner(wrapped, lambda: oracle(env.state), setup.settings.steps, own, seed)
    if isinstance(own, Ppo):
        return PpoLearner(wrapped, setup.settings, own, seed)
    return SacLearner(wrapped, setup.settings, own, seed)


def _rehearse(env: Environment, exported: bytes, columns: list[int], seed: int) -> float:
    """The success rate over one episode a world, from the training distribution."""
    env.auto_reset, observation, policy = False, env.reset(seed), Policy(exported, env.device)
    won = env.frame["success"]
    running = ~won
    while running.any():
        seen = torch.cat([observation["policy"], env.context[:, columns]], -1)
        transition = env.step(policy(seen, env.frame["elapsed"] == 0), running)
        won = won | (running & transition.success)
        observation = transition.observation
        running = running & ~(transition.terminated | transition.truncated)
    return float(won.float().mean())
