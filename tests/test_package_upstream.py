"""Upstream's own projects: as they are, corrupted, and revised."""

import json
import math

import jsonschema
import numpy as np
import pytest
from test_package_support import (
    MATERIAL,
    NONVISUAL,
    PHYSICS,
    SIMREADY,
    attested,
    chest,
    contents,
    drafted,
    edit,
    edit_text,
    grasp,
    measurements,
    relist,
    set_keys,
    upstream_copy,
)

from envassay.assets.importers.usd.read import read_usd
from envassay.manifests.errors import InputError
from envassay.manifests.record import file_sha256, sha256
from envassay.upstream.reading.package import read_package
from envassay.upstream.reading.usd_check import inspect_package
from envassay.upstream.seals import ISAAC, MASS, seal_keys_digest
from envassay.upstream.writing.package import attest_package, draft_package, source_model

PROJECTS = {"grasp_block": (0.19, 0.21), "grasp_block_after_load_check": (0.19, 0.21), "hinged_cabinet": (7.6, 8.4)}
BINDING = "assets/grasp_block/evidence/physics-evidence-binding.json"
REPORT = "reports/isaac-load-check.json"
REWRITTEN = "assets/grasp_block/evidence/asset-package-evidence.json"


@pytest.fixture
def project(data, tmp_path, monkeypatch):
    set_keys(monkeypatch, True)
    return upstream_copy(data, "grasp_block_after_load_check", tmp_path)


def revision(source, folder):
    draft_package(folder / "asset", source_model(source, None), [grasp("top")], source)
    return folder / "asset"


def seal_states(root):
    return {seal.subject: seal.state for seal in read_package(root).seals}


def changed(root):
    return [mismatch.path for mismatch in inspect_package(root).mismatches if mismatch.actual]


def assert_fits_schemas(root, data):
    for path in (root / "manifests").iterdir():
        schema = json.loads((data / "upstream/schemas" / f"{path.stem}.schema.json").read_text())
        jsonschema.validate(json.loads(path.read_text()), schema)


@pytest.mark.parametrize("keys", [True, False])
@pytest.mark.parametrize("name", PROJECTS)
def test_raw_output_is_blocked_for_its_true_reasons(data, monkeypatch, name, keys):
    set_keys(monkeypatch, keys)
    evidence = inspect_package(data / "upstream" / name)
    assert [(m.status, bool(m.reasons)) for m in evidence.manifests] == [("blocked", True)] * 4
    assert [mismatch.actual for mismatch in evidence.mismatches] == [None] * 4
    assert evidence.disagreements == evidence.grasps == ()
    assert evidence.friction is None
    assert (evidence.mass.range, evidence.mass.validated) == (PROJECTS[name], keys)
    assert {seal.state for seal in evidence.seals} == {"valid" if keys else "unverified"}
    assert [(r.engine, r.status) for r in evidence.foreign_runtimes] == [("PhysX", "blocked")] * ("check" in name)
    assert ("joint_sweep_and_limit_enforcement" in evidence.scenarios) == ("cabinet" in name)
    assert all(word in " ".join(evidence.unused) for word in ("thermal_conductivity", "domainRandomization"))


@pytest.mark.parametrize("keys", [True, False])
@pytest.mark.parametrize("name", PROJECTS)
def test_a_revision_carries_only_a_sealed_mass_and_can_be_completed(data, tmp_path, monkeypatch, name, keys):
    set_keys(monkeypatch, keys)
    original = read_package(data / "upstream" / name)
    root = revision(data / "upstream" / name, tmp_path)
    assert_fits_schemas(root, data)
    set_keys(monkeypatch, False)

    attest_package(root, measurements(mass=None), "Ada")
    evidence = inspect_package(root)
    assert (evidence.mass.range, evidence.mass.validated) == (PROJECTS[name], keys)
    assert {manifest.status for manifest in evidence.manifests} == {"validated" if keys else "proposal"}
    assert evidence.mismatches == evidence.disagreements == ()
    assert [o.digest for o in evidence.origins] == [original.fingerprint, *(m.digest for m in original.manifests)]
    assert sum("The original package lacks" in sentence for sentence in evidence.unused) == 4
    assert (evidence.scenarios, len(evidence.foreign_runtimes)) == (original.scenarios, len(original.foreign_runtimes))
    assert not any(str(data).encode() in content for content in contents(root).values())
    assert_fits_schemas(root, data)


def test_packages_drafted_from_a_file_fit_the_schemas(data, tmp_path):
    for root in (drafted(tmp_path / "a"), attested(tmp_path / "b"), attested(tmp_path / "c", chest())):
        assert_fits_schemas(root, data)


def test_the_cabinet_keeps_its_joints_and_is_weighed_once(data, tmp_path):
    root = revision(data / "upstream/hinged_cabinet", tmp_path)
    evidence = inspect_package(root)
    model = read_usd(root / evidence.usd_root)
    assert [link.inertial.mass for link in model.links] == pytest.approx([6, 1, 1])
    assert np.array([joint.axis for joint in model.joints]) == pytest.approx(np.eye(3)[[2, 0]])
    assert np.array([j.range for j in evidence.joints]) == pytest.approx(np.array([(-math.radians(100), 0), (-0.2, 0)]))


@pytest.mark.parametrize("keys", [True, False])
@pytest.mark.parametrize(
    ("path", "field", "subject"),
    [(BINDING, "attested_evidence.uncertainty.mass", "mass"), (REPORT, "min_seconds", "isaac-runtime")],
)
def test_a_changed_payload_is_invalid_with_or_without_the_key(
    project, tmp_path, monkeypatch, keys, path, field, subject
):
    set_keys(monkeypatch, keys)
    edit(project, path, field, 0.001)
    assert seal_states(project)[subject] == "invalid"
    with pytest.raises(InputError, match="the seal is invalid"):
        revision(project, tmp_path)


@pytest.mark.parametrize(("keys", "state"), [(True, "invalid"), (False, "unverified")])
def test_a_recomputed_payload_digest_is_never_valid(project, monkeypatch, keys, state):
    set_keys(monkeypatch, keys)
    edit(project, BINDING, "attested_evidence.uncertainty.mass", 0.001)
    digest = sha256(MASS.payload(json.loads((project / BINDING).read_text())["attested_evidence"]))
    edit(project, BINDING, "attested_evidence.attestation.payload_sha256", digest)
    edit(project, BINDING, "attested_evidence.evidence_fingerprint", f"sha256:{digest}")
    assert seal_states(project)["mass"] == state
    evidence = inspect_package(project)
    assert not evidence.mass.validated
    assert [disagreement.field for disagreement in evidence.disagreements] == ["mass.seal_fingerprint"]


@pytest.mark.parametrize("key", ["short", "another-key-that-is-long-enough-to-be-one"])
def test_another_key_verifies_nothing(project, monkeypatch, key):
    before = seal_keys_digest()
    monkeypatch.setenv(MASS.key_variable, key)
    assert seal_states(project) == {"mass": "unverified", "isaac-runtime": "valid"}
    assert seal_keys_digest() != before


def test_the_unsigned_copy_of_the_sealed_record_is_ignored(project):
    edit(project, BINDING, "uncertainty.mass", 0.001)
    assert read_package(project).mass.range == (0.19, 0.21)


def test_the_seal_supplies_a_mass_that_the_manifest_lacks(project):
    edit(project, PHYSICS, "mass_properties.0.mass", None)
    mass = read_package(project).mass
    assert (mass.value, mass.range, mass.validated) == (0.2, (0.19, 0.21), True)


def test_removing_the_seal_shows_in_the_usd(project):
    (project / BINDING).unlink()
    assert [d.field for d in inspect_package(project).disagreements] == ["mass.seal_fingerprint"]


def test_a_mass_that_the_seal_contradicts_is_carried_only_as_a_proposal(project, tmp_path):
    edit(project, PHYSICS, "mass_properties.0.mass", 0.3)
    assert {disagreement.field for disagreement in inspect_package(project).disagreements} == {"mass"}
    evidence = inspect_package(revision(project, tmp_path))
    assert not evidence.mass.validated
    assert any("contradicts itself" in sentence for sentence in evidence.unused)


def test_links_that_do_not_add_up_to_the_root_disagree(data, tmp_path):
    root = upstream_copy(data, "hinged_cabinet", tmp_path)
    edit_text(root, "assets/hinged_cabinet/source/0_cabinet.usda", "physics:mass = 6", "physics:mass = 7")
    assert [(d.field, d.recorded, d.found) for d in inspect_package(root).disagreements] == [("mass.links", 8, 9)]


def resign(root, **changes):
    report = json.loads((root / REPORT).read_text()) | changes
    payload = ISAAC.payload(report)
    report["attestation"]["payload_digest"] = f"sha256:{sha256(payload)}"
    report["attestation"]["signature"] = ISAAC.signature(ISAAC.key(), payload)
    (root / REPORT).write_text(json.dumps(report))
    edit(root, SIMREADY, "simready_conformance.runtime_validation.report_sha256", file_sha256(root / REPORT))


@pytest.mark.parametrize(("status", "reported"), [("pass", []), ("blocked", [REWRITTEN])])
def test_only_a_passing_import_excuses_the_file_that_it_rewrites(project, status, reported):
    resign(project, status=status)
    (project / REWRITTEN).write_text("{}")
    simready = json.loads((project / SIMREADY).read_text())
    listing = json.loads((project / "evidence/checksums.json").read_text())
    assert any(entry["uri"] == REWRITTEN for entry in simready["evidence"])
    next(entry for entry in listing["files"] if entry["path"] == REWRITTEN)["sha256"] = sha256(b"{}")
    (project / "evidence/checksums.json").write_text(json.dumps(listing))
    assert changed(project) == reported


def test_a_report_on_the_packaged_copy_is_compared_with_that_copy(project):
    folder = project / "packaged/grasp_block"
    inventory = [{"path": path.name, "sha256": file_sha256(path)} for path in folder.glob("*.usda")]
    resign(project, usd_path="packaged/grasp_block/grasp_block.usda", package_inventory=inventory)
    assert changed(project) == []
    (folder / "phy.usda").write_text("#usda 1.0\n")
    relist(project)
    assert changed(project) == ["packaged/grasp_block/phy.usda"]


def test_a_report_with_two_time_steps_disagrees(project):
    resign(project, physics_dt=0.01)
    assert [disagreement.field for disagreement in read_package(project).disagreements] == ["physics_dt"]


@pytest.mark.parametrize("path", [PHYSICS, "assets/grasp_block/source/0_block.usda"])
def test_a_changed_file_that_is_consumed_refuses_the_revision(project, tmp_path, path):
    (project / path).write_bytes((project / path).read_bytes() + b"\n")
    with pytest.raises(InputError, match="does not match its digest") as caught:
        revision(project, tmp_path)
    assert caught.value.file == str(project / path)


def test_a_changed_file_that_is_not_consumed_is_noted(project, tmp_path):
    (project / "scene.usda").write_text("#usda 1.0\n")
    assert any("scene.usda" in sentence for sentence in read_package(revision(project, tmp_path)).unused)


def test_what_was_promoted_by_hand_is_carried(project, data, tmp_path):
    point = {"grasp_id": "top", "frame": [0, 0, 0.06, 1, 0, 0, 0], "approach_vector": [0, 0, -1], "status": "validated"}
    friction = {
        "property_name": "static_friction",
        "value": 0.8,
        "range_low": 0.6,
        "range_high": 1,
        "status": "accepted",
    }
    edit(project, PHYSICS, "affordances.grasp_points", [point | {"gripper_width": 0.05, "confidence": 0.9}])
    edit(project, MATERIAL, "physical_property_proposals.0", friction)
    edit(project, NONVISUAL, "properties.0.value", 0.25)
    edit(project, NONVISUAL, "properties.0.validation_status", "validated")
    before = contents(project)

    root = revision(project, tmp_path)
    attest_package(root, measurements(mass=None, friction=None, accept_proposals=["geometry"]), "Ada")
    evidence = inspect_package(root)
    assert [manifest.status for manifest in evidence.manifests] == ["validated"] * 4
    assert [(grasp.id, grasp.validated) for grasp in evidence.grasps] == [("top", True), ("top_drafted", False)]
    assert evidence.friction.range == (0.6, 1)
    assert len(set(evidence.unused)) == len(evidence.unused)
    assert contents(project) == before
    assert_fits_schemas(root, data)


def test_an_upstream_project_is_never_written_to(project):
    with pytest.raises(InputError, match="envassay init DIR --asset PROJECT"):
        attest_package(project, measurements(), "Ada")
    with pytest.raises(InputError, match="inside the source project"):
        revision(project, project)
