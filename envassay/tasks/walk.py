"""Walk: follow a commanded velocity on legs, without falling or hopping."""

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.terms import ActionTerm, CommandTerm, Term
from envassay.tasks.behaviour import Behaviour, Groups, observed, weighted
from envassay.terms.locomotion import velocity_error, yaw_rate_error
from envassay.terms.state import State

PASS_MARK = 0.78
"""What an episode scores if its error is `success.tolerance` throughout."""
TURNING_ARM = 0.3
"""Metres: an error of the yaw rate counts as the speed that it gives a point this far from the base."""
NOISE = {
    "base_lin_vel": 0.05,
    "base_ang_vel": 0.1,
    "projected_gravity": 0.02,
    "joint_offset": 0.01,
    "joint_velocity": 0.5,
    "previous_action": 0.0,
    "command": 0.0,
}


def score(state: State) -> Tensor:
    """A hop scores nothing while it is in the air, and little while it rises or sinks."""
    squared_error = velocity_error(state).square().sum(-1) + (TURNING_ARM * yaw_rate_error(state)).square()
    return torch.exp(-squared_error / (2 * state.constants.tolerance) ** 2) * state.foot_contact.any(-1)


def observations(scene: Scene) -> Groups:
    is_uneven = scene.design.placement.terrain is not None
    noise = NOISE | ({"height_scan": 0.01} if is_uneven else {})
    return observed(scene, noise, ["foot_contact", "foot_height", "base_height"])


def velocity_command(top_speed: float) -> CommandTerm:
    params = {"forward": top_speed, "sideways": round(0.6 * top_speed, 3), "yaw_rate": 0.8}
    return CommandTerm(term="velocity", params=params, resample_seconds=(3.0, 5.0))


WALK = Behaviour(
    describe=lambda design: (
        "how closely the base keeps to the commanded velocity and yaw rate, without rising or sinking and with a foot "
        f"on the ground (an error of {design.success.tolerance:g} m/s scores {PASS_MARK:g})"
    ),
    progress=score,
    pass_mark=PASS_MARK,
    setting="ground",
    command=lambda _: velocity_command(1.0),
    payload={"forward_speed": 1, "sideways_speed": 1, "yaw_rate": 1},
    rewards=weighted(
        track_velocity=2, track_yaw_rate=0.5, upright=1, posture=0.8, flight=-0.5, action_rate=-0.02, failure=-5
    ),
    observations=observations,
    actions={"legs": ActionTerm(term="position", scale=0.5)},
    terminations={"fall": Term(term="fall")},
    episode_seconds=8.0,
)
