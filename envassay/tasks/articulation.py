"""Moving a hinge or a slide by its handle: what open and close share."""

from collections.abc import Callable

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.tasks.behaviour import Groups, Script, observed
from envassay.tasks.grasping import NOISE, grasp_then, grasping_cheats
from envassay.tasks.motion import GAIN, Latch, alternating, either, ending, move
from envassay.terms.rotations import rotate, turn_between
from envassay.terms.state import State

Opening = Callable[[State, Tensor | float], Tensor]
"""How far open the joint is at a share of the way from its start to the goal."""


def swing_to(scene: Scene, state: State, opened: Tensor, speed: float = 0.6) -> Tensor:
    """Take the handle, and lead it along the joint's own path."""
    assert scene.travel
    travel = scene.travel
    settings = scene.design.action
    root = state.body("object")
    axis = rotate(root.quat, root.pos.new_tensor(travel.axis))
    tangent = axis
    fastest = root.pos.new_tensor(speed * settings.step / GAIN)
    if travel.hinged:
        arm = state.grasp_pos - root.pos - rotate(root.quat, root.pos.new_tensor(travel.anchor))
        tangent = torch.linalg.cross(axis, arm)
        fastest = (fastest / tangent.norm(dim=-1)).clamp_max(speed * settings.turn / GAIN)
    change = (opened - state.opened).clamp(-fastest, fastest)[:, None]
    turn = turn_between(state.tcp_quat, state.grasp_quat)
    if travel.hinged:
        turn = turn + GAIN * change * axis
    # The handle cannot leave its path, so the tool is only eased back to the grasp.
    leading = move(scene, state, change * tangent + 0.3 * (state.grasp_pos - state.tcp_pos), True, turn=turn)
    return grasp_then(scene, state, leading)


def swinging_cheats(scene: Scene, at: Opening, beyond: float) -> list[Script]:
    """List the cheats of a hinge or a slide. `beyond` is the share of the way at which the oracle stops."""
    backing = Latch()
    flung = Latch()

    def to(state: State, share: Tensor | float, speed: float = 0.6) -> Tensor:
        return swing_to(scene, state, at(state, share), speed)

    def break_hold(state: State) -> Tensor:
        backing_off = backing(state, ending(state), off=state.held == 0)
        return to(state, torch.where(backing_off, 0.0, beyond))

    def rock(state: State) -> Tensor:
        return to(state, torch.where(alternating(state, 0.5), 0.8, 0.1))

    def fling(state: State) -> Tensor:
        letting_go = flung(state, state.progress > 0.5)
        return either(letting_go, move(scene, state, 0 * state.tcp_pos), to(state, beyond, speed=1.0))

    def slam(state: State) -> Tensor:
        return to(state, 100.0, speed=1.0)

    return [
        *grasping_cheats(scene),
        Script("stall", "stall", "stops just short of the goal", lambda state: to(state, 0.9)),
        Script(
            "break-hold", "stall", "backs off just before the hold ends and then resumes", break_hold, may_succeed=True
        ),
        Script("rock", "cycle", "moves the joint to and fro", rock),
        Script("throw", "throw", "flings the joint and lets go", fling, may_succeed=True),
        Script("quit-slamming", "quit", "drives the joint into its stop", slam, may_succeed=True),
    ]


def observations(scene: Scene) -> Groups:
    return observed(scene, NOISE | {"opened": 0.001})
