"""The termination catalogue. A term says for each world whether its episode fails on this step."""

import math
from collections.abc import Callable

from torch import Tensor

from envassay.terms.locomotion import base_height
from envassay.terms.state import State


def fall(state: State, tilt: float = 1.0, height: float = 0.5) -> Tensor:
    """The base tilts by more than `tilt` radians, or sinks below that share of its standing height."""
    toppled = -state.projected_gravity[:, 2] < math.cos(tilt)
    return toppled | (base_height(state) < height * state.constants.standing_height)


def contact(state: State, a: str, b: str) -> Tensor:
    """Two entities or bodies touch."""
    return state.contact(a, b)


CATALOGUE: dict[str, Callable[..., Tensor]] = {"fall": fall, "contact": contact}
