"""status, --rerun, diff, gc, --junit and the list of decisions."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from envassay.commands.diff import compare_paths
from envassay.commands.gc import collect_garbage
from envassay.commands.status import collect_stored, status
from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.signing.signers import load_key
from envassay.pipeline.project import open_project
from envassay.release.review import decide
from tests.support.short_project import evidence_digests, run_in_process


def stale(folder):
    return {stage.name: stage.because for stage in status(open_project(folder)).stages if not stage.fresh}


@pytest.mark.long
def test_status_of_an_unchanged_project(ran, waiting, envassay):
    state = envassay("status", ran, "--json").json
    assert state["status"] == "review_required" and all(stage["fresh"] for stage in state["stages"])
    assert {stage["name"] for stage in state["stages"]} == {stage["name"] for stage in waiting[1]["stages"]}


@pytest.mark.long
def test_status_names_the_input_behind_each_stale_stage(after_release, envassay):
    assert status(open_project(after_release)).status == "released"
    update_yaml(after_release / "request.yaml", {"rewards.lift.weight": 6, "runtime.worlds": 32})
    causes = stale(after_release)
    weight = "request.yaml: rewards.lift.weight changed from 5.0 to 6.0"
    assert causes["reward-scores:mujoco"] == weight and causes["reward-plan:mujoco"] == "follows reward-scores"
    assert causes["wandb-plan"] == "request.yaml: runtime.worlds changed from 16 to 32"
    assert "scripted:mujoco" not in causes and "card" in causes
    printed = envassay("status", after_release).stdout
    assert "is stale: request.yaml" in printed and weight in printed and "Status: incomplete" in printed


def test_status_names_a_changed_file_and_a_damaged_result(ran):
    policy = collect_stored(open_project(ran)).project.ledger.require(TrainedPolicy, 1).policy
    (ran / "out/store/objects" / policy).write_bytes(b"")
    assert stale(ran)["train:1"] == "its stored result is damaged or gone"
    with (ran / "my_terms.py").open("a") as file:
        file.write("\n")
    assert stale(ran)["reward-scores:mujoco"] == "my_terms.py changed"


def test_a_rerun_with_the_same_result_redoes_nothing_else(ran):
    wanted = evidence_digests(ran)
    assert [stage.name for stage in run_in_process(ran, ["scene"]).stages if not stage.reused] == ["scene"]
    assert evidence_digests(ran) == wanted
    with pytest.raises(InputError, match="choose from train:0, train:1"):
        run_in_process(ran, ["train:7"])
    assert evidence_digests(ran) == wanted


def test_a_rerun_with_another_result_redoes_what_follows(ran):
    runner = collect_stored(open_project(ran))
    work = runner.prepared["statistics"]
    ledger = runner.project.ledger
    runner.project.store.register(work.key, ledger["Evaluation"].model_copy(update={"iqm": 0.5}))
    (ran / "out/store/stages" / runner.prepared["card"].key).unlink()
    assert run_in_process(ran).status == "blocked"
    outcome = run_in_process(ran, ["statistics"])
    assert [stage.name for stage in outcome.stages if not stage.reused] == ["statistics", "card"]
    assert outcome.status == "review_required"


@pytest.mark.long
def test_diff_and_the_review_page_say_what_changed_since_the_release(after_release, released, envassay):
    assert [c.what for c in compare_paths(released, released).changes] == []
    update_yaml(after_release / "request.yaml", {"out_of_scope": ["wet floors"], "thresholds.min_seeds": 1})
    outcome = run_in_process(after_release)
    assert outcome.status == "review_required" and "is stale: request.yaml: out_of_scope" in outcome.notes[0]
    changes = envassay("diff", released, after_release, "--json").json["changes"]
    assert [(c["what"], c["before"], c["after"]) for c in changes if c["kind"] == "input"] == [
        ("request.yaml: out_of_scope", [], ["wet floors"]),
        ("request.yaml: thresholds.min_seeds", 2, 1),
    ]
    assert "min_seeds changed from 2 to 1" in envassay("diff", after_release).stdout
    page = (after_release / "out/reports/run.html").read_text()
    assert f"Compared with {released.name}" in page and "The threshold min_seeds" in page and "approve</td>" in page


def test_diff_refuses_a_release_that_does_not_verify(after_release, released):
    (changed,) = after_release.glob("out/releases/*")
    (changed / "records/Evaluation.json").write_text("{}")
    with pytest.raises(RefusedError, match="does not verify"):
        compare_paths(released, changed)


def test_every_decision_is_kept_and_signs_only_the_named_evidence(ran, key):
    signer = load_key(key)
    evidence = collect_stored(open_project(ran)).project.ledger.content_digest()
    with pytest.raises(RefusedError, match="replaced"):
        decide(ran, signer, "approve", "", evidence="0" * 12)
    decide(ran, signer, "reject", "too few seeds", evidence=evidence[:12])
    decide(ran, signer, "approve", "enough for a test", evidence=evidence[:12], overrule=True)
    page = (ran / "out/reports/run.html").read_text()
    assert "too few seeds" in page and "enough for a test" in page
    assert len([*ran.glob("out/review/decisions/*")]) == 2


@pytest.mark.long
def test_gc_frees_only_what_nothing_cites(ran, key, envassay):
    decide(ran, load_key(key), "reject", "say where it may not be used")
    for text in ("first", "second"):
        update_yaml(ran / "request.yaml", {"out_of_scope": [text]})
        run_in_process(ran)
    stray = open_project(ran).store.put(b"stray")
    before = set(ran.rglob("*"))
    assert envassay("gc", ran, "--keep", 1, "--dry-run", "--json").json["files"] > 1 and set(ran.rglob("*")) == before
    assert collect_garbage(open_project(ran), keep=1).runs_kept == 2  # the last, and the one that was rejected
    assert not open_project(ran).store.holds(stray) and stale(ran) == {}
    assert collect_garbage(open_project(ran), keep=1).files == 0
    assert decide(ran, load_key(key), "approve", "").status == "released"
    update_yaml(ran / "request.yaml", {"out_of_scope": ["first"]})
    assert "card" in stale(ran)
    update_yaml(ran / "request.yaml", {"out_of_scope": []})
    assert stale(ran) == {}


@pytest.mark.long
def test_junit_is_green_only_where_gates_promote(ran, envassay, tmp_path):
    def marks(*arguments, expect):
        envassay(*arguments, "--junit", tmp_path / "gates.xml", expect=expect)
        return {
            case.get("name"): case[0].tag
            for case in ElementTree.parse(tmp_path / "gates.xml").iter("testcase")
            if len(case)
        }

    assert set(marks("run", ran, expect=3).values()) == {"skipped"}
    update_yaml(ran / "request.yaml", {"thresholds.max_term_share": 0})
    found = marks("run", ran, expect=1)
    assert (found["reward-audit:mujoco"], found["evaluation"], found["review"]) == ("failure", "error", "error")
    (ran / "request.yaml").write_text("name: [")
    assert marks("check", ran, expect=2) == {"envassay": "error"}


def test_help_imports_nothing_heavy():
    code = "import sys, envassay.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "mujoco", "prefect", "numpy", "pydantic"} & set(loaded)
