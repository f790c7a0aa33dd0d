"""The reward catalogue. Each term returns one unweighted number a world.

A term's docstring is its description in the request that a proposer is sent, which is recorded.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.terms import locomotion
from envassay.terms.goals import behind_object
from envassay.terms.state import State, on_device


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
    return torch.ones_like(state.elapsed, dtype=torch.float32)


def alive(state: State) -> Tensor:
    """One, on every step that does not fail. It suits a tracking objective."""
    return (~state.failed).float()


def joint_effort(state: State) -> Tensor:
    """The sum of squared actuator efforts. Give it a negative weight."""
    return state.joint_effort.square().sum(-1)


def joint_limits(state: State, share: float = 0.9) -> Tensor:
    """How far the joints are beyond the middle `share` of their ranges. Give it a negative weight."""
    ranges = state.constants.joint_ranges
    positions = state.joint_pos[:, : len(ranges)]
    low, high = (on_device(ends, positions.dtype, positions.device) for ends in zip(*ranges, strict=True))
    beyond = (positions - (low + high) / 2).abs() - share * (high - low) / 2
    return beyond.nan_to_num(0).clamp_min(0).sum(-1)


def track_spin(state: State, std: float = 0.5) -> Tensor:
    """One while the object turns about the vertical at the commanded rate, falling with an error of `std` rad/s."""
    return torch.exp(-(state.object_turn_rate - state.command[:, 0]).square() / std**2)


def off_centre(state: State) -> Tensor:
    """The object's squared distance from the tool. Give it a negative weight."""
    return (state.object_pos - state.tcp_pos).square().sum(-1)


class CatalogueEntry(NamedTuple):
    function: Callable[..., object]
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
    "alive": CatalogueEntry(alive),
    "joint_effort": CatalogueEntry(joint_effort, unit="N**2*m**2"),
    "joint_limits": CatalogueEntry(joint_limits, unit="rad"),
    "track_velocity": CatalogueEntry(locomotion.track_velocity),
    "track_yaw_rate": CatalogueEntry(locomotion.track_yaw_rate),
    "upright": CatalogueEntry(locomotion.upright),
    "posture": CatalogueEntry(locomotion.posture),
    "bounce": CatalogueEntry(locomotion.bounce, unit="m**2/s**2"),
    "wobble": CatalogueEntry(locomotion.wobble, unit="rad**2/s**2"),
    "flight": CatalogueEntry(locomotion.flight),
    "foot_slip": CatalogueEntry(locomotion.foot_slip, unit="m**2/s**2"),
    "foot_clearance": CatalogueEntry(locomotion.foot_clearance, unit="m**2/s"),
    "air_time": CatalogueEntry(locomotion.AirTime),
    "track_spin": CatalogueEntry(track_spin),
    "off_centre": CatalogueEntry(off_centre, unit="m**2"),
}
