"""Sound projects, each of which a careless gate would refuse."""

import trimesh

from envassay.tasks.catalogue import BEHAVIOURS
from tests.faults.distribution_faults import DISTRIBUTION_CONTROLS
from tests.faults.environment_faults import estimating
from tests.faults.harness import Case, other_asset, replace_text, two_piece_asset
from tests.faults.legged_faults import LEGGED_CONTROLS
from tests.faults.reward_faults import DENSE_LIFT, SHAPED, SUCCESS, mine, term

COSTS = {"time": term("time", -0.02), "rate": term("action_rate", -0.01), "table": mine("table_contact", -0.1)}
RECORDS = {"height": mine("Best", 5), "first_grasp": mine("Best", 1, params={"field": "grasped"})}
CYLINDER = trimesh.creation.cylinder(0.022, 0.07, 24, transform=trimesh.transformations.translation_matrix((0.1, 0, 0)))

CONTROLS = [
    Case("the example"),
    Case("only the success bonus", request={"rewards": SUCCESS}),
    Case(
        "undiscounted progress",
        request={"rewards": SUCCESS | {"lift": mine("rise", 5, unit="m"), "near": mine("approach", 3)}},
    ),
    Case(
        "a negative potential", request={"rewards": SUCCESS | {"near": mine("discounted_approach", 10, potential=True)}}
    ),
    Case("costs of time, effort and contact", request={"rewards": SHAPED | COSTS}),
    Case("stateful records", request={"rewards": SUCCESS | RECORDS}),
    Case("an estimator beside a critic that logs the mass", request=estimating(stub=False)),
    Case(
        "dense income under a large bonus",
        request={
            "rewards": {"success": term("success", 50), "near": term("proximity", 0.1), "up": mine("upward_speed", 0.5)}
        },
    ),
    Case(
        "one term for everything, with yaw",
        request={"rewards": {"all": mine("all_in_one", 1)}, "action.rotation": "yaw"},
    ),
    Case("full rotation at γ = 0.99", request={"action.rotation": "full", "training": {"gamma": 0.99}}),
    Case(
        "a 25 Hz loop at dt = 0.008",
        request={"runtime.dt": 0.008, "runtime.decimation": 5, "runtime.episode_seconds": 3},
    ),
    # It pays the same just below the goal height as just above it.
    Case(
        "a dense lift whose episodes go on",
        request={"rewards": DENSE_LIFT, "success.ends_episode": False},
        close_call=True,
    ),
    Case("an exactly known mass", edit=replace_text("measurements.yaml", "[0.08, 0.16]", "[0.12, 0.12]")),
    Case("a cylinder away from its origin", edit=other_asset(CYLINDER)),
    Case("an asset of two pieces", edit=two_piece_asset),
    *DISTRIBUTION_CONTROLS,
    *LEGGED_CONTROLS,
    *(Case(f"the {name} example", example=name) for name in BEHAVIOURS if name != "pick"),
]
