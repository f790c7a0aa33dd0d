"""The observation catalogue. Each term returns (worlds,) or (worlds, channels)."""

from collections.abc import Callable
from operator import attrgetter

from torch import Tensor

from envassay.terms.rotations import turn_between
from envassay.terms.state import State


def grasp_offset(state: State) -> Tensor:
    """From the tool to the recorded grasp, as a pose estimator would give it."""
    return state.grasp_pos - state.tcp_pos


def grasp_turn(state: State) -> Tensor:
    """The rotation vector from the tool's orientation to the recorded grasp's."""
    return turn_between(state.tcp_quat, state.grasp_quat)


_STATE_FIELDS = (
    "tcp_pos",
    "tcp_quat",
    "tcp_lin_vel",
    "joint_pos",
    "joint_vel",
    "joint_effort",
    "gripper_width",
    "gripper_closing",
    "grasped",
    "action",
    "object_pos",
    "object_quat",
    "object_lift",
    "object_lin_vel",
    "object_mass",
    "object_friction",
    "held",
)

CATALOGUE: dict[str, Callable[..., Tensor]] = {
    "grasp_offset": grasp_offset,
    "grasp_turn": grasp_turn,
    **{name: attrgetter(name) for name in _STATE_FIELDS},
}
