"""Ways to break envassay's own environment, each as a context manager."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import mujoco

from envassay.tasks.blueprint import Blueprint

Patch = Callable[[], AbstractContextManager[Any]]


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], Patch]:
    """The decorated function replaces `owner.name`, and receives the original as its first argument."""

    def decorate(replacement: Callable[..., Any]) -> Patch:
        def patch() -> AbstractContextManager[Any]:
            original = getattr(owner, name)
            return mock.patch.object(owner, name, lambda *args, **named: replacement(original, *args, **named))

        return patch

    return decorate


def compiled(change: Callable[[mujoco.MjModel], None]) -> Patch:
    """Changes the model that is simulated, and none of the records."""

    @around(Blueprint, "environment")
    def patch(original: Callable[..., Any], blueprint: Blueprint, *args: Any, **named: Any) -> Any:
        if "changed" not in vars(blueprint):
            vars(blueprint)["changed"] = change(blueprint.layout.model)
        return original(blueprint, *args, **named)

    return patch
