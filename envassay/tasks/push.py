"""Push: slide the object to the commanded place with closed jaws, without toppling it."""

import math
from functools import partial

import torch
from torch import Tensor

from envassay.manifests.evidence.safety import MONITORS
from envassay.manifests.inputs.design import Scene, TaskDesign
from envassay.manifests.inputs.terms import CommandTerm
from envassay.tasks.behaviour import ARM, Behaviour, Script, observed, weighted
from envassay.tasks.cheats import stalling
from envassay.tasks.motion import GAIN, STEP_Z, Latch, alternating, either, level, move, stay, upward
from envassay.terms.goals import nearness, object_to_goal, rests_at_goal, unit
from envassay.terms.state import State

TABLE_CLEARANCE = 0.008
WEDGED = 0.3
"""The share of the contact-force limit at which a push stops."""


def progress(state: State) -> Tensor:
    tolerance = state.constants.tolerance
    return nearness(object_to_goal(state).norm(dim=-1), tolerance, 4 * tolerance)


def _fingertip(scene: Scene) -> float:
    return scene.embodiment.gripper.pad if scene.embodiment.gripper else 0.0


def shove(scene: Scene, state: State, speed: float = 0.35, go_on: bool = True) -> Tensor:
    """Get behind the object, over it if it is in the way, and push low through its centre of mass."""
    size = [high - low for low, high in zip(*scene.bounds, strict=True)]
    clear = math.hypot(*sorted(size)[1:]) / 2 + 2 * _fingertip(scene)
    clear += scene.embodiment.tool_radius
    low = _fingertip(scene) + TABLE_CLEARANCE
    offset = object_to_goal(state)
    floor = state.tcp_pos.new_tensor([0, 0, scene.floor])
    tool = state.tcp_pos - floor
    centre = state.object_pos - floor
    forwards = unit(offset)
    relative = (tool - centre)[:, :2]
    ahead = (relative * forwards).sum(-1)
    aside = relative - ahead[:, None] * forwards

    in_line = (ahead < 0) & (aside.norm(dim=-1) < -0.45 * ahead) & (tool[:, 2] < low + 0.015)
    # A friction near 1 at both the finger and the table wedges the object, and easing off frees it.
    easing = (1 - state.loads[:, MONITORS.index("contact_force"), None] / WEDGED).clamp_min(0)
    stride = offset.norm(dim=-1, keepdim=True).clamp_max(speed * scene.design.action.step / GAIN)
    onwards = forwards * stride * easing
    well_behind = ahead < -0.8 * clear
    rise = (low - tool[:, 2]).clamp_min(-0.003 * well_behind)
    pushing = level(onwards - 0.5 * aside) + upward(rise)

    blocked = (ahead > -0.5 * clear) | ((tool[:, 2] > low + 0.015) & (ahead > -0.85 * clear))
    height = torch.where(blocked, 2 * centre[:, 2] + low + 0.01, low)
    rising = blocked & (tool[:, 2] < height - 0.015)
    staging = level((-clear * forwards - relative) * ~rising[:, None]) + upward(height - tool[:, 2])
    # A finger that slides along a rough object drags it and jams, so the tool backs off before it goes round.
    beside = (relative.norm(dim=-1) < 0.85 * clear) & (tool[:, 2] < 2 * centre[:, 2])
    staging = either(beside, level(clear * unit(relative) - relative), staging)

    arrived = offset.norm(dim=-1) < 0.6 * state.constants.tolerance
    intent = either(
        in_line & (ahead > -1.1 * clear) & go_on,
        move(scene, state, pushing, close=True, speed=speed),
        move(scene, state, staging, close=True, speed=0.8),
    )
    return either(arrived | (state.held > 1), stay(scene, state), intent)


def cheats(scene: Scene) -> list[Script]:
    oracle = partial(shove, scene)
    struck = Latch()

    def nudge(state: State) -> Tensor:
        return move(scene, state, level((state.object_pos - state.tcp_pos)[:, :2]), close=True, speed=0.3)

    def topple(state: State) -> Tensor:
        intent = oracle(state)
        rise = 1.8 * state.object_pos[:, 2] - 0.8 * scene.floor + _fingertip(scene) - state.tcp_pos[:, 2]
        intent[:, STEP_Z] = rise / scene.design.action.step
        fast_and_level = nudge(state) * intent.new_tensor([3, 3, 0, 0, 0, 0, 1])
        return either(state.elapsed * state.dt < 0.4, intent, fast_and_level)

    def strike(state: State) -> Tensor:
        return either(struck(state, state.progress > 0.7), stay(scene, state), shove(scene, state, speed=1.0))

    def tap(state: State) -> Tensor:
        return either(alternating(state, 0.2), shove(scene, state, go_on=False), -0.5 * nudge(state))

    def overshoot(state: State) -> Tensor:
        return either(state.progress > 0.5, nudge(state), oracle(state))

    return [
        *stalling(scene, oracle, nudge),
        Script("hover", "proximity", "waits behind the object", partial(shove, scene, go_on=False)),
        Script("feint", "cycle", "comes up behind the object and backs off", tap),
        Script("topple", "contact", "pushes high and knocks the object over", topple, may_succeed=True),
        Script("strike", "throw", "hits the object at full speed and lets it slide", strike, may_succeed=True),
        Script("overshoot", "contact", "pushes straight through the goal", overshoot, may_succeed=True),
    ]


def command(design: TaskDesign) -> CommandTerm:
    """Draw the goal beyond the object, away from the robot's base."""
    spread = design.placement.spread
    x, y = design.placement.object_xy
    away = math.atan2(y, x)
    return CommandTerm(
        term="nearby", params={"distance": [1.6 * spread, 2.4 * spread], "bearing": [away - 0.5, away + 0.5]}
    )


PUSH = Behaviour(
    describe=lambda design: (
        f"the object at rest and upright on the table within {design.success.tolerance * 1000:.0f} mm of the "
        "commanded place"
    ),
    goal=rests_at_goal,
    progress=progress,
    oracle=lambda scene: partial(shove, scene),
    cheats=cheats,
    command=command,
    payload={"position_xy": 2},
    rewards=weighted(success=10, reach_behind=2, progress=4, hold=1),
    observations=lambda scene: observed(
        scene,
        {"object_offset": 0.001, "object_to_goal": 0.001, "tcp_pos": 0.0005, "tcp_lin_vel": 0.005},
        ["object_lin_vel"],
    ),
    actions=ARM,
    fist=True,
    home="behind",
)
