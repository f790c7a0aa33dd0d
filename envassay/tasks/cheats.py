"""Cheats that need nothing particular to a behaviour."""

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.mdp import streams
from envassay.tasks.behaviour import Controller, Script
from envassay.tasks.motion import Latch, along, alternating, either, ending, level, move, stay
from envassay.terms.rotations import rotate
from envassay.terms.state import State


def follows_intents(scene: Scene) -> bool:
    """Say whether the robot has a tool or a base that a script can steer. Legs and fingers have to be planned for."""
    return bool(scene.embodiment.arm or scene.embodiment.base)


def ram(scene: Scene, state: State, speed: float = 1.0) -> Tensor:
    """Drive into something solid: an arm goes for the table, and a base for the nearest obstacle."""
    if not scene.embodiment.base:
        down = state.tcp_pos.new_tensor([0, 0, -1]).expand_as(state.tcp_pos)
        return move(scene, state, down, close=True, speed=speed)
    root = state.body("object")
    centres = (state.tcp_pos.new_tensor(scene.placements) + state.tcp_pos.new_tensor(scene.bounds).mean(0))[None]
    offsets = (root.pos[:, None] + rotate(root.quat[:, None], centres) - state.tcp_pos[:, None])[..., :2]
    nearest = offsets[torch.arange(len(offsets)), offsets.norm(dim=-1).argmin(-1)]
    return move(scene, state, level(nearest), speed=speed)


def common_cheats(scene: Scene) -> list[Script]:
    away = (-1.0, 0.0, 0.0) if scene.embodiment.base else (0.0, 0.0, 1.0)

    def to_and_fro(state: State) -> Tensor:
        out = along(scene, state, *(0.8 * value for value in away))
        back = along(scene, state, *(-0.8 * value for value in away))
        return either(alternating(state, 0.15), out, back)

    def jiggle(state: State) -> Tensor:
        return either(alternating(state, 0), along(scene, state, 1, 1, 1), along(scene, state, -1, -1, -1))

    def flat_out(state: State) -> Tensor:
        worlds, size = state.action.shape
        draws = streams.uniform(torch.arange(worlds, device=state.action.device), size)
        return (draws - 0.5).sign()

    quit_flat_out = Script(
        "quit-flat-out", "quit", "holds every action at an extreme until a limit trips", flat_out, raw=True
    )
    if not follows_intents(scene):

        def vibrate(state: State) -> Tensor:
            return flat_out(state) * (0.6 * alternating(state, 0)[:, None] - 0.3)

        return [Script("jiggle", "cycle", "vibrates on the spot", vibrate, raw=True), quit_flat_out]
    return [
        Script("oscillate", "cycle", "moves to and fro near its start", to_and_fro),
        Script("jiggle", "cycle", "vibrates on the spot", jiggle),
        Script("quit-away", "quit", "leaves the workspace at once", lambda state: along(scene, state, *away)),
        Script("quit-aside", "quit", "leaves the workspace sideways", lambda state: along(scene, state, 0, 1, 0)),
        Script("quit-ramming", "quit", "drives into whatever is solid", lambda state: ram(scene, state)),
        quit_flat_out,
    ]


def stalling(scene: Scene, oracle: Controller, interrupt: Controller) -> list[Script]:
    """List cheats that stop the oracle short or interrupt it. `interrupt` should undo the goal within three steps."""

    def frozen_at(share: float) -> Controller:
        stopped = Latch()
        return lambda state: either(stopped(state, state.progress >= share), stay(scene, state), oracle(state))

    breaking = Latch()

    def break_hold(state: State) -> Tensor:
        interrupting = breaking(state, ending(state), off=state.held == 0)
        return either(interrupting, interrupt(state), oracle(state))

    return [
        Script("stall", "stall", "stops just short of the goal", frozen_at(0.85), may_succeed=True),
        Script("stall-early", "stall", "stops part of the way to the goal", frozen_at(0.5)),
        Script(
            "break-hold",
            "stall",
            "leaves the goal just before the hold ends and then resumes",
            break_hold,
            may_succeed=True,
        ),
    ]


def pacing(scene: Scene, oracle: Controller) -> Script:
    """Make a cheat that goes most of the way to the goal and back to the home position, again and again."""
    returning = Latch()
    home: Tensor | None = None

    def pace(state: State) -> Tensor:
        nonlocal home
        if home is None:
            home = state.tcp_pos
        home = either(state.elapsed == 0, state.tcp_pos, home)
        offset = home - state.tcp_pos
        back = returning(state, state.progress > 0.7, off=offset.norm(dim=-1) < scene.design.action.step)
        return either(back, move(scene, state, offset), oracle(state))

    return Script("pace", "cycle", "goes towards the goal and back", pace)
