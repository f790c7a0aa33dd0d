"""One real run through Prefect, skrl and W&B, with training cut short, and everything that follows from it."""

import json
import shutil
import sqlite3
import subprocess
import sys

import jsonschema
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from envassay.commands.status import collect_stored
from envassay.commands.write_schemas import FOLDER as SCHEMAS
from envassay.drafting.documents import update_yaml
from envassay.gates.card import card as card_gate
from envassay.gates.review import review as review_gate
from envassay.manifests.evidence.learning import EpisodeList, PolicyEpisodes, TrainedPolicy
from envassay.manifests.evidence.release import MANIFEST, SIGNATURE, CardDraft, Decision
from envassay.manifests.record import file_sha256
from envassay.manifests.signing.envelope import seal, unseal
from envassay.manifests.signing.signers import generate_key, load_key, public_line
from envassay.pipeline.project import open_project
from envassay.release.verification import verify
from envassay.stats.evaluation import summarise_episodes


@pytest.fixture
def release(released, tmp_path):
    return shutil.copytree(released, tmp_path / "release")


@pytest.fixture
def signers(waiting):
    return waiting[0] / "allowed_signers"


def stored(folder):
    runner = collect_stored(open_project(folder))
    return runner.project.ledger, runner


def sign_again(release, key):
    """As a forger would: every checksum recomputed."""
    manifest = json.loads((release / MANIFEST).read_text())
    for item in manifest["evidence"]:
        item["checksum"] = file_sha256(release / item["uri"])
    (release / MANIFEST).write_text(json.dumps(manifest))
    if key:
        old = unseal((release / SIGNATURE).read_bytes())
        subjects = {name: file_sha256(release / name) for name in old.subjects}
        (release / SIGNATURE).write_bytes(seal(subjects, old.predicate_type, old.predicate, key))


def test_a_waiting_run_has_a_report_and_no_manifest_or_card(waiting):
    folder, result = waiting
    assert (result["status"], result["release"]) == ("review_required", None)
    assert [gate["id"] for gate in result["gates"] if gate["verdict"] == "not_checked"] == ["review"]
    assert "Known sim-to-real gaps" in (folder / result["report"]).read_text()
    assert not [*folder.rglob("rl-environment-manifest*"), *folder.rglob("environment-card*")]
    assert len(list(folder.glob("out/wandb/offline-run-*/*.wandb"))) == 2


def test_prefect_recorded_each_stage_that_ran(waiting):
    folder, result = waiting
    with sqlite3.connect(folder / "out/prefect/prefect.db") as database:
        tasks = dict(database.execute("select name, state_type from task_run"))
    assert tasks == {stage["name"]: "COMPLETED" for stage in result["stages"] if not stage["reused"]}
    assert "train:1" in tasks


@pytest.mark.long
def test_a_second_run_reuses_every_stage_even_in_another_folder(ran, envassay):
    assert all(stage["reused"] for stage in envassay("run", ran, "--json", expect=3).json["stages"])


def test_editing_the_reward_stales_only_what_reads_it(ran):
    before = set(stored(ran)[1].runs)
    with (ran / "my_terms.py").open("a") as file:
        file.write("\n")
    lost = {name.partition(":")[0] for name in before - set(stored(ran)[1].runs)}
    assert lost - {"train", "feasibility", "reliance", "evaluate", "statistics", "footage"} == {
        "reward-scores",
        "reward-plan",
        "reward-search",
        "reward-repair",
        "integrity",
        "contracts",
        "card",
    }
    assert "train" in lost


def test_another_time_step_needs_a_fresh_load_check(ran):
    update_yaml(ran / "request.yaml", {"runtime.dt": 0.004})
    assert "load-check:mujoco" in stored(ran)[1].stale


def test_a_damaged_object_is_not_reused(ran):
    policy = stored(ran)[0].require(TrainedPolicy, 1).policy
    (ran / "out/store/objects" / policy).write_bytes(b"damaged")
    assert stored(ran)[1].stale == ["train:1"]


@pytest.mark.long
@pytest.mark.parametrize("file", ["my_terms.py", "robot/arm.xml", "asset/assets/block/block.usda", "request.yaml"])
def test_a_changed_input_voids_the_review(ran, key, envassay, file):
    with (ran / file).open("a") as changed:
        changed.write("out_of_scope: [anything]\n" if file == "request.yaml" else "\n")
    assert "evidence changed" in envassay("approve", ran, "--key", key, expect=1).stderr
    assert not (ran / "out/releases").exists()


def test_an_unlisted_key_cannot_approve(ran, envassay, tmp_path):
    generate_key(tmp_path / "stranger")
    assert "does not list this key" in envassay("approve", ran, "--key", tmp_path / "stranger", expect=1).stderr


@pytest.mark.long
def test_a_rejection_stands_until_the_evidence_changes(ran, key, envassay):
    envassay("reject", ran, "--key", key, expect=2)
    envassay("reject", ran, "--key", key, "--reason", "the policies never succeed")
    result = envassay("run", ran, "--json", expect=1).json
    assert result["status"] == "rejected" and "never succeed" in result["gates"][-1]["findings"][0]["message"]
    assert not (ran / "out/releases").exists()


@pytest.mark.long
def test_a_released_project_says_so(released, envassay):
    result = envassay("run", released.parents[2], "--json").json
    assert (result["status"], result["release"]) == ("released", str(released))


def test_card_and_review_gates_catch_their_faults(ran, released):
    ledger = stored(ran)[0]
    decision = Decision.model_validate_json((released / "records/Decision.json").read_bytes())
    ledger.add(decision)
    assert [gate.judge(ledger, None).verdict for gate in (card_gate, review_gate)] == ["pass", "pass"]
    ledger.add(ledger.require(TrainedPolicy, 0).model_copy(update={"wandb_steps": 0}), 0)
    ledger.add(ledger.require(CardDraft).model_copy(update={"sections": ("Intended use",)}))
    assert {finding.check for finding in card_gate.judge(ledger, None).findings} == {"evidence", "section"}
    assert {finding.check for finding in review_gate.judge(ledger, None).findings} == {"evidence", "wandb-plan"}


@pytest.mark.long
def test_verify_trusts_only_a_listed_signer(release, signers, envassay, tmp_path):
    assert envassay("verify", release, "--signers", signers, "--json").json["signer_trusted"]
    alone = envassay("verify", release, "--json").json
    assert (alone["status"], alone["signer_trusted"]) == ("incomplete", False) and "untrusted" in alone["notes"][0]
    (tmp_path / "others").write_text(f"other {public_line(Ed25519PrivateKey.generate())}\n")
    envassay("verify", release, "--signers", tmp_path / "others", expect=1)


def test_verify_imports_no_simulator_and_no_user_code(release):
    code = "import sys, pathlib, envassay.cli.main, envassay.release.verification as v\n"
    code += "assert not v.verify(pathlib.Path(sys.argv[1])).problems\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, release], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "mujoco", "prefect", "my_terms"} & set(loaded.split())


@pytest.mark.long
def test_changing_any_file_fails(release, signers):
    files = [path for path in release.rglob("*") if path.is_file()]
    assert len(files) > 40 and verify(release, signers).status == "passed"
    for path in files:
        original = path.read_bytes()
        path.write_bytes(original + b" ")
        assert verify(release, signers).status == "blocked", path
        path.unlink()
        assert verify(release, signers).status == "blocked", path
        path.write_bytes(original)
    (release / "cards/extra.html").touch()
    assert verify(release, signers).problems == ("cards/extra.html is not covered by the signature",)


@pytest.mark.parametrize("forger", [None, Ed25519PrivateKey.generate()], ids=["old signature", "unlisted key"])
def test_recomputed_checksums_do_not_help(release, signers, forger):
    (release / "cards/environment-card.md").write_text("All is well.")
    sign_again(release, forger)
    assert verify(release, signers).status == "blocked"


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        (
            "records/ResetEvidence.mujoco.json",
            '"premise_broken": 0',
            '"premise_broken": 1',
            "reset-feasibility is fail",
        ),
        ("records/Evaluation.json", '"iqm": 0.0', '"iqm": 0.9', "evaluation is fail"),
        (MANIFEST, '"iqm": 0.0', '"iqm": 0.9', "summary"),
        (MANIFEST, '"gate_set": 2', '"gate_set": 0', "gate set"),
        ("scene/scene.xml", "0.9", "1.9", "not the file that a record cites"),
    ],
)
def test_even_a_trusted_signer_cannot_sign_a_false_result(release, signers, key, file, old, new, problem):
    text = (release / file).read_text()
    assert old in text
    (release / file).write_text(text.replace(old, new))
    sign_again(release, load_key(key))
    assert problem in " ".join(verify(release, signers).problems)


def test_the_card_shows_names_as_text_and_lists_what_was_loosened(released):
    html, markdown = ((released / f"cards/environment-card.{form}").read_text() for form in ("html", "md"))
    assert "<script>" not in html and "&lt;script&gt;" in html
    assert markdown.splitlines()[0].endswith(r"\<script\>alert(1)\</script\> \| \*pick\* \[a\](http://example.com)")
    assert "| min_success_iqm | 0 | 0.8 |" in markdown and "Example values, not measurements: mass" in markdown


def test_a_release_holds_no_path_of_this_machine(released):
    for path in released.rglob("*"):
        assert path.is_dir() or str(released.parents[3].parent).encode() not in path.read_bytes(), path


def test_the_release_validates_against_our_schemas_and_upstreams(released, data):
    manifest = json.loads((released / MANIFEST).read_text())
    jsonschema.validate(manifest, json.loads((SCHEMAS / "manifest.schema.json").read_text()))
    for file in (released / MANIFEST, *released.glob("reports/*.json")):
        schema = json.loads((data / f"upstream/schemas/{file.stem}.schema.json").read_text())
        jsonschema.validate(json.loads(file.read_text()), schema)


@pytest.mark.slow
def test_the_command_contracts_run_as_recorded(ran, released, envassay, tmp_path):
    commands = json.loads((released / MANIFEST).read_text())["extensions"]["envassay"]["commands"]
    for name in ("smoke", "train", "evaluate"):
        program, *arguments = commands[name]["argv"]
        assert program == "envassay" and "Status: passed" in envassay(*arguments, cwd=ran).stdout
    copy = shutil.copytree(released / "project", tmp_path / "copy")
    envassay(*commands["smoke"]["argv"][1:], cwd=copy)
    update_yaml(copy / "request.yaml", {"success.lift": 0.01})
    assert "not the recorded" in envassay(*commands["train"]["argv"][1:], cwd=copy, expect=1).stderr


def test_the_evaluation_bounds_violations_over_every_episode(ran):
    ledger = stored(ran)[0]
    runs = list(ledger.every(PolicyEpisodes).values())
    peaks = runs[0].peaks | {"torque": (1.5, float("nan"), *[0.5] * 14), "tool_speed": (0.9,) * 16}
    figures = summarise_episodes(ledger.require(EpisodeList), [run.model_copy(update={"peaks": peaks}) for run in runs])
    torque = figures.safety["torque"]
    speed = figures.safety["tool_speed"]
    assert (torque.peak, torque.violations, torque.episodes) == (1.5, 4, 32)
    assert (speed.violations, speed.upper_bound) == (0, pytest.approx(1 - 0.05 ** (1 / 32)))


@pytest.mark.long
def test_only_a_release_that_verifies_is_exported(release, signers, envassay, tmp_path):
    result = envassay("export", release, "--to", "mjlab", "--signers", signers, "--json", cwd=tmp_path).json
    manifest = json.loads((tmp_path / result["package"] / "export-manifest.json").read_text())
    assert (result["status"], manifest["release"]) == ("incomplete", file_sha256(release / MANIFEST))
    assert {gate["verdict"] for gate in result["gates"]} == {"not_checked"}
    (release / "project/my_terms.py").write_text("raise SystemExit")
    refused = envassay("export", release, "--to", "mjlab", "--out", tmp_path / "other", expect=1)
    assert "has changed" in refused.stdout and not (tmp_path / "other").exists()
