"""Releases and projects that an earlier version wrote. Never write these files again."""

import shutil
from pathlib import Path

import pytest

from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.release import Manifest
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.record import file_sha256
from envassay.manifests.store.catalogue import STORED
from envassay.manifests.store.ledger import Ledger
from envassay.release.summary import describe_environment


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("stored").glob("*.zip")), ids=lambda path: path.stem
)
def test_an_earlier_release_still_opens_and_promotes(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    stated = read_json(tmp_path / "rl-environment-manifest.json", Manifest).extensions.envassay
    ledger = Ledger()
    for path in tmp_path.glob("records/*.json"):
        kind, _, scope = path.stem.partition(".")
        ledger.add(read_json(path, STORED[kind]), scope or None, file_sha256(path))
    results = judge_all(ledger, "run", stated.gate_set)
    assert [(r.label, r.verdict) for r in results] == [(r.label, r.verdict) for r in stated.gates]
    assert describe_environment(ledger, stated.envassay_version, stated.gate_set, stated.gates) == stated


@pytest.fixture
def stored_project(data, tmp_path):
    """What `envassay demo` wrote under gate set 1, without its store."""
    shutil.unpack_archive(data / "stored/pick-example-5c3e1e3.tar.xz", tmp_path, filter="data")
    return tmp_path / "pick-example"


def test_a_release_of_gate_set_1_verifies_whole(stored_project, envassay):
    (release,) = (stored_project / "out/releases").iterdir()
    verified = envassay("verify", release, "--signers", stored_project / "allowed_signers", "--json").json
    assert verified["status"] == "passed"
    assert verified["problems"] == []
    assert {gate["verdict"] for gate in verified["gates"]} <= {"pass", "not_applicable"}


@pytest.mark.long
def test_a_key_that_a_later_version_added_is_not_reported_as_an_edit(stored_project, envassay):
    assert "was added" not in envassay("status", stored_project).stdout

    request = stored_project / "request.yaml"
    request.write_text(request.read_text() + "thresholds: {max_violation_rate: 0.1}\n")
    assert "max_violation_rate changed from 0.05 to 0.1" in " ".join(envassay("status", stored_project).stdout.split())


@pytest.mark.long
def test_a_project_of_gate_set_1_opens_and_passes_its_check(stored_project, envassay):
    assert envassay("status", stored_project, "--json").json["status"] == "incomplete"
    assert envassay("check", stored_project, "--json").json["status"] == "passed"
