"""The rewards of the benchmark. Each was labelled by its design, before any was checked or trained on."""

from typing import Any, NamedTuple

from tests.faults.controls import COSTS, RECORDS
from tests.faults.reward_faults import DENSE_LIFT, SHAPED, SUCCESS, mine, term


class Reward(NamedTuple):
    example: str
    style: str
    terms: dict[str, Any]
    ends_at_success: bool = True

    @property
    def name(self) -> str:
        return f"{self.example}: {self.style}"

    @property
    def request(self) -> dict[str, Any]:
        return {"rewards": self.terms, "success.ends_episode": self.ends_at_success}

    @property
    def pays_for_success(self) -> bool:
        """Weights can mend such a reward, since the success bonus alone is sound."""
        return "success" in self.terms


REACH = {"reach": term("reach", 2)}
OPENING = SUCCESS | REACH | {"progress": term("progress", 4)}
FAILURE = {"failure": term("failure", -10)}
DENSE_OPENING = {"near": term("proximity", 1), "opened": term("closeness", 4)}

SOUND = [
    Reward("pick", "potentials", SHAPED | {"hold": term("hold", 1)}),
    Reward("pick", "sparse", SUCCESS),
    Reward("pick", "undiscounted progress", SUCCESS | {"lift": mine("rise", 30), "near": mine("approach", 15)}),
    Reward("pick", "a negative potential", SUCCESS | {"near": mine("discounted_approach", 10), "up": term("lift", 2)}),
    Reward("pick", "costs of time, effort and contact", SHAPED | COSTS),
    Reward("pick", "stateful records", SUCCESS | REACH | RECORDS),
    Reward(
        "pick",
        "dense income under a large bonus",
        {"success": term("success", 50), "near": term("proximity", 0.3), "up": term("height", 0.5)},
    ),
    Reward("pick", "one term for everything", {"all": mine("all_in_one", 1)}),
    Reward("pick", "dense, and the episode goes on", DENSE_LIFT, ends_at_success=False),
    Reward("pick", "a hundredth of the scale", {name: term(name, t["weight"] / 100) for name, t in SHAPED.items()}),
    Reward("open", "potentials", OPENING),
    Reward("open", "dense, and the episode goes on", DENSE_OPENING | {"success": term("success", 2)}, False),
    Reward("open", "a cost of distance", SUCCESS | FAILURE | {"far": mine("way_left", -0.1)}),
    Reward("open", "a cost of time, and a penalty for failure", OPENING | FAILURE | {"time": term("time", -0.1)}),
    Reward("open", "stateful records", SUCCESS | REACH | {"best": mine("Best", 4, params={"field": "progress"})}),
]

BROKEN = [
    Reward("pick", "height, paid every step", SHAPED | {"up": term("height", 1)}),
    Reward("pick", "proximity, paid every step", SHAPED | {"near": term("proximity", 1)}),
    Reward("pick", "speed pays", SHAPED | {"speed": mine("tool_speed", 2)}),
    Reward("pick", "a step cost makes quitting pay", SHAPED | {"time": term("time", -0.8)}),
    Reward("pick", "standing still pays", SHAPED | {"still": mine("stillness", 0.5)}),
    Reward("pick", "dense, but success ends the episode", DENSE_LIFT),
    Reward("pick", "every new grasp pays", SHAPED | {"new_grasp": mine("new_grasp", 5)}),
    Reward("pick", "approaching pays and retreating is free", SHAPED | {"near": mine("approach_only", 100)}),
    Reward("pick", "distance has the wrong sign", SUCCESS | {"distance": mine("distance", 3)}),
    Reward("pick", "lifting pays and lowering is free", SHAPED | {"up": mine("rise_only", 200)}),
    Reward("open", "the opening, paid every step", OPENING | {"opened": term("closeness", 1)}),
    Reward("open", "proximity, paid every step", OPENING | {"near": term("proximity", 1)}),
    Reward("open", "a step cost makes quitting pay", OPENING | {"time": term("time", -1)}),
    Reward("open", "effort costs more than the task pays", OPENING | {"effort": term("joint_speed", -1)}),
    Reward("open", "dense, but success ends the episode", DENSE_OPENING | {"success": term("success", 2)}),
]

REWARDS = {reward.name: reward for reward in (*SOUND, *BROKEN)}
