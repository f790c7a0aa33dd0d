"""What an environment says about itself."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib import metadata
from numbers import Real
from typing import Any

from .adapters import Single, base

PACKAGES = {
    "gymnasium": "gymnasium",
    "gymnasium_robotics": "gymnasium-robotics",
    "metaworld": "metaworld",
    "mjlab": "mjlab",
    "isaaclab": "isaaclab",
    "newton": "newton",
    "envpool": "envpool",
    "pybullet": "pybullet",
    "superdex": "superdex-lab",
    "mujoco": "mujoco",
    "numpy": "numpy",
}
PERIODS = ("step_dt", "control_dt", "ctrl_dt", "control_timestep", "dt")
SUBSTEPS = ("frame_skip", "n_substeps", "decimation")


def describe(adapter: Single) -> dict[str, Any]:
    timestep = adapter.timestep()
    inner = base((adapter.members() or [adapter.env])[0])
    limit = adapter.limit()
    return {
        "kind": adapter.kind,
        "worlds": adapter.worlds,
        "autoreset": adapter.autoreset,
        "action_size": adapter.actions.size,
        "discrete": adapter.actions.discrete,
        "parts": list(_named_parts(adapter)),
        "reward_terms": adapter.term_names or [],
        "transparent": adapter.transparent,
        "success_ends_episode": adapter.success_ends_episode(),
        "forced_seeding": adapter.forced_seeding,
        "limit": limit and int(limit),
        "timestep": timestep,
        "period": _period(inner, timestep),
        "frame_rate": _number(getattr(inner, "metadata", {}).get("render_fps")),
        "device": getattr(adapter.device, "type", "cpu"),
        "success_key": adapter.success_key,
        "info_keys": sorted(adapter.info_keys),
        "versions": _versions(),
        "notes": adapter.notes,
    }


def _named_parts(adapter: Single) -> Iterator[dict[str, Any]]:
    """Cut each array of the observation into the terms that the framework names, if their sizes add up to it."""
    named = adapter.observation_terms()
    for part in adapter.channels.parts:
        terms = named.get(part["name"], [])
        if part["image"] or sum(size for _, size in terms) != part["size"]:
            yield part
            continue
        first = 0
        for term, size in terms:
            from_zero = [index - first for index in part["from_zero"] if first <= index < first + size]
            name = f"{part['name']}.{term}" if part["name"] else term
            if size:
                yield {**part, "name": name, "size": size, "width": size, "from_zero": from_zero}
            first += size


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, Real) and 0 < float(value) < float("inf") else None


def _period(env: Any, timestep: float | None) -> float | None:
    """Find the declared period. A `dt` that is the engine's own step is one only with a number of substeps."""
    for name in PERIODS:
        if period := _number(getattr(env, name, None)):
            if name != "dt" or period != timestep:
                return period
            return next((period * count for each in SUBSTEPS if (count := _number(getattr(env, each, None)))), None)
    return None


def _versions() -> dict[str, str]:
    versions = {"python": sys.version.split()[0]}
    for module in (module for module in PACKAGES if module in sys.modules):
        try:
            versions[PACKAGES[module]] = metadata.version(PACKAGES[module])
        except metadata.PackageNotFoundError:
            versions[PACKAGES[module]] = str(getattr(sys.modules[module], "__version__", "unknown"))
    return versions
