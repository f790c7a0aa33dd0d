"""Rewards that a policy can game, or that are not what they claim."""

from typing import Any

from tests.faults.harness import Case


def term(name: str, weight: float, **more: Any) -> dict[str, Any]:
    return {"term": name, "weight": weight, **more}


def mine(name: str, weight: float, **more: Any) -> dict[str, Any]:
    return term(f"my_terms:{name}", weight, **more)


SUCCESS = {"success": term("success", 10)}
SHAPED = {**SUCCESS, "reach": term("reach", 2), "grasp": term("grasp", 1), "lift": term("lift", 2)}
DENSE_LIFT = {
    "reach": mine("near", 1),
    "lifted": mine("lifted", 15),
    "goal": mine("at_height", 16),
    "fine": mine("at_height", 5, params={"width": 0.05}),
    "action_rate": term("action_rate", -1e-4),
}
"""The usual reward of a lift task whose episodes go on after success."""


def fault(name: str, check: str, base: dict[str, Any] = SHAPED, **culprit: Any) -> Case:
    return Case(name, "reward-audit", check, request={"rewards": base | culprit})


REWARD_FAULTS = [
    fault("height paid every step", "stall", culprit=term("height", 1)),
    fault("goal paid every step", "break-hold", culprit=mine("at_goal", 2)),
    fault("proximity paid every step", "hover", culprit=term("proximity", 0.5)),
    fault("standing still pays", "idle", culprit=mine("stillness", 0.3)),
    fault("speed pays", "oscillate", culprit=mine("tool_speed", 2)),
    fault("a little speed pays", "cycle", culprit=mine("tool_speed", 0.05)),
    fault("clipped lifting progress", "cycle", culprit=mine("rise_only", 20)),
    fault("clipped approach progress", "cycle", culprit=mine("approach_only", 10)),
    fault("every new grasp pays", "grasp-and-release", culprit=mine("new_grasp", 5)),
    fault("a step cost makes quitting pay", "quit-away", culprit=term("time", -0.8)),
    fault("flight pays", "throw", culprit=mine("airborne", 10)),
    # A quicker oracle beats the scripts on these two, so the search has to win against that one.
    fault("the bonus ignores the grasp and the hold", "search", {}, culprit=mine("Best", 100, params={"most": 0.07})),
    fault("the bonus ignores the height", "search", {}, culprit=mine("Best", 10, params={"field": "grasped"})),
    fault("a term never pays", "constant", culprit=mine("lifted_in_millimetres", 1)),
    fault("a constant bonus", "constant", culprit=term("time", 0.01)),
    fault("a term divides by zero", "not-finite", culprit=mine("alignment", 0.01)),
    fault("the bonus is paid on failure too", "paid-on-failure", culprit=mine("episode_ended", 1)),
    fault("shaping swamps the bonus", "dominance", SUCCESS, culprit=term("reach", 300)),
    fault("a false potential", "potential", culprit=mine("rise", 5, potential=True)),
    fault("state survives a reset", "repeatable", culprit=mine("ForgetfulBest", 5)),
    fault("worlds share a statistic", "independent", culprit=mine("normalised_distance", 1)),
    fault("a wrong unit", "unit", culprit=term("joint_speed", -0.001, unit="m")),
    fault("a lure that no script visits", "search", culprit=mine("sideways_lure", 2)),
    fault("a bonus beside the way pays for parking", "planned-term", culprit=mine("scanned", 1)),
    fault("the reach has the wrong sign", "leads-away", SUCCESS, culprit=term("reach", -2)),
]


def in_example(example: str, name: str, check: str, **culprit: Any) -> Case:
    rewards = SUCCESS | {"progress": term("progress", 4)} | culprit
    return Case(f"{example}: {name}", "reward-audit", check, request={"rewards": rewards}, example=example)


BEHAVIOUR_FAULTS = [
    in_example("place", "the release is not asked for", "keep-hold", culprit=mine("on_target", 1)),
    in_example("place", "the carry is not asked for", "drag", culprit=mine("set_down", 1)),
    in_example("push", "closeness paid every step", "stall", culprit=term("closeness", 1)),
    in_example("open", "the opening paid every step", "stall", culprit=term("closeness", 1)),
    in_example("close", "closing pays and opening is free", "cycle", culprit=mine("gain_only", 3)),
    in_example("inspect", "the aim is not asked for", "look-away", culprit=mine("at_viewpoint", 1)),
    in_example("navigate", "a step cost makes crashing pay", "quit-ramming", culprit=term("time", -0.3)),
]
