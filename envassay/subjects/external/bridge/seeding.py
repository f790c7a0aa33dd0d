"""Repeats a start in an environment whose `reset` ignores its seed, by seeding every generator in reach."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def seed_generators(owners: Iterable[Any], seed: int) -> None:
    """Seed the process's generators, and those that are attributes of the owners, each with a stream of its own."""
    seed_globals(seed)
    streams = np.random.SeedSequence(seed)
    for owner in owners:
        getattr(owner, "np_random", None)  # Gymnasium makes this generator when it is first asked for
        for value in list(getattr(owner, "__dict__", {}).values()):
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = type(value.bit_generator)(streams.spawn(1)[0]).state
            elif isinstance(value, (np.random.RandomState, random.Random)):
                value.seed(int(streams.spawn(1)[0].generate_state(1)[0]))
