"""Each planted fault must be caught by its own gate, through the finding that names it."""

import pytest

from envassay.gates.gate_set import GATES
from tests.faults.cases import FAULTS
from tests.faults.controls import CONTROLS
from tests.faults.harness import run_case
from tests.faults.legged_faults import USUAL_REWARD, WALKING_REWARDS
from tests.faults.result_faults import RESULT_FAULTS

# The benchmark runs every control; these have the terms that are easiest to misjudge.
CONTROL_NAMED = {case.name: case for case in CONTROLS}
SOME_CONTROLS = [
    pytest.param(CONTROL_NAMED["stateful records"], marks=pytest.mark.long),
    pytest.param(CONTROL_NAMED["undiscounted progress"], marks=pytest.mark.slow),
    pytest.param(USUAL_REWARD, marks=pytest.mark.slow),
]
ON_CPU = [case for case in FAULTS if case.gate != "backend-agreement"]
FIRST_OF_GATE = {case.gate: case for case in reversed(ON_CPU)}
FIRST_SEARCHED = next(case for case in ON_CPU if case.check == "search")


def cost(case):
    """Mark a fault by its turn. A further fault is slow if it needs the search, a planner on legs or an evaluation."""
    if case is FIRST_OF_GATE[case.gate]:
        return ()
    if case is RESULT_FAULTS[0]:  # it shows that the patch which they all share still fits
        return pytest.mark.long
    is_searched_again = case.check == "search" and case is not FIRST_SEARCHED
    is_planned_again = case in WALKING_REWARDS[1:]
    return pytest.mark.slow if is_searched_again or is_planned_again or case.gate == "evaluation" else pytest.mark.long


CASES = [pytest.param(case, marks=cost(case)) for case in ON_CPU]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_planted_fault_is_caught(case, example, tmp_path):
    result = run_case(case, example(case.example), tmp_path / "case")
    assert result.caught, result.alarms
    for finding in (finding for gate in result.gates for finding in gate.findings):
        assert finding.message and finding.fix and finding.measured != "" and finding.limit != ""
    if "culprit" in case.request.get("rewards", ()):
        (audit,) = (gate for gate in result.gates if gate.id == "reward-audit")
        assert any("'culprit'" in finding.message for finding in audit.findings if finding.check == case.check)


@pytest.mark.parametrize("case", SOME_CONTROLS, ids=lambda case: case.name)
def test_a_sound_control_passes_every_gate(case, example, tmp_path):
    assert run_case(case, example(case.example), tmp_path / "case").alarms == []


def test_every_gate_has_a_planted_fault():
    planted_in_test_release = {"card", "review"}
    planted_in_test_external_projects = {"profile"}
    planted = {case.gate for case in FAULTS} | planted_in_test_release | planted_in_test_external_projects
    assert planted == {gate.id for gate in GATES}
