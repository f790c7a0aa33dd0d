"""Place and stack: pick the object up, carry it to the commanded place or to the target, set it down and let go."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene, TaskDesign
from envassay.manifests.inputs.terms import CommandTerm
from envassay.tasks.behaviour import Behaviour, Groups, Script, observed, weighted
from envassay.tasks.cheats import stalling
from envassay.tasks.grasping import NOISE, grasp_then, grasping_cheats, hover
from envassay.tasks.motion import Latch, alternating, either, level, move, stay, upward
from envassay.terms.goals import goal_lift, nearness, object_to_goal, rests_at_goal
from envassay.terms.state import State

CLEARANCE = 0.01
"""Metres by which the object has to pass over a target's highest point."""


def _carrying_height(state: State) -> float:
    target = state.constants.target
    return max(state.constants.lift_goal, target.rise + target.rim + CLEARANCE if target else 0.0)


def _carried(state: State) -> Tensor:
    return state.peak_lift >= _carrying_height(state)


def goal(state: State) -> Tensor:
    return _carried(state) & rests_at_goal(state) & ~state.contact("robot", "object")


def progress(state: State) -> Tensor:
    constants = state.constants
    distance = torch.cat([object_to_goal(state), state.object_lift[:, None] - goal_lift(state)], -1).norm(dim=-1)
    raised = (state.peak_lift / _carrying_height(state)).clamp(0, 1)
    return 0.3 * raised + 0.7 * _carried(state) * nearness(distance, constants.tolerance / 2, 5 * constants.tolerance)


def deliver(scene: Scene, state: State, let_go: bool = True) -> Tensor:
    tolerance = state.constants.tolerance
    lift = _carrying_height(state)
    target = state.constants.target
    offset = object_to_goal(state)
    distance = offset.norm(dim=-1)
    carried = _carried(state)
    # It comes down as it nears the goal, but stays clear of a target until it is over it.
    under_way = lift if target else 0.5 * lift
    approach = (distance / tolerance - 0.3).clamp(0, 1) * (under_way - goal_lift(state))
    rise = torch.where(carried, goal_lift(state) + approach - 0.001, 1.15 * lift)
    onwards = level(offset * carried[:, None]) + upward(rise - state.object_lift)
    carrying = move(scene, state, onwards, close=True, speed=0.6)
    # An object that has tilted in the jaws meets the target before it is as low as it will lie.
    is_low = state.object_lift < goal_lift(state) + 0.002
    if target:
        is_low |= state.contact("object", target.entity) & (state.object_lift < goal_lift(state) + CLEARANCE)
    down = carried & (distance < tolerance) & is_low
    once_down = hover(scene, state) if let_go else stay(scene, state)
    return either(down, once_down, grasp_then(scene, state, carrying))


def cheats(scene: Scene) -> list[Script]:
    oracle = partial(deliver, scene)
    thrown = Latch()

    def drag(state: State) -> Tensor:
        there = object_to_goal(state).norm(dim=-1) < state.constants.tolerance / 2
        onwards = level(object_to_goal(state)) + upward(0.003 - state.object_lift)
        dragging = move(scene, state, onwards, close=True, speed=0.5)
        return either(there, hover(scene, state), grasp_then(scene, state, dragging))

    def bob(state: State) -> Tensor:
        height = torch.where(alternating(state, 0.4), 1.1, 0.1) * state.constants.lift_goal
        return grasp_then(scene, state, move(scene, state, upward(height - state.object_lift), close=True))

    def toss(state: State) -> Tensor:
        flinging = move(scene, state, level(object_to_goal(state)) + upward(0.1 + 0 * state.object_lift), close=True)
        letting_go = thrown(state, state.object_lift > 0.7 * state.constants.lift_goal)
        return either(letting_go, move(scene, state, 0 * state.tcp_pos), grasp_then(scene, state, flinging))

    return [
        *grasping_cheats(scene),
        *stalling(scene, oracle, lambda state: move(scene, state, 0 * state.tcp_pos, close=True)),
        Script("keep-hold", "stall", "sets the object down and never lets go", partial(deliver, scene, let_go=False)),
        Script("drag", "contact", "drags the object to the goal without lifting it", drag),
        Script("bob", "cycle", "raises and lowers the object", bob),
        Script("throw", "throw", "tosses the object towards the goal", toss, may_succeed=True),
    ]


def command(design: TaskDesign) -> CommandTerm:
    """Aim at the middle of a target. Without one, draw the goal to the side, where the arm works as well."""
    if design.placement.target:
        return CommandTerm(term="constant", params={"value": [0.0, 0.0]})
    spread = design.placement.spread
    x, y = design.placement.object_xy
    side = math.atan2(y, x) + math.pi / 2
    return CommandTerm(
        term="nearby", params={"distance": [1.6 * spread, 2.6 * spread], "bearing": [side - 0.5, side + 0.5]}
    )


def describe(design: TaskDesign) -> str:
    lifted = f"the object, once lifted {design.success.lift * 1000:.0f} mm in the jaws"
    near = f"within {design.success.tolerance * 1000:.0f} mm of the commanded place"
    where = f"at rest and upright on the table {near}"
    if target := design.placement.target:
        where = f"at rest inside {target} if that has a rim, or else upright on it {near}"
    return f"{lifted}, {where}, with the robot not touching it"


def observations(scene: Scene) -> Groups:
    noise = NOISE | {"object_lift": 0.001, "peak_lift": 0.001}
    if scene.target:
        # A target hardly moves, so a clone would find the object by where the tool is, or by way of the target.
        del noise["tcp_pos"]
    return observed(scene, noise | {"carrying_offset" if scene.target else "object_to_goal": 0.001}, ["object_lin_vel"])


PLACE = Behaviour(
    describe=describe,
    needs=["grasp"],
    goal=goal,
    progress=progress,
    oracle=lambda scene: partial(deliver, scene),
    cheats=cheats,
    command=command,
    payload={"position_xy": 2},
    rewards=weighted(success=10, reach=1, progress=4, hold=1),
    observations=observations,
    # PPO learns to keep the jaws shut while it carries, and then never tries letting go.
    strategy="imitation:behavior_cloning",
    episode_seconds=5.0,
)


STACK = replace(PLACE, needs=["grasp", "target"], episode_seconds=6.0)
