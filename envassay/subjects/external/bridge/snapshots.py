"""Saves what Python objects hold, and puts it back in place, so that an episode can be branched from one state."""

from __future__ import annotations

import random
import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from .errors import Unsupported

DEPTH = 6
MOST_OBJECTS = 20_000
LARGEST_ARRAY = 100_000
"""A larger one is taken for a picture or a mesh. Whoever restores a snapshot has to check that it was enough."""
FIXED_MODULES = ("gymnasium.spaces", "gymnasium.envs.registration", "logging", "pydantic")


class Snapshot:
    def __init__(self, roots: Iterable[Any], depth: int = DEPTH) -> None:
        """Save the roots, and what they hold down to `depth` references. At depth 0 only their attributes are saved."""
        self._restorers: list[Callable[[], object]] = []
        seen = set()
        level = list(roots)
        for _ in range(depth + 1):
            inside: list[Any] = []
            for value in level:
                if id(value) not in seen:
                    seen.add(id(value))
                    inside += self._save(value)
            if len(seen) > MOST_OBJECTS:
                raise Unsupported(f"it holds more than {MOST_OBJECTS:,} objects")
            level = inside

    def also(self, restore: Callable[[], object]) -> None:
        self._restorers.append(restore)

    def restore(self) -> None:
        for restore in self._restorers:
            restore()

    def _save(self, value: Any) -> Iterable[Any]:
        """Note how to restore one object, and give the objects that it holds."""
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.size <= LARGEST_ARRAY:
                self.also(partial(np.copyto, value, value.copy()))
        elif "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            # An expanded tensor cannot be written to, so it cannot have changed either.
            if value.is_contiguous() and not value.requires_grad:
                self.also(partial(value.copy_, value.clone()))
        elif isinstance(value, np.random.Generator):
            self.also(partial(setattr, value.bit_generator, "state", value.bit_generator.state))
        elif isinstance(value, np.random.RandomState):
            self.also(partial(value.set_state, value.get_state()))
        elif isinstance(value, random.Random):
            self.also(partial(value.setstate, value.getstate()))
        elif isinstance(value, (dict, set)):
            self.also(partial(_refill, value, value.update, value.copy()))
            return list(value.values()) if isinstance(value, dict) else []
        elif isinstance(value, (list, deque)):
            self.also(partial(_refill, value, value.extend, list(value)))
            return list(value)
        elif isinstance(value, tuple):
            return value
        elif _has_own_state(value):
            return self._save(vars(value))
        return []


def _refill(container: Any, fill: Callable[[Any], object], contents: Any) -> None:
    container.clear()
    fill(contents)


def _has_own_state(value: Any) -> bool:
    if isinstance(value, (type, type(sys))) or type(value).__module__.startswith(FIXED_MODULES):
        return False
    return isinstance(getattr(value, "__dict__", None), dict)
