"""The asset that is simulated is the one that was attested."""

import json
import shutil

import pytest
import trimesh

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.drafting.project import draft_project
from envassay.gates.lineage import lineage
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from tests.faults.harness import Case, plant

BY = "envassay (example values)"
HEAVY = {"mass": {"value": 2, "range": [1.5, 2.1], "unit": "kg", "method": "measured"}}
CONDUCTIVE = {"thermal_conductivity": {"value": 0.2, "unit": "W/(m K)", "method": "assumed"}}


@pytest.fixture
def folder(shared, tmp_path):
    return plant(Case("a copy"), shared("attested", lambda folder: create_example(folder, "pick")), tmp_path / "p")


def ledger_of(folder):
    project = open_project(folder)
    Runner(project, InProcess()).advance([graph.BY_NAME["intake"]])
    return project.ledger


def findings(folder):
    result = lineage.judge(ledger_of(folder), None)
    assert result.verdict == ("fail" if result.findings else "pass"), result.reason
    return result.findings


def attest(folder, changes, by=BY):
    update_yaml(folder / "measurements.yaml", changes)
    attest_project(folder, by)


def put_asset(folder, source):
    shutil.rmtree(folder / "asset")
    shutil.copytree(source, folder / "asset")


def attest_and_restore(folder, changes, by=BY):
    earlier = shutil.copytree(folder / "asset", folder.parent / "earlier")
    attest(folder, changes, by)
    assert not findings(folder)
    put_asset(folder, earlier)


def as_under_gate_set_1(folder):
    path = folder / "robot/attestation.json"
    record = json.loads(path.read_text())
    record.pop("asset_checksums", None)
    path.write_text(json.dumps(record))


@pytest.mark.long
def test_a_restored_asset_blocks_the_check_until_it_is_attested(folder, envassay):
    attest_and_restore(folder, HEAVY)
    (finding,) = findings(folder)
    assert (finding.check, finding.measured, finding.limit, finding.unit) == ("attested-value", 0.12, 2, "kg")
    assert lineage.judge(ledger_of(folder), None, gate_set=1).verdict == "pass"
    envassay("attest", folder, "--by", "Ada")


@pytest.mark.parametrize("old", [False, True], ids=["attested now", "attested under gate set 1"])
@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({}, HEAVY, "2 kg"),
        ({}, {"mass.range": [0.11, 0.13]}, "0.11 to 0.13"),
        ({}, {"mass.distribution": "normal"}, "normal"),
        ({}, {"mass.method": "measured"}, "measured"),
        ({}, {"friction.value": 0.8}, "0.8"),
        ({}, CONDUCTIVE, "thermal_conductivity"),
        (CONDUCTIVE, {"thermal_conductivity": None}, "thermal_conductivity"),
        ({}, {"layout": {"positions": [[0, 1]], "method": "measured"}}, "layout"),
        ({}, {"accept_proposals": ["geometry", "tool_frame", "limits", "safety"]}, "accept_proposals"),
    ],
)
def test_each_attested_value_is_compared(folder, first, second, named, old):
    if first:
        attest(folder, first)
    attest_and_restore(folder, second)
    if old:
        as_under_gate_set_1(folder)
    (finding,) = findings(folder)
    assert finding.check == "attested-value"
    assert named in finding.message


def test_an_asset_that_another_person_attested_is_caught(folder):
    attest_and_restore(folder, {}, by="Ada")
    as_under_gate_set_1(folder)
    assert [(finding.measured, finding.limit) for finding in findings(folder)] == [(BY, "Ada")]


@pytest.mark.long
def test_another_shape_with_the_same_values_is_caught(folder, tmp_path):
    trimesh.creation.box((0.03, 0.03, 0.06)).export(tmp_path / "block.stl")
    draft_project(other := tmp_path / "other", tmp_path / "block.stl", folder / "robot/arm.xml")
    put_asset(folder, other / "asset")
    assert "never attested" in findings(folder)[-1].message
    shutil.copyfile(folder / "measurements.yaml", other / "measurements.yaml")
    attest_project(other, BY)
    put_asset(folder, other / "asset")
    assert [finding.check for finding in findings(folder)] == ["attested-asset"]


def test_the_simulated_mass_counts_and_not_only_what_the_package_says_it_was_attested_with(folder):
    ledger = ledger_of(folder)
    evidence = ledger.require(AssetEvidence)
    ledger.add(evidence.model_copy(update={"mass": evidence.mass.model_copy(update={"value": 0.1})}))
    assert [(finding.measured, finding.limit) for finding in lineage.judge(ledger, None).findings] == [(0.1, 0.12)]


def test_other_units_a_stray_file_and_an_older_attestation_raise_no_alarm(folder):
    attest(folder, {"mass": {"value": 0.26, "range": [0.21, 0.33], "unit": "lb", "method": "measured"}} | CONDUCTIVE)
    (folder / "asset/README.md").write_text("Bought in May.\n")
    assert not findings(folder)
    as_under_gate_set_1(folder)
    assert not findings(folder)


@pytest.mark.long
@pytest.mark.parametrize("command", [("attest", "--by", "Ada"), ("refine",)], ids=lambda command: command[0])
def test_the_project_in_a_release_is_not_rewritten(data, tmp_path, envassay, command):
    shutil.unpack_archive(data / "stored/pick-example-5c3e1e3.tar.xz", tmp_path, filter="data")
    (project,) = tmp_path.glob("pick-example/out/releases/*/project")
    assert "is part of a release" in envassay(*command, project, expect=2).stderr
    assert not (project / "out").exists()
