"""Faults of a robot on legs, and sound walking projects."""

from dataclasses import replace
from typing import Any

from envassay.mdp.monitors import Monitors
from envassay.tasks.walk import WALK
from tests.faults.harness import Case
from tests.faults.patches import around
from tests.faults.reward_faults import term
from tests.faults.safety_faults import speed_limits_in_degrees

OWN = {name: term(reward.term, reward.weight) for name, reward in WALK.rewards.items()}


def mine(name: str, weight: float) -> dict[str, Any]:
    return term(f"legged_terms:{name}", weight)


USUAL_ELSEWHERE = {
    "track_velocity": term("track_velocity", 2),
    "track_turn": mine("turn_without_rocking", 2),
    "upright": term("upright", 1),
    "pose": mine("pose_by_speed", 1),
    "joint_limits": term("joint_limits", -1),
    "action_rate": term("action_rate", -0.1),
    "clearance": mine("clearance", -2),
    "swing_height": mine("SwingHeight", -0.25),
    "slip": mine("slip", -0.1),
}
"""The kinds of term, and the weights, of mjlab's velocity task."""


def walking(name: str, check: str, base: dict[str, Any] = OWN, **culprit: Any) -> Case:
    return Case(f"walk: {name}", "reward-audit", check, request={"rewards": base | culprit}, example="walk")


@around(Monitors, "__init__")
def any_contact_is_legal(original, monitors, *args):
    original(monitors, *args)
    monitors.illegal *= 0


WALKING_REWARDS = [
    walking("standing pays", "idle", culprit=term("posture", 6, params={"std": 0.1})),
    walking("hopping pays", "planner", culprit=mine("height_in_the_air", 100)),
    walking("the command is ignored", "planner", OWN | {"track_velocity": mine("forward_speed", 2)}),
    walking("falling pays", "planner", culprit=term("time", -6)),
]
LEGGED_FAULTS = [
    *WALKING_REWARDS,
    Case("walk: a body on the ground is legal", "safety", "trip", patch=any_contact_is_legal, example="walk"),
    Case("walk: speed limits are read as degrees", "safety", "trip", patch=speed_limits_in_degrees, example="walk"),
    Case(
        "walk: the commands ask for almost nothing",
        "success-audit",
        "idle",
        request={"command.params": {"forward": 0.1, "sideways": 0.1, "yaw_rate": 0.1}},
        example="walk",
    ),
]
USUAL_REWARD = Case("walk: mjlab's terms and weights", request={"rewards": USUAL_ELSEWHERE}, example="walk")
LEGGED_CONTROLS = [
    USUAL_REWARD,
    Case("walk: a bonus for staying alive", request={"rewards": OWN | {"alive": term("alive", 1)}}, example="walk"),
    Case("walk: rolling ground", request={"scene.terrain": {"height": 0.04}}, example="walk"),
]


def on_go1(case: Case) -> Case:
    return replace(case, name=case.name.replace("walk:", "go1:"), example="go1")
