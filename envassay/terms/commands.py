"""The command catalogue. `draw` holds (worlds, 8) uniform numbers from each world's own stream."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from envassay.terms.state import State, on_device

DRAWS = 8
BRISK = 0.7
"""The least share of the top speed that an episode's first velocity has."""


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


def velocity(
    state: State, draw: Tensor, forward: float, sideways: float, yaw_rate: float, stand: float = 0.1
) -> Tensor:
    """Draw a velocity from the ellipse with those two top speeds, and a yaw rate. A share `stand` of them are zero.

    An episode's first lies in the outer part of the ellipse, so that standing still never follows all of them.
    """
    bearing, radius, turn, chance = draw[:, :4].T
    is_first = state.elapsed == 0
    share = torch.where(is_first, BRISK + (1 - BRISK) * radius, radius.sqrt())
    angle = 2 * math.pi * bearing
    parts = [forward * share * angle.cos(), sideways * share * angle.sin(), yaw_rate * (2 * turn - 1)]
    return torch.stack(parts, -1) * (is_first | (chance >= stand))[:, None]


def demanding_velocity(state: State, draw: Tensor, forward: float, sideways: float, yaw_rate: float) -> Tensor:
    """Draw a velocity near the top forward or backward speed, with some sideways speed and a quick turn."""
    along, aside, turn = (2 * draw[:, :3] - 1).T
    outer = [torch.copysign(BRISK + (1 - BRISK) * share.abs(), share) for share in (along, turn)]
    room = (1 - outer[0].square()).sqrt()
    return torch.stack([forward * outer[0], sideways * room * aside, yaw_rate * outer[1]], -1)


CATALOGUE: dict[str, Callable[..., Tensor]] = {
    term.__name__: term for term in (constant, uniform, nearby, viewpoint, velocity, demanding_velocity)
}
