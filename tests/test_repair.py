"""Weights are repaired from the recorded episodes, and the advice is attacked before it is proposed."""

import re

import pytest

from envassay.drafting.documents import update_yaml
from tests.faults.harness import Case, plant
from tests.faults.reward_faults import DENSE_LIFT, SHAPED, term

pytestmark = pytest.mark.long


@pytest.mark.slow
def test_a_stall_is_repaired_by_the_weight_that_the_finding_gives(base, envassay, tmp_path):
    rewards = SHAPED | {"up": term("height", 1), "unused": term("time", 0)}
    project = plant(Case("stall", request={"rewards": rewards}), base, tmp_path / "project")
    before = (project / "request.yaml").read_bytes()
    proposed = envassay("propose", project, "--json", expect=3).json
    assert (project / "request.yaml").read_bytes() == before
    weights = {name: entry["weight"] for name, entry in proposed["rewards"].items()}
    assert 0.02 < weights.pop("up") < 0.3
    assert weights == {"success": 10, "reach": 2, "grasp": 1, "lift": 2, "unused": 0}

    (audit,) = (
        gate for gate in envassay("check", project, "--json", expect=1).json["gates"] if gate["id"] == "reward-audit"
    )
    advised = float(re.search(r"rewards\.up\.weight to ([\d.]+):", audit["findings"][0]["fix"])[1])
    assert advised == proposed["rewards"]["up"]["weight"]
    update_yaml(project / "request.yaml", {"rewards": proposed["rewards"]})
    assert envassay("check", project, "--json").json["status"] == "passed"


@pytest.mark.slow
def test_no_weights_mend_a_reward_that_never_pays_for_success(base, envassay, tmp_path):
    project = plant(Case("dense", request={"rewards": DENSE_LIFT}), base, tmp_path / "project")
    proposed = envassay("propose", project, "--json", expect=1).json
    (note,) = proposed["notes"]
    assert proposed["rewards"] is None and "No weights will do" in note and "envassay.shaping" in note
    assert re.search("Rewrite '(goal|lifted)'", note)
