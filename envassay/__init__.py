"""Build a robot-learning environment, try to break it, and release it only on evidence."""

from importlib import import_module
from typing import Any

# Imported on first use, since most of these bring torch along.
_HOMES = {
    "api.projects": ("check", "make_environment", "verify"),
    "api.gym": ("register",),
    "manifests.errors": ("InputError",),
    "manifests.inputs.terms": ("ActionTerm", "CommandTerm", "ObservationTerm", "RewardTerm", "Term"),
    "tasks.behaviour": ("Behaviour", "Script"),
    "tasks.motion": ("move",),
    "terms.rewards": ("shaping",),
    "terms.state": ("State",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module 'envassay' has no attribute {name!r}")
