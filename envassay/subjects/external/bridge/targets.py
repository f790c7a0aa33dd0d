"""From what the user typed to an environment."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from .adapters import Single, Vector, base
from .envpool_tasks import EnvPool
from .errors import Unusable
from .loading import attribute, load_module
from .managed_tasks import IsaacLab, Mjlab

REGISTERING = ("gymnasium_robotics", "metaworld", "superdex.lab.gym", "ale_py", "shimmy")
"""Packages that add their ids to Gymnasium only once imported."""
BATCH = 16
FRAMEWORKS: dict[str, Any] = {"mjlab": Mjlab, "isaaclab": IsaacLab}


def build(target: str, kwargs: dict[str, Any], worlds: int | None, success_key: str | None) -> Single:
    source, _, name = target.rpartition(":")
    if not source and not _registered(name):
        source = _other_owner(name)
    framework, _, registering = source.partition(":")
    if framework in FRAMEWORKS:
        if registering:
            load_module(registering)
        task: Single = FRAMEWORKS[framework].of_task(name, worlds or BATCH, success_key, **kwargs)
        return task
    if source == "envpool":
        env = importlib.import_module("envpool").make_gymnasium(name, **{"num_envs": worlds or BATCH, **kwargs})
    elif source and (factory := attribute(load_module(source), name)) is not None:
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
    if any(kind.__module__.startswith("isaaclab.") for kind in type(base(env)).__mro__):
        return IsaacLab(env, success_key)
    if "envpool" in packages:
        return EnvPool(env, success_key)
    batched = hasattr(env, "num_envs") and hasattr(env, "single_action_space")
    return (Vector if batched else Single)(env, success_key)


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
