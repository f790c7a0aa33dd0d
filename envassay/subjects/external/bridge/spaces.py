"""Observations as rows of numbers, and actions as rows in [-1, 1] in which zero is idle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .errors import Unusable

IMAGE_BLOCKS = 256
"""An image travels as the means of this many runs of pixels, so that a change to any pixel shows."""
LONGEST_VECTOR = 4096


def to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def leaves(value: Any, space: Any = None, name: str = "") -> Iterator[tuple[str, np.ndarray, Any]]:
    """Yield each numeric part with its space, if it has one. Text is left out."""
    parts = getattr(space, "spaces", None)
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            inner = parts.get(key) if isinstance(parts, Mapping) else None
            yield from leaves(value[key], inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, tuple):
        for index, part in enumerate(value):
            inner = parts[index] if isinstance(parts, tuple) and index < len(parts) else None
            yield from leaves(part, inner, f"{name}.{index}" if name else str(index))
    elif (array := to_numpy(value)).dtype.kind in "biuf":
        yield name, array, space


class Channels:
    """The layout of the first observation, which every later one must have."""

    def __init__(self, observation: Any, space: Any, worlds: int | None) -> None:
        self.parts: list[dict[str, Any]] = []
        for name, array, own in leaves(observation, space):
            shape = array.shape[1:] if worlds else array.shape
            size = int(np.prod(shape))
            image = size > (IMAGE_BLOCKS if len(shape) > 1 else LONGEST_VECTOR)
            low = np.ravel(getattr(own, "low", ()))
            self.parts.append(
                {
                    "name": name,
                    "size": size,
                    "width": IMAGE_BLOCKS if image else size,
                    "image": image,
                    "whole": array.dtype.kind != "f",
                    "from_zero": np.flatnonzero(low == 0).tolist() if len(low) == size and not image else [],
                }
            )
        if not any(part["size"] for part in self.parts):
            raise Unusable(f"its observation holds no numbers: {observation!r:.100}")

    def __call__(self, observation: Any, worlds: int) -> np.ndarray:
        """Copy an observation to an array of (worlds, channels)."""
        arrays = {name: array for name, array, _ in leaves(observation)}
        columns = []
        for part in self.parts:
            array = arrays.get(part["name"])
            size = part["size"]
            if array is None or array.size != worlds * size:
                found = "is missing" if array is None else f"has {array.size} numbers"
                raise ValueError(f"the observation {part['name']} {found}, where the first had {worlds * size}")
            rows = array.reshape(worlds, size)
            if part["image"]:
                edges = np.linspace(0, size, IMAGE_BLOCKS + 1).astype(int)
                rows = np.add.reduceat(rows, edges[:-1], axis=1, dtype=float) / np.diff(edges)
            columns.append(rows)
        return np.concatenate(columns, axis=1, dtype=float)


class Continuous:
    """Idle is zero, or the middle of a range that leaves zero out. An open side reaches one unit from there."""

    discrete = False

    def __init__(self, space: Any) -> None:
        self.shape = tuple(space.shape)
        self.dtype = np.dtype(getattr(space, "dtype", None) or np.float32)
        self.low, self.high = (np.broadcast_to(b, self.shape).ravel().astype(float) for b in (space.low, space.high))
        self.size = len(self.low)
        self.idle = np.clip(0.0, self.low, self.high)
        closed = (self.high < 1e30) & (self.low > -1e30)
        away = closed & (self.idle != 0)
        self.idle[away] = (self.low[away] + self.high[away]) / 2
        self.up = np.where(self.high < 1e30, self.high - self.idle, 1.0)
        self.down = np.where(self.low > -1e30, self.idle - self.low, 1.0)

    def decode(self, rows: np.ndarray) -> np.ndarray:
        values = (self.idle + rows * np.where(rows > 0, self.up, self.down)).clip(self.low, self.high)
        return (values if self.dtype.kind == "f" else values.round()).astype(self.dtype).reshape(-1, *self.shape)

    def encode(self, action: Any, worlds: int) -> np.ndarray:
        offsets = np.clip(to_numpy(action).reshape(worlds, self.size), self.low, self.high) - self.idle
        return offsets / np.maximum(np.where(offsets > 0, self.up, self.down), 1e-30)


class Choices:
    """The choices lie on a circle from -1 to 1, with the first at zero."""

    discrete = True

    def __init__(self, space: Any) -> None:
        self.shape = tuple(getattr(space, "shape", ()))
        self.dtype = getattr(space, "dtype", np.int64)
        counts = space.nvec if hasattr(space, "nvec") else np.full(self.shape, 2) if self.shape else space.n
        self.counts = np.ravel(counts)
        self.first = np.ravel(getattr(space, "start", 0))
        self.size = len(self.counts)

    def decode(self, rows: np.ndarray) -> np.ndarray:
        chosen = self.first + np.round(rows * self.counts / 2).astype(int) % self.counts
        return chosen.astype(self.dtype).reshape(-1, *self.shape)

    def encode(self, action: Any, worlds: int) -> np.ndarray:
        return (2 * (to_numpy(action).reshape(worlds, self.size) - self.first) / self.counts + 1) % 2 - 1


class Composite:
    def __init__(self, space: Any) -> None:
        self.named = isinstance(space.spaces, Mapping)
        spaces = space.spaces if self.named else dict(enumerate(space.spaces))
        self.parts = {key: action_map(part) for key, part in spaces.items()}
        self.size = sum(part.size for part in self.parts.values())
        self.discrete = any(part.discrete for part in self.parts.values())

    def decode(self, rows: np.ndarray) -> Any:
        actions = {}
        for key, part in self.parts.items():
            actions[key] = part.decode(rows[:, : part.size])
            rows = rows[:, part.size :]
        return actions if self.named else tuple(actions.values())

    def encode(self, action: Any, worlds: int) -> np.ndarray:
        return np.concatenate([part.encode(action[key], worlds) for key, part in self.parts.items()], axis=1)


def action_map(space: Any) -> Any:
    if hasattr(space, "low") and hasattr(space, "shape"):
        return Continuous(space)
    if hasattr(space, "n") or hasattr(space, "nvec"):
        return Choices(space)
    if hasattr(space, "spaces") and type(space).__name__ != "OneOf":
        return Composite(space)
    raise Unusable(f"its action space is {space!r:.100}; Box, the discrete spaces, Dict and Tuple can be audited")


def each_array(action: Any, change: Any) -> Any:
    if isinstance(action, dict):
        return {key: each_array(part, change) for key, part in action.items()}
    return tuple(each_array(part, change) for part in action) if isinstance(action, tuple) else change(action)
