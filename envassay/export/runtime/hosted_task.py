"""The released environment, driven by a framework's managers.

The action term begins a step, and the first term that asks for a result ends it. The functions below are the terms,
the same for both frameworks, and only hand out columns of that result.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from envassay.export.runtime.bundle import Bundle, identifiers
from envassay.export.runtime.description import describe, differences
from envassay.export.runtime.engine import Engine
from envassay.export.runtime.hosted_sim import HostedSim
from envassay.export.runtime.places import NotTheScene, own_places
from envassay.manifests.evidence.export import ExportedTask
from envassay.mdp.environment import Observation, Transition
from envassay.sim.backend import Stepped
from envassay.terms.state import State


class ManagerTerm(NamedTuple):
    """A manager calls `function` with the framework's environment and with `params`."""

    function: Callable[..., Tensor]
    params: dict[str, Any]


class WeightedReward(NamedTuple):
    name: str
    weight: float
    params: dict[str, Any]


class ResetArguments(NamedTuple):
    """These are the arguments of `Environment.reset`, in its order."""

    seed: int
    stream_ids: Tensor
    context: Tensor


Terms = dict[str, ManagerTerm]


class HostedTask:
    """The framework's environment holds it as `released`."""

    def __init__(self, bundle: Bundle, engine: Engine, training: bool, same_model: bool) -> None:
        scene = bundle.blueprint.layout.model
        self.bundle = bundle
        self.description = describe(engine.model, engine.places, scene)
        if same_model:
            released = describe(scene, own_places(scene), scene)
            difference = next(differences(released, self.description, scene), None)
            if difference is not None:
                raise NotTheScene(f"{difference} If that is meant, set same_model to False in the action term.")
        self.sim = HostedSim(bundle, engine)
        self.env = bundle.environment(self.sim)
        self.curriculum = bundle.start_training(self.env) if training else None
        self.watch: Callable[[Stepped], None] = lambda _: None
        """Called with each step's readings, before any world is reset."""
        self.next_reset: ResetArguments | None = None
        """The arguments for the next reset, in place of a seed from torch's generator."""
        self._transition: Transition | None = None
        self._stepping = False
        self._observation = self.env.reset(0)

    @property
    def state(self) -> State:
        """Return the state, for terms written against envassay's `State`."""
        self._finish()
        return self.env.state

    @property
    def observation(self) -> Observation:
        self._finish()
        return self._observation

    @property
    def transition(self) -> Transition:
        self._finish()
        assert self._transition, "no step has been taken"
        return self._transition

    def act(self, action: Tensor) -> None:
        self.sim.begin(self.env.begin_step(action))
        self._stepping = True

    def reset(self, ids: Tensor | slice | None) -> None:
        mask = torch.zeros(self.env.worlds, dtype=torch.bool, device=self.env.device)
        mask[slice(None) if ids is None else ids] = True
        if self.next_reset is not None:
            arguments = self.next_reset
            self.next_reset = None
            self._observation = self.env.reset(*arguments)
        elif not self._just_ended(mask) and mask.all():
            # The frameworks seed torch and pass no seed on, so a reset of every world takes its seed from there.
            seed = int(torch.randint(2**31, ()))
            self._observation = self.env.reset(seed, None, None)
        else:
            self._observation = self.env.reset_worlds(mask)

    def _just_ended(self, mask: Tensor) -> bool:
        last = self._transition
        if last is None:
            return False
        ended = (last.terminated | last.truncated) & (self.env.frame["elapsed"] > 0)
        return torch.equal(mask, ended)

    def _finish(self) -> None:
        if self._stepping:
            stepped = self.sim.end()
            self._stepping = False
            self._transition = self.env.end_step(stepped)
            self._observation = self._transition.observation
            self.watch(stepped)


def observed(env: Any, group: str, start: int, stop: int) -> Tensor:
    return env.released.observation[group][:, start:stop]


def reward(env: Any, column: int, divisor: float) -> Tensor:
    return env.released.transition.reward_terms[:, column] / divisor


def success(env: Any) -> Tensor:
    """Return which episodes a success has ended."""
    transition = env.released.transition
    return transition.success & transition.terminated


def failure(env: Any, column: int) -> Tensor:
    return env.released.transition.failures[:, column]


def time_out(env: Any) -> Tensor:
    """Return which episodes ran out of time, and publish the costs.

    This is the one term that every task keeps and that runs at every step.
    """
    env.extras["costs"] = env.released.transition.costs
    return env.released.transition.truncated


def cost(env: Any, column: int) -> Tensor:
    return env.released.transition.costs[:, column]


def reset(env: Any, env_ids: Any) -> None:
    env.released.reset(env_ids)


def curriculum_phase(env: Any, env_ids: Any) -> int | None:
    curriculum = env.released.curriculum
    if curriculum is None:
        return None
    curriculum.advance(env.common_step_counter * env.num_envs)
    return curriculum.phase


def observation_terms(task: ExportedTask, group: Any) -> Terms:
    names, sizes = zip(*task.channels[group], strict=True)
    terms = {}
    for name, size, stop in zip(identifiers(names), sizes, accumulate(sizes), strict=True):
        terms[name] = ManagerTerm(observed, {"group": group, "start": stop - size, "stop": stop})
    return terms


def reward_terms(task: ExportedTask, scale: float) -> list[WeightedReward]:
    """List the rewards. The framework applies each weight, and `scale` besides, so the term divides by both."""
    weights = zip(identifiers(task.reward_weights), task.reward_weights.values(), strict=True)
    return [
        WeightedReward(name, weight, {"column": column, "divisor": weight * scale})
        for column, (name, weight) in enumerate(weights)
    ]


def termination_terms(task: ExportedTask) -> Terms:
    terms = {"success": ManagerTerm(success, {}), "time_out": ManagerTerm(time_out, {})}
    # Named together with those two, so that no failure takes the name of either.
    failure_names = identifiers((*terms, *task.failures))[len(terms) :]
    for column, name in enumerate(failure_names):
        terms[name] = ManagerTerm(failure, {"column": column})
    return terms
