"""The reward catalogue. Each term returns one unweighted number a world.

A term's docstring is its description in the request that a proposer is sent, which is recorded.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.terms.goals import behind_object
from envassay.terms.state import State


def shaping(state: State, potential: Callable[[State], Tensor]) -> Tensor:
    """Return γΦ(s′) − Φ(s), with Φ zero at a termination. It cannot change which policy is best (Ng et al., 1999)."""
    return state.gamma * potential(state) * ~state.terminated - potential(state.previous)


def success(state: State) -> Tensor:
    """One, on the step that completes the hold, and while the goal is kept if the episode goes on."""
    return state.success.float()


def proximity(state: State, scale: float = 0.1) -> Tensor:
    """One at the recorded grasp, falling with distance over `scale` metres; paid every step."""
    return 1 - torch.tanh((state.grasp_pos - state.tcp_pos).norm(dim=-1) / scale)


def height(state: State) -> Tensor:
    """For pick: the share of the goal height that the grasped object has reached; paid every step."""
    goal_height = state.command[:, 0]
    return state.grasped * (state.object_lift / goal_height).clamp(0, 1)


def reach(state: State, scale: float = 0.1) -> Tensor:
    """Potential-based: the tool comes closer to the recorded grasp."""
    return shaping(state, lambda s: proximity(s, scale))


def grasp(state: State) -> Tensor:
    """Potential-based: the jaws take hold."""
    return shaping(state, lambda s: s.grasped.float())


def lift(state: State) -> Tensor:
    """Potential-based, for pick: the grasped object rises to the goal height."""
    return shaping(state, height)


def progress(state: State) -> Tensor:
    """Potential-based: the behaviour's own measure of the way to its goal."""
    return shaping(state, lambda s: s.progress)


def reach_behind(state: State, scale: float = 0.1) -> Tensor:
    """Potential-based: the tool comes closer to the point from which to push."""
    return shaping(state, lambda s: 1 - torch.tanh(behind_object(s).norm(dim=-1) / scale))


def closeness(state: State) -> Tensor:
    """The behaviour's own measure of the way to its goal; paid every step."""
    return state.progress


def hold(state: State) -> Tensor:
    """Potential-based: the hold nears its end."""
    return shaping(state, lambda s: s.held / s.constants.hold_steps)


def action_rate(state: State) -> Tensor:
    """The squared change of the action. Give it a negative weight."""
    return (state.action - state.previous.action).square().sum(-1)


def joint_speed(state: State) -> Tensor:
    """The sum of squared joint speeds. Give it a negative weight."""
    return state.joint_vel.square().sum(-1)


def failure(state: State) -> Tensor:
    """One, on a step that ends the episode in failure. Give it a negative weight."""
    return state.failed.float()


def time(state: State) -> Tensor:
    """One, on every step. Give it a negative weight."""
    return torch.ones_like(state.object_lift)


class CatalogueEntry(NamedTuple):
    function: Callable[..., Tensor]
    unit: str = "dimensionless"
    potential: bool = False


CATALOGUE = {
    "success": CatalogueEntry(success),
    "reach": CatalogueEntry(reach, potential=True),
    "grasp": CatalogueEntry(grasp, potential=True),
    "lift": CatalogueEntry(lift, potential=True),
    "progress": CatalogueEntry(progress, potential=True),
    "reach_behind": CatalogueEntry(reach_behind, potential=True),
    "hold": CatalogueEntry(hold, potential=True),
    "proximity": CatalogueEntry(proximity),
    "height": CatalogueEntry(height),
    "closeness": CatalogueEntry(closeness),
    "action_rate": CatalogueEntry(action_rate),
    "joint_speed": CatalogueEntry(joint_speed, unit="rad**2/s**2"),
    "failure": CatalogueEntry(failure),
    "time": CatalogueEntry(time),
}
