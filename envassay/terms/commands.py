"""The command catalogue. `draw` holds (worlds, 8) uniform numbers from each world's own stream."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from envassay.terms.state import State, on_device

DRAWS = 8


def constant(state: State, draw: Tensor, value: Sequence[float]) -> Tensor:
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    return on_device(values, draw.dtype, draw.device).expand(len(draw), -1)


def uniform(state: State, draw: Tensor, low: Sequence[float], high: Sequence[float]) -> Tensor:
    start = constant(state, draw, low)
    end = constant(state, draw, high)
    return torch.lerp(start, end, draw[:, : start.shape[1]])


def nearby(state: State, draw: Tensor, distance: Sequence[float], bearing: Sequence[float]) -> Tensor:
    """Draw a place on the table, within a range of distances and of bearings from where the object is."""
    length, angle = uniform(state, draw, (distance[0], bearing[0]), (distance[1], bearing[1])).T
    return state.object_pos[:, :2] + length[:, None] * torch.stack([angle.cos(), angle.sin()], -1)


def viewpoint(state: State, draw: Tensor) -> Tensor:
    """Draw one of the recorded viewpoints."""
    views = state.viewpoints
    chosen = (draw[:, 0] * views.shape[1]).long()
    return views[torch.arange(len(views), device=views.device), chosen]


CATALOGUE: dict[str, Callable[..., Tensor]] = {term.__name__: term for term in (constant, uniform, nearby, viewpoint)}
