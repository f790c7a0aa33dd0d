"""With `oracle: planner`, a planned episode is the reference, and what needs more waits for a trained policy."""

import pytest

from envassay.commands.check import check
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.gates.gate_set import judge_all
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import PlannedReference, ScriptedEpisodes
from envassay.manifests.signing.signers import load_key, public_line
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built import reference
from tests.faults.harness import BUILD, Case, plant, run_case
from tests.faults.reward_faults import SHAPED, SUCCESS, mine, term
from tests.support.short_project import SHORT, run_in_process

WITHHELD = {"oracle": "planner"}
WAITING = {"reachability", "randomisation-provenance", "randomisation-realised", "backend-agreement"}


@pytest.mark.long
@pytest.mark.parametrize(("cheat", "culprit"), [("stall-3", term("height", 1)), ("break-hold-1", mine("at_goal", 2))])
def test_a_stall_is_caught_with_no_script(cheat, culprit, base, tmp_path):
    request = WITHHELD | {"rewards": SHAPED | {"culprit": culprit}}
    result = run_case(Case("stall", "reward-audit", cheat, request=request), base, tmp_path / "case")
    assert result.caught, result.alarms


@pytest.mark.slow
@pytest.mark.parametrize(("progress", "is_caught"), [("gain_only", True), ("gain", False)])
def test_free_regress_is_caught_though_no_cheat_can_pull_the_drawer_back(progress, is_caught, example, tmp_path):
    request = WITHHELD | {"training": {}, "rewards": SUCCESS | {"closing": mine(progress, 3)}}
    project = open_project(plant(Case("", request=request), example("close"), tmp_path / "case"))
    Runner(project, InProcess()).advance(graph.named(*BUILD, "planned-reference", "planned-episodes", "reward-scores"))
    (audit,) = (gate for gate in judge_all(project.ledger, "check") if gate.id == "reward-audit")
    assert any(finding.check == "cycle" and "rewound" in finding.message for finding in audit.findings) == is_caught


@pytest.mark.slow
def test_without_any_reference_training_goes_ahead_and_nothing_is_released_unmeasured(project, monkeypatch):
    """No planner lifts the object in so short an episode."""
    monkeypatch.setattr(reference, "TRIES", 1)
    update_yaml(project / "request.yaml", SHORT | WITHHELD | {"runtime.episode_seconds": 0.7})
    checked = check(open_project(project))
    assert checked.status == "passed" and "No planned episode met the objective" in checked.notes[-1]
    assert not {"reward-audit", *WAITING} & {gate.id for gate in checked.gates}
    outcome = run_in_process(project)
    verdicts = {gate.id: gate.verdict for gate in outcome.gates}
    assert "train:0" in {stage.name for stage in outcome.stages}
    assert (
        outcome.status == "blocked"
        and verdicts["reachability"] == "inconclusive"
        and verdicts["reward-audit"] != "pass"
    )


def test_stored_stages_are_collected_though_one_waits_for_a_later_one(project):
    stages = graph.named(*BUILD)
    made = open_project(project)
    Runner(made, InProcess()).advance(stages)
    collected = open_project(project)
    Runner(collected, None).advance(stages[::-1])
    assert collected.ledger.digests == made.ledger.digests


@pytest.mark.slow
def test_a_project_without_an_oracle_is_released(envassay, key, tmp_path):
    folder = tmp_path / "close"
    create_example(folder, "close")
    update_yaml(folder / "request.yaml", WITHHELD | {"training": {}})  # PPO shuts the door without taking hold.
    (folder / "allowed_signers").write_text(f"reviewer@example.com {public_line(load_key(key))}\n")
    project = open_project(folder)
    assert not WAITING & {gate.id for gate in check(project).gates}
    assert project.ledger.require(PlannedReference, "mujoco").successes
    assert "hover" not in {policy.name for policy in project.ledger.require(ScriptedEpisodes, "mujoco").policies}
    envassay("run", folder, expect=3)
    release = envassay("approve", folder, "--key", key, "--json").json["release"]
    envassay("verify", release, "--strict", "--signers", folder / "allowed_signers")
    assert envassay("status", folder, "--json").json["status"] == "released"


def test_what_needs_an_oracle_before_training_is_refused(project):
    update_yaml(project / "request.yaml", WITHHELD | {"training.strategy": "imitation:behavior_cloning"})
    with pytest.raises(InputError, match="needs an oracle"):
        open_project(project)
