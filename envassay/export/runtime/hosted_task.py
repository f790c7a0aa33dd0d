"""The released environment, driven by a framework's managers.

The action term begins a step, and the first term that asks for a result ends it. The functions below are the terms,
the same for both frameworks, and only hand out columns of that result.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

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

Terms = dict[str, tuple[Callable[..., Tensor], dict[str, Any]]]
"""By name, a function of the framework's environment and its parameters."""


class HostedTask:
    """The framework's environment holds it as `released`."""

    def __init__(self, bundle: Bundle, engine: Engine, training: bool, same_model: bool) -> None:
        scene = bundle.blueprint.layout.model
        self.bundle = bundle
        self.description = describe(engine.model, engine.places, scene)
        if same_model:
            for difference in differences(describe(scene, own_places(scene), scene), self.description, scene):
                raise NotTheScene(f"{difference} If that is meant, set same_model to False in the action term.")
        self.sim = HostedSim(scene, engine, bundle.task.substeps)
        self.env = bundle.environment(self.sim)
        self.curriculum = bundle.start_training(self.env) if training else None
        self.watch: Callable[[Stepped], None] = lambda _: None
        """Called with each step's readings, before any world is reset."""
        self.next_reset: tuple[int, Tensor | None, Tensor | None] | None = None
        """The arguments of `Environment.reset` for the next reset, in place of a seed from torch's generator."""
        self._transition: Transition | None = None
        self._stepping, self._observation = False, self.env.reset(0)

    @property
    def state(self) -> State:
        """For terms written against envassay's `State`."""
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
        # The frameworks seed torch and pass no seed on, so a reset of every world takes its seed from there.
        if self.next_reset or (not self._just_ended(mask) and mask.all()):
            arguments = self.next_reset or (int(torch.randint(2**31, ())), None, None)
            self.next_reset = None
            self._observation = self.env.reset(*arguments)
        else:
            self._observation = self.env.reset_worlds(mask)

    def _just_ended(self, mask: Tensor) -> bool:
        last = self._transition
        return bool(last and torch.equal(mask, (last.terminated | last.truncated) & (self.env.frame["elapsed"] > 0)))

    def _finish(self) -> None:
        if self._stepping:
            self._stepping, stepped = False, self.sim.end()
            self._transition = self.env.end_step(stepped)
            self._observation = self._transition.observation
            self.watch(stepped)


def observed(env: Any, group: str, start: int, stop: int) -> Tensor:
    return env.released.observation[group][:, start:stop]


def reward(env: Any, column: int, divisor: float) -> Tensor:
    return env.released.transition.reward_terms[:, column] / divisor


def success(env: Any) -> Tensor:
    return env.released.transition.success


def failure(env: Any, column: int) -> Tensor:
    return env.released.transition.failures[:, column]


def time_out(env: Any) -> Tensor:
    """It also publishes the costs, being the one term that every task keeps and that runs at every step."""
    env.extras["costs"] = env.released.transition.costs
    return env.released.transition.truncated


def cost(env: Any, column: int) -> Tensor:
    return env.released.transition.costs[:, column]


def reset(env: Any, env_ids: Any) -> None:
    env.released.reset(env_ids)


def curriculum_phase(env: Any, env_ids: Any) -> int | None:
    if curriculum := env.released.curriculum:
        curriculum.advance(env.common_step_counter * env.num_envs)
    return curriculum and curriculum.phase


def observation_terms(task: ExportedTask, group: Any) -> Terms:
    names, sizes = zip(*task.channels[group], strict=True)
    spans = zip(identifiers(names), sizes, accumulate(sizes), strict=True)
    return {name: (observed, {"group": group, "start": stop - size, "stop": stop}) for name, size, stop in spans}


def reward_terms(task: ExportedTask, scale: float) -> list[tuple[str, float, dict[str, Any]]]:
    """Each name, weight and parameters. The framework applies the weight, and `scale` besides."""
    weights = zip(identifiers(task.reward_weights), task.reward_weights.values(), strict=True)
    return [(name, weight, {"column": i, "divisor": weight * scale}) for i, (name, weight) in enumerate(weights)]


def termination_terms(task: ExportedTask) -> Terms:
    names = identifiers(("success", "time_out", *task.failures))[2:]
    failures: Terms = {name: (failure, {"column": column}) for column, name in enumerate(names)}
    return {"success": (success, {}), "time_out": (time_out, {}), **failures}
