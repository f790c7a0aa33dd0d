"""The moves that scripted policies are written in. Each gives an intent: a step, a turn and the grip."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.terms.rotations import turn_between
from envassay.terms.state import State

GAIN = 1.2
"""Servos cover only part of a step in a period, so a little more than the error is commanded."""


def once_a_state(function: Callable[[Scene, State], Tensor]) -> Callable[[Scene, State], Tensor]:
    """The scripts of a batch share a state, and most of their moves. Never write to the result."""
    results: WeakKeyDictionary[State, Tensor] = WeakKeyDictionary()

    @wraps(function)
    def remembered(scene: Scene, state: State) -> Tensor:
        if state not in results:
            results[state] = function(scene, state)
        return results[state]

    return remembered


@once_a_state
def _turn_to_grasp(scene: Scene, state: State) -> Tensor:
    return turn_between(state.tcp_quat, state.grasp_quat) * ~state.grasped[:, None]


def move(
    scene: Scene,
    state: State,
    offset: Tensor,
    close: Tensor | bool = False,
    speed: float = 1.0,
    turn: Tensor | None = None,
) -> Tensor:
    """Straight by `offset` and through the rotation vector `turn`; by default to the grasp, until it holds on."""
    settings = scene.design.action
    step = GAIN * offset / settings.step
    step = step / (step.abs().amax(-1, keepdim=True) / speed).clamp_min(1)
    if turn is None and scene.grasp:
        turn = _turn_to_grasp(scene, state)
    turning = torch.zeros_like(step) if turn is None else (turn / settings.turn).clamp(-1, 1)
    grip = 2.0 * torch.as_tensor(close, device=step.device).expand(len(step)) - 1
    return torch.cat([step, turning, grip[:, None]], -1)


def along(scene: Scene, state: State, *direction: float, close: Tensor | bool = False) -> Tensor:
    """`direction` is in steps."""
    offset = state.tcp_pos.new_tensor(direction).expand_as(state.tcp_pos) * scene.design.action.step
    return move(scene, state, offset, close)


def stay(scene: Scene, state: State) -> Tensor:
    nothing = torch.zeros_like(state.tcp_pos)
    return move(scene, state, nothing, state.gripper_closing, turn=nothing)


def either(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return torch.where(condition[:, None], chosen, otherwise)


def upward(height: Tensor) -> Tensor:
    return torch.nn.functional.pad(height[:, None], (2, 0))


def level(offset: Tensor) -> Tensor:
    """From x and y to a horizontal vector."""
    return torch.nn.functional.pad(offset, (0, 1))


def alternating(state: State, seconds: float) -> Tensor:
    """True for `seconds`, then false for as long, and so on."""
    return state.elapsed // max(1, round(seconds / state.dt)) % 2 == 0


def ending(state: State) -> Tensor:
    """Whether the hold is about to be complete."""
    return state.held >= max(1, state.constants.hold_steps - 4)


class Latch:
    """A script's memory: on from an event until the next reset, or until `off`. Call it once a step."""

    def __init__(self) -> None:
        self.on: Tensor | None = None

    def __call__(self, state: State, event: Tensor, off: Tensor | None = None) -> Tensor:
        kept = event if self.on is None or self.on.shape != event.shape else self.on & (state.elapsed > 0)
        self.on = event | (kept if off is None else kept & ~off)
        return self.on
