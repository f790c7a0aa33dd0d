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

# These are columns of an intent, which holds a step along x, y and z, a turn about each, and the grip.
STEP_X = 0
STEP_Z = 2
TURN_Z = 5


def once_a_state(function: Callable[[Scene, State], Tensor]) -> Callable[[Scene, State], Tensor]:
    """Compute a move once for each state. Never write to the result.

    The scripts of a batch share a state, and most of their moves.
    """
    results: WeakKeyDictionary[State, Tensor] = WeakKeyDictionary()

    @wraps(function)
    def cached(scene: Scene, state: State) -> Tensor:
        if state not in results:
            results[state] = function(scene, state)
        return results[state]

    return cached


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
    """Move straight by `offset`, and turn through the rotation vector `turn`.

    By default the tool turns towards the grasp, until it holds on.
    """
    settings = scene.design.action
    step = GAIN * offset / settings.step
    step = step / (step.abs().amax(-1, keepdim=True) / speed).clamp_min(1)
    if turn is None and scene.grasp:
        turn = _turn_to_grasp(scene, state)
    turning = torch.zeros_like(step) if turn is None else (turn / settings.turn).clamp(-1, 1)
    grip = 2.0 * torch.as_tensor(close, device=step.device).expand(len(step)) - 1
    return torch.cat([step, turning, grip[:, None]], -1)


def along(scene: Scene, state: State, *direction: float, close: Tensor | bool = False) -> Tensor:
    """Move in a direction, which is given in steps."""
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
    """Make horizontal vectors out of x and y."""
    return torch.nn.functional.pad(offset, (0, 1))


def alternating(state: State, seconds: float) -> Tensor:
    """Return true for `seconds`, then false for as long, and so on."""
    steps = max(1, round(seconds / state.dt))
    return (state.elapsed // steps) % 2 == 0


def ending(state: State) -> Tensor:
    """Say whether the hold is about to be complete."""
    return state.held >= max(1, state.constants.hold_steps - 4)


class Latch:
    """A latch is a script's memory: on from an event until the next reset, or until `off`. Call it once a step."""

    def __init__(self) -> None:
        self.on: Tensor | None = None

    def __call__(self, state: State, event: Tensor, off: Tensor | None = None) -> Tensor:
        kept = event
        if self.on is not None and self.on.shape == event.shape:
            kept = self.on & (state.elapsed > 0)
        if off is not None:
            kept = kept & ~off
        self.on = event | kept
        return self.on
