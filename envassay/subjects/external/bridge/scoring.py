"""Calls the user's objective, which says how well each world is doing after a step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import BadObjective
from .loading import attribute, load_module
from .spaces import to_numpy

ROUNDING = 1e-6


class UserObjective:
    def __init__(self, reference: str) -> None:
        source, _, name = reference.rpartition(":")
        if not source:
            raise BadObjective("should be module:callable or file.py:callable")
        try:
            self.function = attribute(load_module(source), name)
        except Exception as error:
            raise BadObjective(f"cannot be loaded: {type(error).__name__}: {error}") from None
        if not callable(self.function):
            raise BadObjective(f"{source} has no function named {name}")

    def __call__(self, env: Any, observation: Any, info: Mapping[str, Any], worlds: int) -> np.ndarray:
        """Return a score from 0 to 1 for each world. A NaN scores 0."""
        try:
            given = self.function(env, observation, info)
        except Exception as error:
            message = f"raised {type(error).__name__}: {error}. It is called as f(env, observation, info)"
            raise BadObjective(message) from None
        if worlds == 1 and isinstance(given, float) and 0 <= given <= 1:  # a planner calls this very often
            return np.array([given])
        scores = to_numpy(given)
        if scores.dtype.kind not in "biuf" or scores.size != worlds:
            wanted = "one number" if worlds == 1 else f"a number for each of the {worlds} worlds"
            raise BadObjective(f"should return {wanted}, but returned {given!r:.100}")
        scores = scores.astype(float).reshape(worlds)
        outside = (scores < -ROUNDING) | (scores > 1 + ROUNDING)
        if outside.any():
            raise BadObjective(f"should return a score from 0 to 1, but returned {scores[outside][0]:g}")
        return np.nan_to_num(scores).clip(0, 1)
