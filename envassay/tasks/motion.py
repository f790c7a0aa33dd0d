"""Task-space moves that scripted policies are written in."""

import torch
from torch import Tensor

from envassay.manifests.design import Scene
from envassay.terms.rotations import turn_between
from envassay.terms.state import State

GAIN = 1.2
"""Servos cover only part of a step in a period, so a little more than the error is commanded."""


def move(scene: Scene, state: State, offset: Tensor, close: Tensor | bool, speed: float = 1.0) -> Tensor:
    """The action that moves the tool straight by `offset`, keeping it turned to the grasp until it holds on."""
    settings = scene.design.action
    step = GAIN * offset / settings.step
    step = step / (step.abs().amax(-1, keepdim=True) / speed).clamp_min(1)
    turn = step[:, :0]
    if settings.rotation != "none":
        turn = (turn_between(state.tcp_quat, state.grasp_quat) / settings.turn).clamp(-1, 1) * ~state.grasped[:, None]
        turn = turn[:, 2:] if settings.rotation == "yaw" else turn
    grip = 2.0 * torch.as_tensor(close, device=step.device).expand(len(step)) - 1
    return torch.cat([step, turn, grip[:, None]], -1)


def upward(height: Tensor) -> Tensor:
    return torch.nn.functional.pad(height[:, None], (2, 0))


def alternating(state: State, seconds: float) -> Tensor:
    """True for `seconds`, then false for as long, and so on."""
    return state.elapsed // max(1, round(seconds / state.dt)) % 2 == 0
