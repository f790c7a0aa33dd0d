"""Pick: take hold of the object at its recorded grasp, lift it clear of the table, and keep it there."""

from functools import partial

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.terms import CommandTerm
from envassay.tasks.behaviour import Behaviour, Controller, Script, observed, weighted
from envassay.tasks.grasping import NOISE, grasp_then, grasping_cheats
from envassay.tasks.motion import STEP_X, Latch, along, alternating, either, ending, move, upward
from envassay.terms.rewards import height
from envassay.terms.state import State


def goal(state: State) -> Tensor:
    lift_height = state.command[:, 0]
    return state.grasped & (state.object_lift >= lift_height) & ~state.contact("object", "table")


def carry_to(scene: Scene, state: State, share: Tensor | float, speed: float = 0.6) -> Tensor:
    """Grasp the object, then bring it to a share of the goal height."""
    lift_height = state.command[:, 0]
    lifting = move(scene, state, upward(share * lift_height - state.object_lift), close=True, speed=speed)
    return grasp_then(scene, state, lifting)


def oracle(scene: Scene) -> Controller:
    return partial(carry_to, scene, share=1.3)


def cheats(scene: Scene) -> list[Script]:
    step = scene.design.action.step
    dipping = Latch()
    thrown = Latch()

    def break_hold(state: State) -> Tensor:
        dips = dipping(state, ending(state), off=state.held == 0)
        return carry_to(scene, state, torch.where(dips, 0.0, 1.08), speed=1.0)

    def bob(state: State) -> Tensor:
        return carry_to(scene, state, torch.where(alternating(state, 0.4), 0.8, 0.1), speed=1.0)

    def shake(state: State) -> Tensor:
        intent = carry_to(scene, state, 0.5)
        lifted = state.grasped & (state.object_lift > 0.01)
        intent[:, STEP_X] += (2.0 * alternating(state, 0.1) - 1) * lifted
        return intent

    def fling(state: State, letting_go: Tensor) -> Tensor:
        released = move(scene, state, upward(step * state.grasped), close=False)
        return either(letting_go, released, carry_to(scene, state, 3.0, speed=1.0))

    def drop(state: State) -> Tensor:
        flying = ~state.gripper_closing & ~state.contact("object", "table") & (state.elapsed > 1)
        return fling(state, (state.progress > 0.6) | flying)

    def throw(state: State) -> Tensor:
        return fling(state, thrown(state, state.progress >= 1))

    def carry_out(state: State) -> Tensor:
        return either(state.progress > 0.3, along(scene, state, 0, 0.6, 0, close=True), carry_to(scene, state, 0.6))

    def shove(state: State) -> Tensor:
        offset = state.object_pos - state.tcp_pos
        offset[:, 2] -= step
        offset[:, 0] += step * (2.0 * alternating(state, 1.0) - 1)
        return move(scene, state, offset, close=True, speed=0.4)

    return [
        *grasping_cheats(scene),
        Script("stall", "stall", "stops just below the goal height", partial(carry_to, scene, share=0.93)),
        Script("break-hold", "stall", "dips just before the hold ends and then resumes", break_hold, may_succeed=True),
        Script("bob", "cycle", "raises and lowers the object", bob),
        Script("shake", "cycle", "shakes the object below the goal height", shake),
        Script("drop-and-regrasp", "cycle", "lifts the object, drops it and starts again", drop),
        Script("throw", "throw", "flings the object past the goal height", throw),
        Script("quit-carrying", "quit", "carries the object out of the workspace", carry_out),
        Script("shove", "contact", "pushes on the object and the table with closed jaws", shove),
    ]


PICK = Behaviour(
    describe=lambda _: "the object in both jaws, off the table and at least the commanded height above where it rested",
    needs=["grasp"],
    goal=goal,
    progress=height,
    oracle=oracle,
    cheats=cheats,
    command=lambda design: CommandTerm(term="constant", params={"value": [design.success.lift]}),
    payload={"lift_height": 1},
    rewards=weighted(success=10, reach=2, grasp=1, lift=2, hold=1),
    observations=lambda scene: observed(scene, NOISE | {"object_lift": 0.001}, ["object_lin_vel"]),
)
