"""One face for Gymnasium's `Env` and `VectorEnv`, and for anything that behaves like them."""

from __future__ import annotations

import inspect
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .errors import Unsupported, Unusable
from .physics import Simulators, find_simulators
from .quantities import DeclaredQuantity
from .readings import EVERY_STEP, Reading
from .seeding import seed_generators
from .snapshots import Snapshot
from .spaces import Channels, action_map, each_array, leaves, to_numpy

SUCCESS_KEYS = ("is_success", "success", "solved", "goal_achieved", "at_goal")
FINAL_KEYS = ("final_obs", "final_observation", "terminal_observation")
GETTER = re.compile(r"_*(get_|make_|compute_|build_)?(obs|observe|observations?)")


class Step(NamedTuple):
    """Copies, with a row for each world. `success` is NaN where the environment did not say."""

    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray
    final: np.ndarray
    has_final: np.ndarray
    terms: np.ndarray
    """What each named term of the reward paid."""
    score: np.ndarray
    """The objective's, and NaN without one."""
    failed: np.ndarray
    """Whether the environment's own rules say that the episode failed, and NaN where it cannot be asked."""
    peaks: np.ndarray
    """The largest magnitude of each quantity that was asked for."""


class QuickStep(NamedTuple):
    """This is as much of a step as a planner needs."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    score: np.ndarray
    """The objective's, or without one the success flag."""
    success: np.ndarray
    terms: np.ndarray | None


def layers(env: Any) -> Iterator[Any]:
    """Yield the wrappers from the outside in, and then the environment."""
    yield env
    if "env" in getattr(env, "__dict__", ()) and env is not getattr(env, "unwrapped", env):
        yield from layers(env.env)


def base(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


class Single:
    kind = "Gymnasium Env"
    batched = False
    autoreset = "none"
    transparent = False
    """Whether it says why an episode ends, can observe afresh and can leave ended worlds alone, as ours can."""

    def __init__(self, env: Any, success_key: str | None) -> None:
        self.env = env
        self.worlds = int(env.num_envs) if self.batched else 1
        self.physics: Simulators | None = None
        self.objective: Callable[..., np.ndarray] | None = None
        self.forced_seeding = False
        self.term_names: list[str] | None = None
        self.warnings: Counter[str] = Counter()
        self.info: Mapping[str, Any] = {}
        self.actions = action_map(self.space("action"))
        self.success_keys = (success_key,) if success_key else SUCCESS_KEYS
        self.success_key = ""
        self.info_keys = set[str]()
        self.notes = list[str]()
        self.device: Any = None
        self.returned: dict[str, Any] = {}
        """The environment's own objects from its last call."""
        for layer in (layer for member in (env, *self.members()) for layer in layers(member)):
            if getattr(type(layer), "update_running_mean", None) is not None:
                layer.update_running_mean = False
                self.notes = ["The running statistics of its normalising wrappers were frozen."]

    def adopt(self, first: Single) -> None:
        """Take over what has been found out about the first instance, since this one has not taken a step yet."""
        self.term_names = first.term_names
        if first.physics:
            self.physics = self.simulators_like(first.physics)

    def space(self, name: str) -> Any:
        return getattr(self.env, f"{name}_space", None)

    def timestep(self) -> float | None:
        return float(self.physics.model(0).opt.timestep) if self.physics else None

    def success_ends_episode(self) -> bool | None:
        """Say whether a success is meant to end its episode, if the environment declares that."""
        return None

    def take(self, reading: str) -> list[Reading]:
        """Read the simulator of each world. The list is empty if that name is no reading of this environment."""
        if self.physics and reading in EVERY_STEP:
            return EVERY_STEP[reading](self.physics)
        return []

    def observation_terms(self) -> dict[str, list[tuple[str, int]]]:
        """Give the names and sizes of the terms inside each array of the observation, where the framework has them."""
        inner = base((self.members() or [self.env])[0])
        structure = getattr(inner, "observation_structure", None)
        if not isinstance(structure, Mapping):
            return {}
        return {"": [(name, int(size)) for name, size in structure.items() if not name.startswith("skipped")]}

    def reward_terms(self, info: Mapping[str, Any]) -> dict[str, Any]:
        named = {str(key): value for key, value in info.items() if str(key).startswith("reward_")}
        return {key: value for key, value in named.items() if self._is_row(value)}

    def failed(self) -> np.ndarray:
        return np.full(self.worlds, np.nan)

    def resting_terms(self) -> np.ndarray | None:
        """Give what each term would go on paying if the present state lasted, if the environment can be asked."""
        return None

    def allow_automatic_resets(self, allowed: bool) -> None:
        if not allowed and self.batched:
            raise Unsupported("its automatic resets cannot be switched off")

    def observe_afresh(self, restarted: np.ndarray) -> np.ndarray:
        raise Unsupported("it cannot compute a first observation again")

    def members(self) -> list[Any]:
        """List the single environments inside, as far as they are in this process."""
        return [self.env]

    def simulators(self) -> Simulators | None:
        return find_simulators(self._owners(), self.worlds)

    def simulators_like(self, twin: Simulators) -> Simulators:
        """Look for the simulators where another instance keeps its own, since this one has not taken a step yet."""
        return Simulators(self._owners(), twin.paths)

    def limit(self) -> int | None:
        """Give the steps after which it says that an episode is cut."""
        wrappers = [vars(layer) for member in self.members()[:1] for layer in layers(member)]
        return min((own["_max_episode_steps"] for own in wrappers if _counts_steps(own)), default=None)

    def skip_to(self, remaining: int) -> None:
        """Move the time limit's counter, and nothing else, to that many steps before the limit."""
        wrappers = [vars(layer) for member in self.members() for layer in layers(member)]
        if not (counters := [own for own in wrappers if _counts_steps(own)]):
            raise Unsupported("it has no TimeLimit wrapper")
        for own in counters:
            own["_elapsed_steps"] = max(0, own["_max_episode_steps"] - remaining)

    def getter(self) -> Callable[[], Any] | None:
        """Find a method by which it computes its observation. The caller checks that it gives what `step` does."""
        inner = base(self.env)
        for name in sorted(filter(GETTER.fullmatch, dir(type(inner))), key=lambda name: name != "_get_obs"):
            if inspect.isfunction(getattr(type(inner), name)):
                method = getattr(inner, name)
                if all(p.default is not p.empty for p in inspect.signature(method).parameters.values()):
                    return method
        return None

    def reset(self, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
        if self.forced_seeding and seed is not None:
            seed_generators((layer for member in (self.env, *self.members()) for layer in layers(member)), seed)
        answer = self.env.reset() if seed is None else self.env.reset(seed=seed)
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
            raise Unusable("its reset should return (observation, info), as in Gymnasium")
        observation, info = answer
        if not self.returned:
            self.channels = Channels(observation, self.space("observation"), self.worlds if self.batched else None)
            self.device = _torch_device(observation)
        self.returned = {"observation": observation}
        self.info = info
        self._last_score = np.zeros(self.worlds)
        self._count_warnings()
        return self.channels(observation, self.worlds), self.success(info)

    def step(self, rows: np.ndarray, quantities: Sequence[DeclaredQuantity] = (), scored: bool = True) -> Step:
        answer = self.env.step(each_array(self.actions.decode(rows), self._native))
        if not (isinstance(answer, tuple) and len(answer) == 5 and isinstance(answer[4], Mapping)):
            raise Unusable("its step should return (observation, reward, terminated, truncated, info), as in Gymnasium")
        observation, reward, terminated, truncated, info = answer
        self.returned = {"observation": observation, "reward": reward, "terminated": terminated, "truncated": truncated}
        seen = self.channels(observation, self.worlds)
        self._count_warnings()
        score = np.full(self.worlds, np.nan)
        if self.objective and scored:
            score = self.objective(self.env, observation, info, self.worlds)
        peaks = [np.abs(quantity.read(seen, info, self.physics)).max(1) for quantity in quantities]
        step = Step(
            observation=seen,
            reward=self._row(reward, float),
            terminated=self._row(terminated, bool),
            truncated=self._row(truncated, bool),
            success=self.success(info),
            final=seen,
            has_final=np.zeros(self.worlds, bool),
            terms=self._terms(info),
            score=score,
            failed=self.failed(),
            peaks=np.reshape(peaks, (len(peaks), self.worlds)).T,
        )
        if (step.terminated | step.truncated).any():
            step = self.ending(step, info)
        self._last_score = step.score
        return step

    def quick_step(self, rows: np.ndarray, by_term: bool) -> QuickStep:
        """Step without reading the observation, which can cost as much as the physics."""
        action = each_array(self.actions.decode(rows), self._native)
        observation, reward, terminated, truncated, info = self.env.step(action)
        success = np.zeros(self.worlds, bool)
        if self.success_key in info:
            success = self._row(info[self.success_key], float) > 0.5
        return QuickStep(
            reward=self._row(reward, float),
            terminated=self._row(terminated, bool),
            truncated=self._row(truncated, bool),
            score=self.objective(self.env, observation, info, self.worlds) if self.objective else success,
            success=success,
            terms=self._terms(info) if by_term else None,
        )

    def save_state(self) -> Snapshot:
        simulators = self.physics.save() if self.physics else []
        saved = Snapshot([self.env])
        saved.also(partial(setattr, self, "returned", self.returned))
        for restore in simulators:
            saved.also(restore)
        return saved

    def ending(self, step: Step, info: Mapping[str, Any]) -> Step:
        return step

    def reset_some(self, mask: np.ndarray) -> np.ndarray:
        raise Unsupported("it has one world")

    def success(self, info: Mapping[str, Any]) -> np.ndarray:
        self.info_keys.update(map(str, info))
        for key in self.success_keys:
            if key in info and self._is_row(info[key]):
                self.success_key = key
                return np.where(info.get(f"_{key}", True), self._row(info[key], float) > 0.5, np.nan)
        return np.full(self.worlds, np.nan)

    def snapshot(self, returned: dict[str, Any]) -> dict[str, bytes]:
        return {name: array.tobytes() for name, array, _ in leaves(returned)}

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()

    def _count_warnings(self) -> None:
        if self.physics:
            self.warnings += self.physics.warnings()

    def _terms(self, info: Mapping[str, Any]) -> np.ndarray:
        """Give a column for each term that the first step named."""
        paid = self.reward_terms(info)
        if self.term_names is None:
            self.term_names = list(paid)
        columns = [self._row(paid[name], float) if name in paid else np.zeros(self.worlds) for name in self.term_names]
        return np.reshape(columns, (len(columns), self.worlds)).T

    def _is_row(self, value: Any) -> bool:
        if isinstance(value, (list, tuple, Mapping)) and len(value) != self.worlds:
            return False
        values = to_numpy(value)
        return values.size == self.worlds and values.dtype.kind in "biuf"

    def _owners(self) -> list[Any]:
        return [base(member) for member in self.members() or [self.env]]

    def _row(self, value: Any, dtype: type) -> np.ndarray:
        return to_numpy(value).astype(dtype).reshape(self.worlds)

    def _native(self, batch: np.ndarray) -> Any:
        action = batch if self.batched else batch[0]
        if self.device is not None:
            return sys.modules["torch"].as_tensor(action, device=self.device)
        return action.item() if action.ndim == 0 and action.dtype.kind != "f" else action


class Vector(Single):
    kind = "Gymnasium VectorEnv"
    batched = True

    def __init__(self, env: Any, success_key: str | None) -> None:
        super().__init__(env, success_key)
        mode = str(getattr(env, "metadata", {}).get("autoreset_mode", "")).lower()
        self.manual = "disabled" in mode
        self.autoreset = "same" if "same" in mode or self.manual else "next"

    def space(self, name: str) -> Any:
        return getattr(self.env, f"single_{name}_space", None)

    def members(self) -> list[Any]:
        return list(getattr(base(self.env), "envs", ()))

    def getter(self) -> None:
        return None

    def limit(self) -> int | None:
        if self._in_other_processes():
            return int(min(base(self.env).get_attr("_max_episode_steps")))
        own = vars(base(self.env)).get("max_episode_steps")
        return super().limit() or (own if isinstance(own, int) and own > 0 else None)

    def skip_to(self, remaining: int) -> None:
        inner = base(self.env)
        limit = self.limit()
        counter = next((c for name in ("steps", "elapsed_steps") if (c := vars(inner).get(name)) is not None), None)
        if limit and self._in_other_processes():
            inner.set_attr("_elapsed_steps", max(0, limit - remaining))
        elif limit and isinstance(counter, np.ndarray) and counter.shape == (self.worlds,) and not counter.any():
            counter[:] = max(0, limit - remaining)
        else:
            super().skip_to(remaining)

    def ending(self, step: Step, info: Mapping[str, Any]) -> Step:
        ended = step.terminated | step.truncated
        if self.manual:
            # The worlds that go on keep the step's observation. A reset may solve their contacts again, a little apart.
            observation = np.where(ended[:, None], self.reset_some(ended), step.observation)
            return step._replace(observation=observation, has_final=ended)
        last = info.get("final_info")
        if isinstance(last, Mapping):
            step = step._replace(success=np.where(ended, self.success(last), step.success))
        given = next((info[key] for key in FINAL_KEYS if key in info), None)
        if self.objective and (given is not None or self.autoreset == "same"):
            # The objective saw the next episode's start. A time-out keeps its last score, and a termination has none.
            kept = np.where(step.terminated, 0, self._last_score)
            step = step._replace(score=np.where(ended, kept, step.score))
        if given is None:
            return step
        self.autoreset = "same"
        final = step.observation.copy()
        if isinstance(given, list) or getattr(given, "dtype", None) == np.dtype(object):
            ended = ended & np.array([each is not None for each in given])
            for world in np.flatnonzero(ended):
                final[world] = self.channels(given[world], 1)[0]
        else:
            final[ended] = self.channels(given, self.worlds)[ended]
        return step._replace(final=final, has_final=ended)

    def reset_some(self, mask: np.ndarray) -> np.ndarray:
        return self._restarted(self.env.reset(options={"reset_mask": mask.copy()})[0])

    def _restarted(self, observation: Any) -> np.ndarray:
        """Keep the observation that follows a reset of some worlds, since a policy acts on it next."""
        self.returned = {**self.returned, "observation": observation}
        return self.channels(observation, self.worlds)

    def _in_other_processes(self) -> bool:
        """Asking for an attribute that is not there would end those processes, so the spec is asked first."""
        inner = base(self.env)
        return type(inner).__name__ == "AsyncVectorEnv" and all(
            getattr(spec, "max_episode_steps", None) for spec in inner.get_attr("spec")
        )


def _counts_steps(attributes: dict[str, Any]) -> bool:
    return "_elapsed_steps" in attributes and bool(attributes.get("_max_episode_steps")) and "env" in attributes


def _torch_device(observation: Any) -> Any:
    """Find the device of an observation made of tensors, since such an environment takes tensors too."""
    if isinstance(observation, Mapping):
        return next((found for found in map(_torch_device, observation.values()) if found is not None), None)
    return observation.device if hasattr(observation, "detach") else None
