"""From what the user typed to an environment, or to a policy."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from .adapters import Single, Vector
from .errors import BadPolicy, Unusable
from .frameworks import EnvPool, Mjlab

REGISTERING = ("gymnasium_robotics", "metaworld", "superdex.lab.gym", "ale_py", "shimmy")
"""Packages that add their ids to Gymnasium only once imported."""
BATCH = 16


def build(target: str, kwargs: dict[str, Any], worlds: int | None, success_key: str | None) -> Single:
    source, _, name = target.rpartition(":")
    if not source and not _registered(name):
        source = _other_owner(name)
    if source == "mjlab":
        return Mjlab.of_task(name, worlds or BATCH, success_key, **kwargs)
    if source == "envpool":
        env = importlib.import_module("envpool").make_gymnasium(name, **{"num_envs": worlds or BATCH, **kwargs})
    elif source and (factory := _attribute(_module(source), name)) is not None:
        if worlds:
            raise Unusable("a factory chooses its own number of worlds; leave --worlds out")
        if not callable(factory):
            raise Unusable(f"{name} is not callable; name a function or class that returns a new environment")
        env = factory(**kwargs)
    elif source and name.isidentifier() and not _registered(name):
        raise Unusable(f"{source} has nothing named {name}, and registers no such id")
    else:
        env = _make(name, kwargs, worlds)
    return adapt(env, success_key)


def adapt(env: Any, success_key: str | None) -> Single:
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        raise Unusable(f"it gives {env!r:.100}, which is no environment: it lacks reset, step or action_space")
    packages = {kind.__module__.split(".")[0] for kind in type(env).__mro__}
    if "mjlab" in packages:
        return Mjlab(env, success_key)
    if "envpool" in packages:
        return EnvPool(env, success_key)
    batched = hasattr(env, "num_envs") and hasattr(env, "single_action_space")
    return (Vector if batched else Single)(env, success_key)


class UserPolicy:
    """A function of the observation, or an object or class with `get_action`, `predict` or `act`."""

    def __init__(self, reference: str) -> None:
        source, _, name = reference.rpartition(":")
        if not source:
            raise BadPolicy("should be module:callable or file.py:callable. Load weights inside that module")
        try:
            found = _attribute(_module(source), name)
            self.own = found() if inspect.isclass(found) else found
        except Exception as error:
            raise BadPolicy(f"cannot be loaded: {type(error).__name__}: {error}") from None
        methods = (getattr(self.own, method, None) for method in ("get_action", "predict", "act", "__call__"))
        act: Callable[[Any], Any] | None = next(filter(callable, methods), None)
        if act is None:
            raise BadPolicy(f"{source} has no function named {name}")
        self.act = act
        self.gives_state = getattr(act, "__name__", "") == "predict"

    def reset(self) -> None:
        try:
            getattr(self.own, "reset", lambda: None)()
        except Exception as error:
            raise BadPolicy(f"did not reset: {type(error).__name__}: {error}") from None

    def __call__(self, adapter: Single) -> Any:
        try:
            action = self.act(adapter.returned["observation"])
            rows = adapter.actions.encode(
                action[0] if self.gives_state and isinstance(action, tuple) else action, adapter.worlds
            )
        except Exception as error:
            raise BadPolicy(f"gave no action that fits the action space: {type(error).__name__}: {error}") from None
        if not (abs(rows) < float("inf")).all():
            raise BadPolicy("gave an action that is not finite")
        return rows


def _installed(package: str) -> bool:
    return importlib.util.find_spec(package.split(".")[0]) is not None


def _registered(name: str) -> bool:
    if not _installed("gymnasium"):
        return False
    registry = importlib.import_module("gymnasium").registry
    for package in REGISTERING:
        if name not in registry and _installed(package):
            importlib.import_module(package)
    return name in registry


def _other_owner(name: str) -> str:
    if _installed("envpool") and name in importlib.import_module("envpool").list_all_envs():
        return "envpool"
    return "mjlab" if _installed("mjlab") else ""


def _make(name: str, kwargs: dict[str, Any], worlds: int | None) -> Any:
    gymnasium = importlib.import_module("gymnasium")
    if worlds or (_registered(name) and gymnasium.spec(name).entry_point is None):
        return gymnasium.make_vec(name, worlds or BATCH, **kwargs)
    # The checker would turn some faults into warnings or assertions before they could be measured.
    return gymnasium.make(name, **{"disable_env_checker": True, **kwargs})


def _module(source: str) -> Any:
    if not source.endswith(".py"):
        return importlib.import_module(source)
    path = Path(source).resolve()
    if not path.is_file():
        raise Unusable(f"there is no file {source}")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    name = path.stem
    if name in sys.modules and Path(getattr(sys.modules[name], "__file__", None) or "").resolve() != path:
        name = f"_audited_{name}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _attribute(module: Any, dotted: str) -> Any:
    return reduce(lambda owner, name: getattr(owner, name, None), dotted.split("."), module)
