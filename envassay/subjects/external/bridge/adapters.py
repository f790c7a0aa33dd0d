"""One face for Gymnasium's `Env` and `VectorEnv`, and for anything that behaves like them."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .errors import Unsupported, Unusable
from .physics import Simulators, find_simulators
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


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment."""
    yield env
    if "env" in getattr(env, "__dict__", ()) and env is not getattr(env, "unwrapped", env):
        yield from layers(env.env)


def base(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


class Single:
    kind = "Gymnasium Env"
    batched = False
    autoreset = "none"

    def __init__(self, env: Any, success_key: str | None) -> None:
        self.env, self.worlds = env, int(env.num_envs) if self.batched else 1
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

    def space(self, name: str) -> Any:
        return getattr(self.env, f"{name}_space", None)

    def members(self) -> list[Any]:
        """The single environments inside, as far as they are in this process."""
        return [self.env]

    def simulators(self) -> Simulators | None:
        return find_simulators(self._owners(), self.worlds)

    def simulators_like(self, twin: Simulators) -> Simulators:
        """Where another instance keeps its own, for one that has not taken a step yet."""
        return Simulators(self._owners(), twin.paths)

    def limit(self) -> int | None:
        """The steps after which it says that an episode is cut."""
        wrappers = [vars(layer) for member in self.members()[:1] for layer in layers(member)]
        return min((own["_max_episode_steps"] for own in wrappers if _counts_steps(own)), default=None)

    def skip_to(self, remaining: int) -> None:
        """Moves the time limit's counter, and nothing else, to that many steps before the limit."""
        wrappers = [vars(layer) for member in self.members() for layer in layers(member)]
        if not (counters := [own for own in wrappers if _counts_steps(own)]):
            raise Unsupported("it has no TimeLimit wrapper")
        for own in counters:
            own["_elapsed_steps"] = max(0, own["_max_episode_steps"] - remaining)

    def getter(self) -> Callable[[], Any] | None:
        """A method by which it computes its observation. The caller checks that it gives what `step` does."""
        inner = base(self.env)
        for name in sorted(filter(GETTER.fullmatch, dir(type(inner))), key=lambda name: name != "_get_obs"):
            if inspect.isfunction(getattr(type(inner), name)):
                method = getattr(inner, name)
                if all(p.default is not p.empty for p in inspect.signature(method).parameters.values()):
                    return method
        return None

    def reset(self, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
        answer = self.env.reset() if seed is None else self.env.reset(seed=seed)
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
            raise Unusable("its reset should return (observation, info), as in Gymnasium")
        observation, info = answer
        if not self.returned:
            self.channels = Channels(observation, self.space("observation"), self.worlds if self.batched else None)
            self.device = _torch_device(observation)
        self.returned = {"observation": observation}
        return self.channels(observation, self.worlds), self.success(info)

    def step(self, rows: np.ndarray) -> Step:
        answer = self.env.step(each_array(self.actions.decode(rows), self._native))
        if not (isinstance(answer, tuple) and len(answer) == 5 and isinstance(answer[4], Mapping)):
            raise Unusable("its step should return (observation, reward, terminated, truncated, info), as in Gymnasium")
        observation, reward, terminated, truncated, info = answer
        self.returned = {"observation": observation, "reward": reward, "terminated": terminated, "truncated": truncated}
        seen = self.channels(observation, self.worlds)
        flags = self._row(terminated, bool), self._row(truncated, bool)
        step = Step(seen, self._row(reward, float), *flags, self.success(info), seen, np.zeros(self.worlds, bool))
        return self.ending(step, info) if (step.terminated | step.truncated).any() else step

    def ending(self, step: Step, info: Mapping[str, Any]) -> Step:
        return step

    def reset_some(self, mask: np.ndarray) -> np.ndarray:
        raise Unsupported("it has one world")

    def success(self, info: Mapping[str, Any]) -> np.ndarray:
        self.info_keys.update(map(str, info))
        for key in self.success_keys:
            if key in info and (values := to_numpy(info[key])).size == self.worlds and values.dtype.kind in "biuf":
                self.success_key = key
                return np.where(info.get(f"_{key}", True), values.ravel() > 0.5, np.nan)
        return np.full(self.worlds, np.nan)

    def snapshot(self, returned: dict[str, Any]) -> dict[str, bytes]:
        return {name: array.tobytes() for name, array, _ in leaves(returned)}

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()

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
            return step._replace(observation=self.reset_some(ended), has_final=ended)
        last = info.get("final_info")
        if isinstance(last, Mapping):
            step = step._replace(success=np.where(ended, self.success(last), step.success))
        given = next((info[key] for key in FINAL_KEYS if key in info), None)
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
        return self.channels(self.env.reset(options={"reset_mask": mask.copy()})[0], self.worlds)

    def _in_other_processes(self) -> bool:
        """Asking for an attribute that is not there would end those processes, so the spec is asked first."""
        inner = base(self.env)
        return type(inner).__name__ == "AsyncVectorEnv" and all(
            getattr(spec, "max_episode_steps", None) for spec in inner.get_attr("spec")
        )


def _counts_steps(attributes: dict[str, Any]) -> bool:
    return "_elapsed_steps" in attributes and bool(attributes.get("_max_episode_steps")) and "env" in attributes


def _torch_device(observation: Any) -> Any:
    """An environment that gives tensors takes tensors."""
    if isinstance(observation, Mapping):
        return next((found for found in map(_torch_device, observation.values()) if found is not None), None)
    return observation.device if hasattr(observation, "detach") else None
