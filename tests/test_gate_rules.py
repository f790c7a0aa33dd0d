import math

import pytest

from envassay.gates.findings import at_least, at_most, equal
from envassay.gates.gate import NotApplicable, gate
from envassay.gates.gate_set import judge_all
from envassay.gates.runtime_binding import runtime_binding
from envassay.manifests.evidence.simulation import Health, LoadCheck, ResetEvidence, RuntimeIdentity
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner


@pytest.fixture
def ledger(base):
    return open_project(base).ledger


def verdict(ledger, function):
    return gate("test")(function).judge(ledger, None).verdict


@pytest.mark.parametrize("comparison", [at_most, at_least, equal])
def test_nan_meets_no_limit(ledger, comparison):
    assert verdict(ledger, lambda: [comparison("c", "x", 1.0, 1.0, fix="f")]) == "pass"
    assert verdict(ledger, lambda: [comparison("c", "x", math.nan, 1.0, fix="f")]) == "fail"


def test_nan_survives_the_store():
    numbers = dict.fromkeys(("penetration", "object_speed", "object_drift", "object_turn", "tool_drift"), math.nan)
    health = Health(steps=1, flags={})
    record = ResetEvidence(
        backend="mujoco", health=health, resets=1, settle_seconds=1, premise_broken=0, premise="", **numbers
    )
    assert math.isnan(ResetEvidence.model_validate_json(record.to_bytes()).penetration)


def test_a_crash_or_no_comparison_does_not_promote(ledger):
    assert verdict(ledger, lambda: [1 / 0]) == "inconclusive"
    assert verdict(ledger, lambda: []) == "not_checked"


def test_a_fault_outranks_doubt(ledger):
    doubt = at_most("c", "x", 2, 1, fix="f", doubtful=True)
    fault = at_most("c", "x", 2, 1, fix="f")
    assert verdict(ledger, lambda: [doubt]) == "inconclusive"
    assert verdict(ledger, lambda: [doubt, fault]) == "fail"


def test_not_applicable_keeps_its_reason(ledger):
    def function():
        raise NotApplicable("because")

    result = gate("test")(function).judge(ledger, None)
    assert (result.verdict, result.reason, result.promotes) == ("not_applicable", "because", True)


def test_without_records_no_gate_passes(ledger):
    verdicts = {result.id: result.verdict for result in judge_all(ledger, "run")}
    for unasked in ("backend-agreement", "identifiability", "curriculum"):
        assert verdicts.pop(unasked) == "not_applicable"
    assert set(verdicts.values()) == {"not_checked"}


@pytest.mark.parametrize("change", [{"dt": 0.002}, {"versions": {"mujoco": "3.3.0"}}, {"backend": "mujoco-warp"}])
def test_evidence_for_another_runtime_does_not_bind(project, change):
    opened = open_project(project)
    Runner(opened, InProcess()).advance([*graph.BUILD, graph.BY_NAME["load-check"], graph.BY_NAME["runtime"]])
    assert opened.ledger.require(RuntimeIdentity, "mujoco").dt == 0.005
    assert runtime_binding.judge(opened.ledger, "mujoco").verdict == "pass"
    opened.ledger.add(opened.ledger.require(LoadCheck, "mujoco").model_copy(update=change), "mujoco")
    assert [finding.check for finding in runtime_binding.judge(opened.ledger, "mujoco").findings] == ["evidence"]


def test_loosened_thresholds_are_told_from_stricter_ones():
    changed = Thresholds(min_success_iqm=0.5, min_oracle_success=0.99, max_penetration=0.01, max_term_share=0.5)
    assert changed.loosened() == {"min_success_iqm": (0.5, 0.8), "max_penetration": (0.01, 0.002)}
    assert all(name.startswith(("min_", "max_")) for name in Thresholds.model_fields)
