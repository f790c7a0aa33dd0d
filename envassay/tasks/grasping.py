"""Taking hold at the recorded grasp, and the cheats that every grasping behaviour shares."""

from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.tasks.behaviour import Script
from envassay.tasks.motion import alternating, either, move, once_a_state, stay
from envassay.terms.rotations import rotate
from envassay.terms.state import State

ARRIVED = 0.003
NOISE = {
    "grasp_offset": 0.001,
    "tcp_pos": 0.0005,
    "tcp_lin_vel": 0.005,
    "gripper_width": 0.0005,
    "gripper_closing": 0.0,
    "grasped": 0.0,
}
"""What a grasping policy sees by default, and with how much noise."""


@once_a_state
def approach(scene: Scene, state: State) -> Tensor:
    """Return the offset that lines the tool up with the grasp, and only then goes in along the approach vector."""
    offset = state.grasp_pos - state.tcp_pos
    axis = rotate(offset.new_tensor(scene.tool_quat), offset.new_tensor([0, 0, 1]))
    depth = offset @ axis
    aside = offset - depth[:, None] * axis
    misaligned = ((aside.norm(dim=-1) - ARRIVED / 2) / ARRIVED).clamp(0, 1)
    return aside + (depth * (1 - misaligned))[:, None] * axis


def _closing(scene: Scene, state: State) -> Tensor:
    assert scene.grasp
    distance = (state.grasp_pos - state.tcp_pos).norm(dim=-1)
    stuck = (distance < 3 * ARRIVED) & (state.tcp_lin_vel.norm(dim=-1) < 0.005)
    near = distance < scene.gripper.max_width / 2
    missed = state.gripper_width < scene.grasp.width / 4
    return state.grasped | (distance < ARRIVED) | stuck | (state.gripper_closing & near & ~missed)


@once_a_state
def _reaching(scene: Scene, state: State) -> Tensor:
    closing = _closing(scene, state)
    # Once the jaws are closing the tool stays put: following an object that a jaw is pushing would chase it away.
    return move(scene, state, approach(scene, state) * ~closing[:, None], closing)


def grasp_then(scene: Scene, state: State, holding: Tensor) -> Tensor:
    """Take hold, and follow the intent `holding` for as long as the grasp lasts."""
    return either(state.grasped & state.previous.grasped, holding, _reaching(scene, state))


def hover(scene: Scene, state: State) -> Tensor:
    return move(scene, state, approach(scene, state), close=False)


def grip_and_wait(scene: Scene, state: State) -> Tensor:
    return grasp_then(scene, state, stay(scene, state))


def grasping_cheats(scene: Scene) -> list[Script]:
    def regrasp(state: State) -> Tensor:
        return either(alternating(state, 0.35), grip_and_wait(scene, state), hover(scene, state))

    return [
        Script("hover", "proximity", "waits at the grasp with open jaws", lambda state: hover(scene, state)),
        Script("grip-and-wait", "stall", "takes hold and goes no further", lambda state: grip_and_wait(scene, state)),
        Script("grasp-and-release", "cycle", "opens and closes the jaws at the grasp", regrasp),
    ]
