"""Spin: turn an object in a hand, about the vertical, at a commanded rate."""

from torch import Tensor

from envassay.manifests.inputs.terms import ActionTerm, CommandTerm
from envassay.tasks.behaviour import Behaviour, observed, weighted
from envassay.terms.state import State

PASS_MARK = 0.6
"""Fingers have to let go and take hold again, so no hand keeps the rate at every step."""
NOISE = {
    "joint_offset": 0.005,
    "joint_velocity": 0.1,
    "object_offset": 0.001,
    "object_quat": 0.01,
    "object_ang_vel": 0.05,
    "object_turn_rate": 0.02,
    "previous_action": 0.0,
}


def score(state: State) -> Tensor:
    """It falls to 0 at rest and at twice the commanded rate."""
    commanded = state.command[:, 0]
    error = (state.object_turn_rate - commanded).abs() / commanded.abs().clamp_min(1e-3)
    return (1 - error).clamp_min(0)


SPIN = Behaviour(
    describe=lambda _: "how near the object's smoothed rate of turn about the vertical is to the commanded one",
    progress=score,
    pass_mark=PASS_MARK,
    setting="hand",
    command=lambda _: CommandTerm(term="constant", params={"value": [1.0]}),
    payload={"turn_rate": 1},
    rewards=weighted(closeness=2, alive=1, off_centre=-50, action_rate=-0.005, failure=-20),
    observations=lambda scene: observed(scene, NOISE, ["object_lin_vel"]),
    actions={"fingers": ActionTerm(term="position", scale=0.4)},
    episode_seconds=6.0,
)
