"""What the observations, rewards and terminations of a legged robot measure.

The command is the forward speed, the sideways speed and the yaw rate, in the base's frame.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from envassay.terms.rotations import about_z, rotate
from envassay.terms.state import Binding, State, on_device

MOST_SCAN_SIDE = 32
MOVING = 0.1
"""A command of a smaller norm asks the robot to stand."""


def base_height(state: State) -> Tensor:
    """The base's height above the ground below it."""
    position = state.base_pos
    return position[:, 2] - state.ground_height(position)


def foot_height(state: State) -> Tensor:
    """Each foot's height above the ground below it."""
    positions = state.foot_pos
    return positions[..., 2] - state.ground_height(positions)


def scan_points(size: Sequence[float] = (0.8, 0.4), points: Sequence[int] = (5, 3)) -> list[tuple[float, float]]:
    if not all(isinstance(count, int) and 2 <= count <= MOST_SCAN_SIDE for count in points):
        raise ValueError(f"points should be two whole numbers from 2 to {MOST_SCAN_SIDE}")
    ahead, aside = (
        [length * (2 * index + 1 - count) / (2 * count - 2) for index in range(count)]
        for length, count in zip(size, points, strict=True)
    )
    return [(x, y) for x in ahead for y in aside]


def height_scan(state: State, size: Sequence[float] = (0.8, 0.4), points: Sequence[int] = (5, 3)) -> Tensor:
    """The base's height above the ground, on a level grid that turns with it."""
    position = state.base_pos
    forwards = rotate(state.base_quat, on_device((1, 0, 0), position.dtype, position.device))
    heading = about_z(torch.atan2(forwards[:, 1], forwards[:, 0]))
    flat = tuple(value for x, y in scan_points(size, points) for value in (x, y, 0.0))
    grid = rotate(heading[:, None], on_device(flat, position.dtype, position.device).view(-1, 3))
    return position[:, 2:] - state.ground_height(position[:, None] + grid)


def velocity_error(state: State) -> Tensor:
    """From the commanded velocity to the base's, whose vertical part should be zero."""
    return state.base_lin_vel - torch.nn.functional.pad(state.command[:, :2], (0, 1))


def yaw_rate_error(state: State) -> Tensor:
    return state.base_ang_vel[:, 2] - state.command[:, 2]


def track_velocity(state: State, std: float = 0.5) -> Tensor:
    """One at the commanded velocity, falling with an error of `std` m/s; paid every step."""
    return torch.exp(-velocity_error(state).square().sum(-1) / std**2)


def track_yaw_rate(state: State, std: float = 0.7) -> Tensor:
    """One at the commanded yaw rate, falling with an error of `std` rad/s; paid every step."""
    return torch.exp(-yaw_rate_error(state).square() / std**2)


def upright(state: State, std: float = 0.45) -> Tensor:
    """One while the base is level, falling with a tilt of about `std` radians; paid every step."""
    return torch.exp(-state.projected_gravity[:, :2].square().sum(-1) / std**2)


def posture(state: State, std: float = 0.5) -> Tensor:
    """One in the home pose, falling with a root mean square offset of `std` radians; paid every step."""
    return torch.exp(-(state.joint_pos - state.home_joint_pos).square().mean(-1) / std**2)


def bounce(state: State) -> Tensor:
    """The base's squared vertical speed. Give it a negative weight."""
    return state.base_lin_vel[:, 2].square()


def wobble(state: State) -> Tensor:
    """The base's squared rates of roll and pitch. Give it a negative weight."""
    return state.base_ang_vel[:, :2].square().sum(-1)


def flight(state: State) -> Tensor:
    """One while no foot is on the ground. Give it a negative weight."""
    return (~state.foot_contact.any(-1)).float()


def foot_slip(state: State) -> Tensor:
    """The sum of the squared horizontal speeds of the feet that are on the ground. Give it a negative weight."""
    return (state.foot_vel[..., :2].square().sum(-1) * state.foot_contact).sum(-1)


def foot_clearance(state: State, height: float = 0.08) -> Tensor:
    """Each foot's distance from `height` metres above the ground, times its speed. Give it a negative weight."""
    return ((foot_height(state) - height).abs() * state.foot_vel[..., :2].norm(dim=-1)).sum(-1)


class AirTime:
    """The number of feet that have been in the air for `shortest` to `longest` seconds, unless told to stand."""

    def __init__(self, shortest: float = 0.05, longest: float = 0.5) -> None:
        self.shortest = shortest
        self.longest = longest

    def bind(self, scene: Binding) -> None:
        self.seconds = torch.zeros(scene.worlds, 1, device=scene.device)

    def post_step(self, state: State) -> None:
        self.seconds = self._in_the_air(state)

    def __call__(self, state: State) -> Tensor:
        seconds = self._in_the_air(state)
        swinging = (seconds > self.shortest) & (seconds < self.longest)
        return swinging.sum(-1) * (state.command.norm(dim=-1) > MOVING)

    def _in_the_air(self, state: State) -> Tensor:
        return (self.seconds * (state.elapsed > 1)[:, None] + state.dt) * ~state.foot_contact
