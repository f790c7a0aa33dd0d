"""Drafting, attesting and revising a package."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_package_support import PHYSICS, attested, block, box_link, chest, contents, drafted, measurements

from envassay.assets.importers.usd.read import read_usd
from envassay.manifests.errors import InputError
from envassay.manifests.record import sha256
from envassay.upstream.reading.usd_check import inspect_package
from envassay.upstream.writing import files as package_writer
from envassay.upstream.writing.package import attest_package, draft_package, revise_geometry


def model_of(root):
    return read_usd(root / inspect_package(root).usd_root)


def missing(evidence):
    return [reason.split(":")[0] for reason in evidence.manifests[0].reasons]


def test_a_draft_invents_nothing_and_names_what_is_missing(tmp_path):
    evidence = inspect_package(root := drafted(tmp_path))
    assert evidence.mass is evidence.friction is model_of(root).links[0].inertial is None
    assert not any(fact.validated for fact in (evidence.geometry, *evidence.grasps))
    assert {manifest.status for manifest in evidence.manifests} == {"proposal"}
    assert missing(evidence) == ["mass is missing", "friction is missing", "geometry is a proposal"]
    assert [(o.name, o.digest, o.kind) for o in evidence.origins] == [("scan.stl", sha256(b"scan"), "file")]
    assert evidence.unused == ("Colours are left out.",)
    assert evidence.mismatches == evidence.disagreements == ()


def test_a_stated_mass_stays_a_proposal_even_when_proposals_are_accepted(tmp_path):
    root = drafted(tmp_path, block(mass=0.3))
    attest_package(root, measurements(mass=None), "Ada")
    evidence = inspect_package(root)
    assert (evidence.mass.value, evidence.mass.validated) == (0.3, False)
    assert missing(evidence) == ["mass is only a proposal"]


def test_the_bytes_do_not_depend_on_place_or_history(tmp_path):
    first, second = attested(tmp_path / "a", chest()), drafted(tmp_path / "b", chest())
    heavier = {"value": 2, "range": [1, 3], "unit": "lb", "method": "assumed"}
    for given in (measurements(mass=heavier), measurements(), measurements()):
        attest_package(second, given, "Ada")
    assert contents(first) == contents(second)


def test_attesting_validates_the_manifests_and_the_usd(tmp_path):
    evidence = inspect_package(root := attested(tmp_path))
    assert (evidence.mass.value, evidence.mass.range, evidence.mass.method) == (0.2, (0.18, 0.23), "measured")
    assert (evidence.friction.value, evidence.friction.range, evidence.friction.method) == (0.9, (0.7, 1.1), "assumed")
    assert {(f.validated, f.method) for f in (evidence.geometry, *evidence.grasps)} == {(True, "derived_from_geometry")}
    assert model_of(root).links[0].inertial.inertia == pytest.approx(np.eye(3) * 0.2 * 0.05**2 / 6, abs=1e-10)
    assert json.loads((root / "evidence/attestation.json").read_text())["by"] == "Ada"


def test_a_stated_inertia_is_scaled(tmp_path):
    inertial = model_of(attested(tmp_path, block(mass=1.0))).links[0].inertial
    assert inertial.inertia == pytest.approx(np.eye(3) * 0.2 * 0.05**2 / 8, abs=1e-10)


@pytest.mark.parametrize(
    ("stated", "shares"), [((3, 1), (3 / 4, 1 / 4)), ((None, None), (8 / 9, 1 / 9)), ((None, 1), (8 / 9, 1 / 9))]
)
def test_link_masses_add_up_to_the_measured_total(tmp_path, stated, shares):
    root = attested(tmp_path, chest(stated))
    assert [link.inertial.mass / 0.2 for link in model_of(root).links] == pytest.approx(shares, rel=1e-5)
    evidence = inspect_package(root)
    assert evidence.disagreements == ()
    assert [(joint.validated, joint.has_drive) for joint in evidence.joints] == [(True, True)]


@pytest.mark.parametrize(
    ("withdrawn", "reason"),
    [
        ({"mass": None}, "mass is missing"),
        ({"friction": None}, "friction is missing"),
        ({"accept_proposals": ["limits"]}, "geometry is a proposal"),
    ],
)
def test_withdrawing_a_measurement_withdraws_its_validation(tmp_path, withdrawn, reason):
    attest_package(root := attested(tmp_path), measurements(**withdrawn), "Ada")
    evidence = inspect_package(root)
    assert (evidence.manifests[0].status, missing(evidence)) == ("proposal", [reason])
    assert (model_of(root).links[0].inertial is None) == ("mass" in withdrawn)


def test_a_grasp_that_was_not_accepted_blocks_nothing(tmp_path):
    attest_package(root := drafted(tmp_path), measurements(accept_proposals=["side"]), "Ada")
    evidence = inspect_package(root)
    assert [(grasp.id, grasp.validated) for grasp in evidence.grasps] == [("top", False), ("side", True)]
    assert {manifest.status for manifest in evidence.manifests} == {"validated"}


def test_a_misspelt_proposal_accepts_nothing(tmp_path):
    with pytest.raises(InputError, match="did you mean 'limits'"):
        attest_package(drafted(tmp_path), measurements(accept_proposals=["limit"]), "Ada")


@pytest.mark.parametrize("path", [PHYSICS, "source-assets/block.usda", "evidence/draft.json"])
def test_a_changed_package_cannot_be_attested(tmp_path, path):
    root = drafted(tmp_path)
    (root / path).write_bytes((root / path).read_bytes() + b"\n")
    with pytest.raises(InputError, match="does not match its digest") as caught:
        attest_package(root, measurements(), "Ada")
    assert caught.value.file == str(root / path)


def fail(*_):
    raise OSError("no space left")


@pytest.mark.parametrize("step", ["writing", "swapping"])
def test_a_failure_leaves_the_package_as_it_was(tmp_path, monkeypatch, step):
    before = contents(root := drafted(tmp_path))
    rename = Path.rename
    if step == "writing":
        monkeypatch.setattr(package_writer, "manifests", fail)
    else:
        monkeypatch.setattr(Path, "rename", lambda path, to: fail() if path.name == "new" else rename(path, to))
    with pytest.raises(OSError, match="no space"):
        attest_package(root, measurements(), "Ada")
    assert contents(root) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["asset", "scan.stl"]


def test_a_users_own_file_survives_attestation(tmp_path):
    (notes := drafted(tmp_path) / "notes.txt").write_text("weighed twice")
    attest_package(notes.parent, measurements(), "Ada")
    assert notes.read_text() == "weighed twice"


def test_a_draft_never_overwrites(tmp_path):
    with pytest.raises(InputError, match="already exists"):
        draft_package(drafted(tmp_path), block(), [], tmp_path / "scan.stl")


def test_new_colliders_are_a_proposed_revision(tmp_path):
    before = inspect_package(root := attested(tmp_path))
    model = model_of(root)
    pieces = tuple(box_link("piece", 0.025, (x, 0, 0)).colliders[0] for x in (-0.0125, 0.0125))
    revise_geometry(root, replace(model, links=(replace(model.links[0], colliders=pieces),)), "finer at the rim")

    after = inspect_package(root)
    assert missing(after) == ["geometry is a proposal"]
    assert (after.mass, after.friction, after.geometry.validated) == (before.mass, before.friction, False)
    assert (after.origins[-1].kind, after.origins[-1].digest) == ("revision", before.fingerprint)

    attest_package(root, measurements(), "Ada")
    assert missing(inspect_package(root)) == []
    assert len(model_of(root).links[0].colliders) == 2


def test_a_revision_keeps_the_links(tmp_path):
    with pytest.raises(InputError, match="has the links block"):
        revise_geometry(drafted(tmp_path), chest(), "another object")
