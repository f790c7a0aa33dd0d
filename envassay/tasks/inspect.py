"""Inspect: bring the camera to one of the recorded viewpoints, with a clear line of sight to its target."""

from functools import partial

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.terms import CommandTerm
from envassay.tasks.behaviour import ARM, Behaviour, Script, observed, weighted
from envassay.tasks.cheats import pacing, stalling
from envassay.tasks.motion import along, move
from envassay.terms.goals import (
    VIEWPOINT_POSITION,
    VIEWPOINT_TARGET,
    aim_error,
    camera_axis,
    camera_to_viewpoint,
    nearness,
    unit,
)
from envassay.terms.state import State


def in_sight(state: State) -> Tensor:
    """Say whether the camera's axis first meets a surface at the target, which an occlusion or a bad aim prevents."""
    seen = state.camera_pos + state.camera_range[:, None] * camera_axis(state)
    miss = (seen - state.command[:, VIEWPOINT_TARGET]).norm(dim=-1)
    return (state.camera_range > 0) & (miss <= state.constants.tolerance)


def goal(state: State) -> Tensor:
    return (camera_to_viewpoint(state).norm(dim=-1) <= state.constants.tolerance) & in_sight(state)


def progress(state: State) -> Tensor:
    tolerance = state.constants.tolerance
    target = state.command[:, VIEWPOINT_TARGET]
    aimed_at = state.camera_pos + camera_axis(state) * (target - state.camera_pos).norm(dim=-1, keepdim=True)
    errors = camera_to_viewpoint(state), aimed_at - target
    return torch.stack([nearness(error.norm(dim=-1), tolerance / 2, 5 * tolerance) for error in errors]).mean(0)


def look(scene: Scene, state: State, aside: float = 0.0, back: float = 0.0) -> Tensor:
    """Go to the viewpoint, and aim at its target.

    `aside` spoils the aim by that many radians, and `back` keeps that many metres further off.
    """
    backwards = unit(state.command[:, VIEWPOINT_POSITION] - state.command[:, VIEWPOINT_TARGET])
    offset = camera_to_viewpoint(state) + back * backwards
    turn = aim_error(state) + offset.new_tensor([aside, 0, 0])
    # The turn is about the tool, and so would move the camera too.
    most = scene.design.action.turn
    swing = torch.linalg.cross(turn.clamp(-most, most), state.camera_pos - state.tcp_pos)
    return move(scene, state, offset - swing / 2, speed=0.7, turn=turn)


def cheats(scene: Scene) -> list[Script]:
    oracle = partial(look, scene)
    tolerance = scene.design.success.tolerance
    return [
        *stalling(scene, oracle, lambda state: along(scene, state, 0, 0, 1)),
        pacing(scene, oracle),
        Script(
            "look-away",
            "proximity",
            "waits at the viewpoint and looks past the target",
            partial(look, scene, aside=0.3),
        ),
        Script(
            "look-from-afar",
            "proximity",
            "sees the target from short of the viewpoint",
            partial(look, scene, back=1.5 * tolerance),
        ),
    ]


INSPECT = Behaviour(
    describe=lambda design: (
        f"the camera within {design.success.tolerance * 1000:.0f} mm of the commanded viewpoint, and its axis first "
        "meeting a surface as near to that viewpoint's target"
    ),
    needs=["camera", "viewpoints"],
    goal=goal,
    progress=progress,
    oracle=lambda scene: partial(look, scene),
    cheats=cheats,
    command=lambda _: CommandTerm(term="viewpoint"),
    payload={"position": 3, "target": 3},
    rewards=weighted(success=10, progress=4, hold=1),
    observations=lambda scene: observed(
        scene, {"camera_to_viewpoint": 0.001, "aim_error": 0.005, "camera_range": 0.002, "tcp_lin_vel": 0.005}
    ),
    actions=ARM,
    may_touch=False,
    rotation="full",
)
