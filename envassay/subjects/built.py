"""An environment that envassay built, as a subject. The bridge's player runs it here, with no process between."""

from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import Health
from envassay.manifests.evidence.survey import Description
from envassay.manifests.inputs.objective import Objective, Reference
from envassay.mdp.environment import Environment, Observation, Transition
from envassay.sim.backend import Rewindable, select
from envassay.subjects.episode import Reply
from envassay.subjects.external.bridge.adapters import Single, Vector
from envassay.subjects.external.bridge.readings import Reading
from envassay.subjects.external.bridge.session import Session
from envassay.subjects.external.bridge.snapshots import Snapshot
from envassay.subjects.external.bridge.spaces import to_numpy
from envassay.subjects.subject import Effort, Subject
from envassay.tasks.blueprint import Blueprint

Readings = Mapping[str, Callable[[Environment], Mapping[str, Tensor]]]
"""By the name under which a play asks for them, functions that give tensors with a row for each world."""


class BuiltSubject(Subject):
    def __init__(
        self,
        blueprint: Blueprint,
        new_environment: Callable[[], Environment],
        effort: Effort,
        readings: Readings | None = None,
    ) -> None:
        own = blueprint.scene.design.oracle
        reference = Reference(kind="script" if own is None else "policy", name="oracle")
        # The environment judges a held goal itself, since that ends the episode.
        pass_mark = blueprint.scene.plan.pass_mark
        objective = Objective(kind="tracking", term="progress", pass_mark=pass_mark) if pass_mark else Objective()
        super().__init__(effort, objective, reference, lambda _: None)
        self.environments: list[Environment] = []
        self._new_environment = new_environment
        self._readings = {"state": _state, **(readings or {})}
        self._session = Session(lambda _: None)
        self._oracle = _Oracle(blueprint)
        self._session.policy = self._oracle
        self._session.objective = _step_scores if pass_mark else None
        self._add_instance()
        self._session.players[0].adapter.reset(effort.seed)
        self.about = Description(**self.call("describe"))

    def call(self, name: str, **arguments: Any) -> Reply:
        if arguments.get("follow") is not None:
            self._oracle.prepare(self.environments[arguments["instance"]])
        reply: Reply = getattr(self._session, name)(**arguments)
        return reply

    def second_instance(self) -> None:
        self._add_instance()

    def health(self) -> Health:
        """Report what the environments counted themselves, which covers every field of their state."""
        return Health.total(env.health() for env in self.environments)

    def _add_instance(self) -> None:
        self.environments.append(self._new_environment())
        self._session.add(self._adapter(self.environments[-1]))

    def _adapter(self, env: Environment) -> "BuiltAdapter":
        return BuiltAdapter(AsVectorEnv(env), self._readings)


def _step_scores(env: "AsVectorEnv", observation: object, info: object, worlds: int) -> np.ndarray:
    """Score the step that was just taken, which an automatic reset has not touched."""
    return to_numpy(env.inner.last_scores).astype(float)


def _state(env: Environment) -> dict[str, Tensor]:
    fields = ["time", "qpos", "qvel"]
    if env.sim.model.nmocap:
        fields.append("mocap_pos")
    return {field: env.sim.read(field) for field in fields}


class _Oracle:
    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self._controllers: dict[Environment, Callable[..., Tensor]] = {}

    def prepare(self, env: Environment) -> None:
        """Make the oracle of an environment, which has to happen before the reset that starts its episode."""
        if env not in self._controllers:
            self._controllers[env] = self._blueprint.oracle(env)

    def reset(self) -> None:
        """Do nothing, since the environment resets what its oracle remembers."""

    def __call__(self, adapter: Single) -> np.ndarray:
        env = adapter.env.inner
        return to_numpy(self._controllers[env](env.state))


class AsVectorEnv:
    """This gives an environment the calls of a Gymnasium `VectorEnv`, and hands on its own tensors."""

    metadata = {"autoreset_mode": "SameStep"}  # noqa: RUF012  (never changed)

    def __init__(self, inner: Environment) -> None:
        self.inner = inner
        self.num_envs = inner.worlds
        self.single_action_space = SimpleNamespace(low=-1.0, high=1.0, shape=(inner.action_size,))
        self.step_dt = inner.layout.scene.design.timing.period

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        inner = self.inner
        if seed is not None:
            observation = self.start(seed)
        else:
            mask = options["reset_mask"] if options else np.ones(inner.worlds, bool)
            observation = inner.reset_worlds(torch.as_tensor(mask, device=inner.device))
        return self.by_term(observation), {"is_success": inner.frame["succeeded"]}

    def step(self, action: Tensor) -> tuple[Any, Tensor, Tensor, Tensor, dict[str, Any]]:
        self.transition = self.advance(action)
        step = self.transition
        info = {"is_success": step.success, "final_obs": self.by_term(step.final_observation)}
        return self.by_term(step.observation), step.reward, step.terminated, step.truncated, info

    def start(self, seed: int) -> Observation:
        return self.inner.reset(seed)

    def advance(self, action: Tensor) -> Transition:
        return self.inner.step(action)

    def by_term(self, observation: Observation) -> dict[str, Tensor]:
        """Name the terms of each group, as views. An environment without observations shows its joint positions."""
        terms = self.inner.observations
        if terms is None:
            return {"qpos": self.inner.frame["qpos"]}
        named = {}
        for group, values in observation.items():
            sizes = {key: size for key, size in terms.sizes.items() if group in (key[0], "critic")}
            if sum(sizes.values()) != values.shape[1]:
                named[group] = values
                continue
            for (owner, name), part in zip(sizes, values.split(list(sizes.values()), -1), strict=True):
                named[f"{group}.{name}" if owner == group else f"{group}.{owner}.{name}"] = part
        return named


class BuiltAdapter(Vector):
    kind = "envassay environment"
    transparent = True

    def __init__(self, env: AsVectorEnv, readings: Readings) -> None:
        super().__init__(env, None)
        self.inner = env.inner
        self.readings = readings
        self.term_names = list(env.inner.rewards.terms) if env.inner.rewards else []

    def timestep(self) -> float:
        return float(self.inner.sim.model.opt.timestep)

    def limit(self) -> int:
        return self.inner.episode_steps

    def success_ends_episode(self) -> bool:
        return self.inner.constants.success_ends_episode

    def take(self, reading: str) -> list[Reading]:
        if reading not in self.readings:
            return []
        fields = self.readings[reading](self.inner)
        by_world = zip(*map(to_numpy, fields.values()), strict=True)
        return [dict(zip(fields, values, strict=True)) for values in by_world]

    def reward_terms(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self.term_names or (), self.env.transition.reward_terms.T, strict=True))

    def failed(self) -> np.ndarray:
        return self._row(self.env.transition.failures.any(-1), float)

    def step(self, *arguments: Any, **options: Any) -> Any:
        step = super().step(*arguments, **options)
        # Every tensor that a learner is given has to outlast the next step, and not only Gymnasium's four.
        given = self.env.transition._asdict()
        self.returned = {**given, **self.returned}
        return step

    def allow_automatic_resets(self, allowed: bool) -> None:
        self.inner.auto_reset = allowed

    def resting_terms(self) -> np.ndarray | None:
        """Score each world's last state as its own successor, which moves a stateful term on by a step."""
        inner = self.inner
        return to_numpy(inner.rewards.replay(inner.frame, inner.frame)).astype(float) if inner.rewards else None

    def save_state(self) -> Snapshot:
        """Save the simulator and each part of the environment. Only a user's terms change tensors in place."""
        inner = self.inner
        assert isinstance(inner.sim, Rewindable)
        saved = Snapshot([self.env, inner, inner.commands, inner.latency, *inner.action.terms.values()], depth=0)
        saved.also(Snapshot(term.owner for term in inner.terms).restore)
        saved.also(partial(inner.sim.restore, inner.sim.save()))
        return saved

    def observe_afresh(self, restarted: np.ndarray) -> np.ndarray:
        """Compute the observation from the simulator, with the progress that a new episode has: none."""
        inner = self.inner
        mask = torch.as_tensor(restarted, device=inner.device)
        frame = inner.frame
        inner.frame = frame | {name: select(mask, fresh, frame[name]) for name, fresh in inner.beginning().items()}
        observation = inner.recompute()
        inner.frame = frame
        return self.channels(self.env.by_term(observation), self.worlds)
