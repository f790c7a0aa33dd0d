"""Terms that measure what those of mjlab's Lift-Cube-Yam do. The project under test gets a copy of this file."""

import torch
from torch import Tensor

from envassay import State


def hand_to_cube(state: State) -> Tensor:
    return state.object_pos - state.tcp_pos


def cube_to_goal(state: State) -> Tensor:
    return torch.nn.functional.pad(state.command, (2, 0)) - state.object_pos


def _near(offset: Tensor, width: float) -> Tensor:
    return (-offset.square().sum(-1) / width**2).exp()


def staged(state: State) -> Tensor:
    return _near(hand_to_cube(state), 0.2) * (1 + _near(cube_to_goal(state), 0.3))


def precise(state: State) -> Tensor:
    return _near(cube_to_goal(state), 0.05)


class NearLimits:
    def __init__(self, ranges: list[list[float]]) -> None:
        self.ranges = ranges

    def bind(self, scene: object) -> None:
        low, high = torch.tensor(self.ranges, device=scene.device).T
        self.middle = (low + high) / 2
        self.half = 0.9 * (high - low) / 2

    def __call__(self, state: State) -> Tensor:
        return ((state.joint_pos[:, : len(self.half)] - self.middle).abs() - self.half).clamp_min(0).sum(-1)


def too_fast(state: State) -> Tensor:
    return (state.joint_vel.abs() - 0.5).clamp_min(0).square().sum(-1)
