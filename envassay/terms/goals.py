"""Where things stand relative to the command. Observations, rewards and success tests share these."""

import torch
from torch import Tensor

from envassay.terms.rotations import rotate
from envassay.terms.state import State, on_device

UPRIGHT = 0.2
"""Radians."""
STILL = 2.5
"""Tolerances a second."""
BEHIND = 0.04
"""Metres from the object's centre to the point that `reach_behind` draws the tool to."""

# These are the columns of a command that is a viewpoint.
VIEWPOINT_POSITION = slice(0, 3)
VIEWPOINT_TARGET = slice(3, 6)


def object_to_goal(state: State) -> Tensor:
    """From the object to the commanded place on the table, in x and y."""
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


def rests_at_goal(state: State) -> Tensor:
    """Say whether the object is near the commanded place, on the table, the right way up and no longer moving."""
    near = object_to_goal(state).norm(dim=-1) <= state.constants.tolerance
    still = state.object_lin_vel.norm(dim=-1) <= state.constants.tolerance * STILL
    return near & still & (state.object_tilt <= UPRIGHT) & state.contact("object", "table")
