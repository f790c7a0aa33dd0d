"""Where things stand relative to the command. Observations, rewards and success tests share these."""

import torch
from torch import Tensor

from envassay.terms.rotations import rotate, turn_between
from envassay.terms.state import State, on_device

UPRIGHT = 0.2
"""Radians."""
STILL = 2.5
"""Tolerances a second."""
BEHIND = 0.04
"""Metres from the object's centre to the point that `reach_behind` draws the tool to."""

TURN_SECONDS = 0.5
"""The time constant over which a turn is smoothed, which is about one stroke of a finger."""
RIM = 0.005
"""Metres by which an entity has to rise above its middle to be a container."""
# These are the columns of a command that is a viewpoint.
VIEWPOINT_POSITION = slice(0, 3)
VIEWPOINT_TARGET = slice(3, 6)


def object_to_goal(state: State) -> Tensor:
    """From the object to the commanded place, in x and y. With a target, the command is an offset from its middle."""
    if state.constants.target:
        return state.target_pos[:, :2] + state.command[:, :2] - state.object_pos[:, :2]
    return state.command[:, :2] - state.object_pos[:, :2]


def tool_to_goal(state: State) -> Tensor:
    """Return the offset from the tool, or the base, to the commanded position, in x and y."""
    return state.command[:, :2] - state.tcp_pos[:, :2]


def unit(vectors: Tensor) -> Tensor:
    return vectors / vectors.norm(dim=-1, keepdim=True).clamp_min(1e-9)


def behind_object(state: State) -> Tensor:
    """Return the offset from the tool to the point behind the object, as seen from the goal."""
    back = torch.nn.functional.pad(-BEHIND * unit(object_to_goal(state)), (0, 1))
    return state.object_pos + back - state.tcp_pos


def camera_axis(state: State) -> Tensor:
    return rotate(state.camera_quat, on_device((0, 0, 1), torch.float32, state.camera_quat.device))


def camera_to_viewpoint(state: State) -> Tensor:
    """From the camera to the commanded viewpoint."""
    return state.command[:, VIEWPOINT_POSITION] - state.camera_pos


def aim_error(state: State) -> Tensor:
    """About the rotation vector that would point the camera at the commanded target."""
    return torch.linalg.cross(camera_axis(state), unit(state.command[:, VIEWPOINT_TARGET] - state.camera_pos))


def nearness(distance: Tensor, tolerance: float, scale: float) -> Tensor:
    """Return one within the tolerance, and a value that falls over `scale` metres beyond it."""
    return 1 - torch.tanh((distance - tolerance).clamp_min(0) / scale)


def goal_lift(state: State) -> float:
    """Return how far above its start the object is when it rests at its goal."""
    return state.constants.target.rise if state.constants.target else 0.0


def rests_at_goal(state: State) -> Tensor:
    """Say whether the object is near the commanded place, on its surface, the right way up and no longer moving.

    Inside a container it may lie anywhere, and any way up, but not on the rim.
    """
    constants = state.constants
    target = constants.target
    distance = object_to_goal(state).norm(dim=-1)
    still = state.object_lin_vel.norm(dim=-1) <= constants.tolerance * STILL
    upright = state.object_tilt <= UPRIGHT
    if target is None:
        return (distance <= constants.tolerance) & still & upright & state.contact("object", "table")
    rests = still & state.contact("object", target.entity)
    above_the_surface = state.object_lift - target.rise
    if target.rim > RIM:
        return rests & (distance <= target.room) & (above_the_surface < target.rim / 2)
    return rests & upright & (distance <= min(constants.tolerance, target.room)) & (above_the_surface.abs() < RIM)


def smoothed_turn_rate(state: State) -> Tensor:
    """Update the object's rate of turn about the vertical. Fingers turn it in jerks, so a moment's rate says little."""
    rate = turn_between(state.previous.object_quat, state.object_quat)[:, 2] / state.dt
    return torch.lerp(state.previous.object_turn_rate, rate, min(1.0, state.dt / TURN_SECONDS))
