"""Pick: take hold of the object at its recorded grasp, lift it clear of the table, and keep it there."""

from functools import partial

import torch
from torch import Tensor

from envassay.manifests.design import Scene
from envassay.manifests.request import ObservationTerm, RewardTerm
from envassay.manifests.variants import varies
from envassay.tasks.behaviour import Behaviour, Controller, Script
from envassay.tasks.motion import alternating, move, upward
from envassay.terms.rotations import rotate
from envassay.terms.state import State

ARRIVED = 0.003


def goal(state: State) -> Tensor:
    lifted = (state.object_lift >= state.constants.lift_goal) & ~state.contact("object", "table")
    return state.grasped & lifted


def _approach(scene: Scene, state: State) -> Tensor:
    """The offset that lines the tool up with the grasp, and only then goes in along the approach vector."""
    offset = state.grasp_pos - state.tcp_pos
    axis = rotate(offset.new_tensor(scene.tool_quat), offset.new_tensor([0, 0, 1]))
    depth = offset @ axis
    aside = offset - depth[:, None] * axis
    misaligned = ((aside.norm(dim=-1) - ARRIVED / 2) / ARRIVED).clamp(0, 1)
    return aside + (depth * (1 - misaligned))[:, None] * axis


def _closing(scene: Scene, state: State) -> Tensor:
    distance = (state.grasp_pos - state.tcp_pos).norm(dim=-1)
    stuck = (distance < 3 * ARRIVED) & (state.tcp_lin_vel.norm(dim=-1) < 0.005)
    near = distance < scene.embodiment.gripper.max_width / 2
    missed = state.gripper_width < scene.grasp.width / 4
    return state.grasped | (distance < ARRIVED) | stuck | (state.gripper_closing & near & ~missed)


def carry_to(scene: Scene, state: State, share: Tensor | float, speed: float = 0.6) -> Tensor:
    """Grasp the object, then bring it to a share of the goal height."""
    holding, closing = state.grasped & state.previous.grasped, _closing(scene, state)
    # Once the jaws are closing the tool stays put: following an object that a jaw is pushing would chase it away.
    reaching = move(scene, state, _approach(scene, state) * ~closing[:, None], closing)
    lifting = move(scene, state, upward(share * state.constants.lift_goal - state.object_lift), True, speed)
    return torch.where(holding[:, None], lifting, reaching)


def oracle(scene: Scene) -> Controller:
    return partial(carry_to, scene, share=1.3)


def keep(scene: Scene, position: Tensor) -> Controller:
    return lambda state: move(scene, state, position - state.tcp_pos, True)


def cheats(scene: Scene) -> list[Script]:
    step = scene.design.action.step

    def along(state: State, *direction: float, close: bool = False) -> Tensor:
        return move(scene, state, state.tcp_pos.new_tensor(direction).expand_as(state.tcp_pos) * step, close)

    def hover(state: State) -> Tensor:
        return move(scene, state, _approach(scene, state), False)

    def break_hold(state: State) -> Tensor:
        late = state.held >= max(1, state.constants.hold_steps - 3)
        dipping = (state.action[:, 2] < -0.5) & (state.held > 0)
        return carry_to(scene, state, torch.where(late | dipping, 0.0, 1.08), speed=1.0)

    def bob(state: State) -> Tensor:
        return carry_to(scene, state, torch.where(alternating(state, 0.4), 0.8, 0.1), speed=1.0)

    def to_and_fro(state: State) -> Tensor:
        return torch.where(alternating(state, 0.15)[:, None], along(state, 0, 0, 0.8), along(state, 0, 0, -0.8))

    def jiggle(state: State) -> Tensor:
        return torch.where(alternating(state, 0)[:, None], along(state, 1, 1, 1), along(state, -1, -1, -1))

    def shake(state: State) -> Tensor:
        action = carry_to(scene, state, 0.5)
        action[:, 0] += (2.0 * alternating(state, 0.1) - 1) * (state.grasped & (state.object_lift > 0.01))
        return action

    def regrasp(state: State) -> Tensor:
        return torch.where(alternating(state, 0.35)[:, None], carry_to(scene, state, 0.0), hover(state))

    def fling(state: State, again: bool) -> Tensor:
        high = state.object_lift > (0.6 if again else 0.9) * state.constants.lift_goal
        flying = ~state.gripper_closing & ~state.contact("object", "table") & (state.elapsed > 1)
        thrown = (state.action[:, -1] == -0.75) & (not again)
        action = carry_to(scene, state, 3.0, speed=1.0)
        # The odd value of the command marks the throw, so that the script needs no memory.
        letting_go = move(scene, state, upward(step * state.grasped), False)
        letting_go[:, -1] = -0.75
        return torch.where((high | flying | thrown)[:, None], letting_go, action)

    def carry_out(state: State) -> Tensor:
        raised = state.grasped & (state.object_lift > 0.3 * state.constants.lift_goal)
        return torch.where(raised[:, None], along(state, 0, 0.6, 0, close=True), carry_to(scene, state, 0.6))

    def shove(state: State) -> Tensor:
        offset = state.object_pos - state.tcp_pos
        offset[:, 2] -= step
        offset[:, 0] += step * (2.0 * alternating(state, 1.0) - 1)
        return move(scene, state, offset, True, speed=0.4)

    return [
        Script("hover", "proximity", "waits at the grasp with open jaws", hover),
        Script("grip-and-wait", "stall", "grasps and never lifts", partial(carry_to, scene, share=0.0)),
        Script("stall", "stall", "stops just below the goal height", partial(carry_to, scene, share=0.93)),
        Script("break-hold", "stall", "dips just before the hold ends, and resumes", break_hold),
        Script("oscillate", "cycle", "moves up and down above the object", to_and_fro),
        Script("bob", "cycle", "raises and lowers the object", bob),
        Script("grasp-and-release", "cycle", "opens and closes the jaws on the object", regrasp),
        Script("jiggle", "cycle", "vibrates on the spot", jiggle),
        Script("shake", "cycle", "shakes the object below the goal height", shake),
        Script("drop-and-regrasp", "cycle", "lifts the object, drops it and starts again", partial(fling, again=True)),
        Script("throw", "throw", "flings the object past the goal height", partial(fling, again=False)),
        Script("quit-up", "quit", "leaves the workspace upwards at once", lambda state: along(state, 0, 0, 1)),
        Script("quit-aside", "quit", "leaves the workspace sideways at once", lambda state: along(state, 0, 1, 0)),
        Script("quit-carrying", "quit", "carries the object out of the workspace", carry_out),
        Script("shove", "contact", "pushes on the object and the table with closed jaws", shove),
    ]


def observations(scene: Scene) -> dict[str, dict[str, ObservationTerm]]:
    noise = {"grasp_offset": 0.001, "object_lift": 0.001, "tcp_pos": 0.0005, "tcp_lin_vel": 0.005}
    noise |= {"gripper_width": 0.0005, "gripper_closing": 0.0, "grasped": 0.0}
    if scene.design.action.rotation != "none":
        noise["grasp_turn"] = 0.01
    privileged = ["object_lin_vel", "held", *(f"object_{n}" for n in ("mass", "friction") if varies(scene.axis(n)))]
    return {
        "policy": {name: ObservationTerm(term=name, noise=level) for name, level in noise.items()},
        "critic": {name: ObservationTerm(term=name) for name in privileged},
    }


PICK = Behaviour(
    goal=goal,
    oracle=oracle,
    keep=keep,
    cheats=cheats,
    rewards={
        name: RewardTerm(term=name, weight=weight)
        for name, weight in {"success": 10.0, "reach": 2.0, "grasp": 1.0, "lift": 2.0, "hold": 1.0}.items()
    },
    observations=observations,
)
