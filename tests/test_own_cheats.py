"""A behaviour whose success test accepts one of its own cheats is blocked."""

import re
from pathlib import Path

import pytest

from envassay.gates.success_audit import success_audit
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

MANUAL = (Path(__file__).parents[1] / "docs/behaviours.md").read_text(encoding="utf-8")
REACH = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[-1].replace("reach:", "mine:")
DERIVED = """
from dataclasses import replace
from envassay.tasks.catalogue import BEHAVIOURS

TASK = replace(BEHAVIOURS["{}"], {})
"""


def scripted(folder):
    project = open_project(folder)
    Runner(project, InProcess()).advance([*graph.BUILD, graph.BY_NAME["scripted"]])
    return project.ledger


def reach(edited, changes):
    source = f"{REACH}\nfrom dataclasses import replace\nTASK = replace(REACH, {changes})"
    aside = {"term": "uniform", "params": {"low": [0.4, 0.04, 0.2], "high": [0.5, 0.1, 0.25]}}
    return scripted(edited({"task": "mine:TASK", "command": aside}, source))


def accepted_cheats(ledger):
    findings = success_audit.judge(ledger, "mujoco").findings
    return [finding.message for finding in findings if finding.check == "cheat" and finding.verdict == "fail"]


@pytest.mark.long
def test_the_manuals_behaviour_passes(edited):
    assert success_audit.judge(reach(edited, ""), "mujoco").verdict == "pass"


@pytest.mark.long
def test_a_goal_that_ignores_the_height_is_blocked_from_gate_set_2(edited):
    ledger = reach(edited, "goal=lambda state: offset(state)[:, :2].norm(dim=-1) < 0.01")
    (message,) = accepted_cheats(ledger)
    assert "'near', which waits just below the point: it succeeds in 4 of 4" in message
    assert success_audit.judge(ledger, "mujoco", gate_set=1).verdict == "pass"


@pytest.mark.long
def test_a_cheat_of_any_pattern_must_fail_unless_it_is_declared_honest(edited):
    patterns = ("baseline", "proximity", "cycle", "throw", "quit", "contact")
    cheats = f"[Script(pattern, pattern, 'arrives', go(scene, 0.0)) for pattern in {patterns}]"
    honest = "[Script('rough', 'throw', 'arrives', go(scene, 0.0), may_succeed=True)]"
    ledger = reach(edited, f"cheats=lambda scene: {cheats} + {honest}")
    assert [message.split("'")[2] for message in accepted_cheats(ledger)] == list(patterns)


@pytest.mark.long
def test_a_built_in_behaviour_with_a_laxer_goal_is_caught_by_the_cheats_it_keeps(edited):
    source = DERIVED.format("pick", "goal=lambda state: state.grasped")
    assert any("'grip-and-wait'" in found for found in accepted_cheats(scripted(edited({"task": "mine:TASK"}, source))))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pick", "place", "push", "open", "close", "inspect", "navigate"])
def test_a_built_in_behaviour_passes_as_a_projects_own(edited, name):
    ledger = scripted(edited({"task": "mine:TASK"}, DERIVED.format(name, ""), name))
    assert success_audit.judge(ledger, "mujoco").verdict == "pass"
