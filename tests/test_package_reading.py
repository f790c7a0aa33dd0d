"""A working package, corrupted in one way each."""

import json
import math
import subprocess
import sys

import pytest
from test_package_support import (
    CHECKSUMS,
    MATERIAL,
    PHYSICS,
    SIMREADY,
    attested,
    chest,
    contents,
    edit,
    edit_text,
)

from envassay.manifests.errors import InputError
from envassay.upstream.reading.package import read_package
from envassay.upstream.reading.parts import approach_of
from envassay.upstream.reading.usd_check import inspect_package

USD = "assets/block/block.usda"
GRASP = "affordances.grasp_points.0"


@pytest.fixture
def root(tmp_path):
    return attested(tmp_path)


@pytest.fixture
def hinged(tmp_path):
    return attested(tmp_path / "hinged", chest())


def test_a_sound_package_reads_clean_and_is_not_written_to(root):
    before = contents(root)
    evidence = inspect_package(root)
    assert [manifest.status for manifest in evidence.manifests] == ["validated"] * 3
    assert evidence.mismatches == evidence.disagreements == ()
    assert evidence.files_checked == len(before) - 1
    assert contents(root) == before
    assert str(root.parent) not in evidence.model_dump_json()


def test_reading_imports_no_heavy_library(root):
    code = (
        "import sys, pathlib; from envassay.upstream.reading.package import read_package;"
        "read_package(pathlib.Path(sys.argv[1]));"
        "assert not {'torch', 'mujoco', 'pxr', 'pint', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, root], check=True)


@pytest.mark.parametrize("path", [SIMREADY, PHYSICS, MATERIAL])
def test_an_absent_manifest_is_a_state(root, path):
    (root / path).unlink()
    evidence = inspect_package(root)
    assert [(m.path, m.status) for m in evidence.manifests if m.digest is None] == [(path, "absent")]
    assert [(m.path, m.actual) for m in evidence.mismatches] == [(path, None)]


@pytest.mark.parametrize("path", [PHYSICS, USD, "evidence/attestation.json"])
def test_a_changed_file_is_one_mismatch_and_a_new_fingerprint(root, path):
    before = read_package(root)
    (root / path).write_bytes((root / path).read_bytes() + b"\n")
    after = read_package(root)
    assert [mismatch.path for mismatch in after.mismatches] == [path]
    assert after.fingerprint != before.fingerprint


def test_a_manifest_catches_a_change_that_the_checksum_list_was_adjusted_to(root):
    listing = json.loads((root / CHECKSUMS).read_text())
    (root / USD).write_bytes((root / USD).read_bytes() + b"\n")
    listing["files"] = [entry for entry in listing["files"] if entry["path"] != USD]
    (root / CHECKSUMS).write_text(json.dumps(listing))
    assert {(m.path, m.recorded_in) for m in read_package(root).mismatches} == {(USD, SIMREADY), (USD, CHECKSUMS)}


def test_without_a_checksum_list_everything_consumed_is_unlisted(root):
    (root / CHECKSUMS).unlink()
    assert {m.path for m in read_package(root).mismatches if m.recorded is None} == {SIMREADY, PHYSICS, MATERIAL, USD}


def test_an_unlisted_layer_is_a_mismatch(root):
    (root / "assets/block/extra.usda").write_text("#usda 1.0\n")
    edit_text(root, USD, "    metersPerUnit", "    subLayers = [@./extra.usda@]\n    metersPerUnit")
    assert [(m.path, m.recorded) for m in inspect_package(root).mismatches] == [("assets/block/extra.usda", None)]


def test_runs_are_never_read(root):
    edit(root, PHYSICS, "evidence.0", {"evidence_id": "plan", "uri": "runs/1/plan.json", "checksum": "0" * 64})
    before = read_package(root)
    (root / "runs").mkdir()
    (root / "runs/mutation-plan.json").write_text("{")
    assert read_package(root) == before
    assert before.mismatches == ()


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        (SIMREADY, "usd_root_path", "../scan.stl"),
        (SIMREADY, "usd_root_path", "assets/absent.usda"),
        (SIMREADY, "usd_layer_stack.0", "C:\\assets\\block.usda"),
        (SIMREADY, "units_policy", "furlongs"),
        (SIMREADY, "extensions.envassay.format_version", 2),
        (CHECKSUMS, "files.0.path", "assets/../../scan.stl"),
        (PHYSICS, "evidence.0.uri", "/nowhere/sheet.json"),
        (PHYSICS, "mass_properties.0.mass", 0),
        (PHYSICS, "mass_properties.0.mass", True),
        (PHYSICS, "mass_properties.0.mass", math.nan),
        (PHYSICS, "mass_properties.0.diagonal_inertia", [1, 1, 3]),
        (PHYSICS, "mass_properties.0.unit_policy", "cgs"),
        (PHYSICS, "mass_properties.0.unit_policy", {"mass": "g"}),
        (PHYSICS, f"{GRASP}.approach_vector", [0, 0, -2]),
        (PHYSICS, f"{GRASP}.frame", [0, 0, 0, 1, 1, 0, 0]),
        (PHYSICS, f"{GRASP}.quaternion_order", "xyzw"),
        (PHYSICS, f"{GRASP}.gripper_width", -0.01),
        (MATERIAL, "physical_property_proposals.0.unit", "metres"),
        (MATERIAL, "physical_property_proposals.1.value", "high"),
    ],
)
def test_bad_input_names_its_file_and_field(root, path, field, value):
    edit(root, path, field, value)
    with pytest.raises(InputError) as caught:
        inspect_package(root)
    assert (caught.value.file, caught.value.field) == (str(root / path), field)


def test_a_value_outside_its_range_is_refused(root):
    edit(root, MATERIAL, "physical_property_proposals.1.range_high", 0.8)
    with pytest.raises(InputError, match="should contain the value"):
        read_package(root)


def test_truncated_json_is_refused(root):
    (root / PHYSICS).write_bytes((root / PHYSICS).read_bytes()[:200])
    with pytest.raises(InputError, match=r"physics-articulation-manifest\.json: line \d+: is not valid JSON"):
        read_package(root)


@pytest.mark.parametrize(("target", "problem"), [("../../scan.stl", "leaves the package"), (".", "contains it")])
def test_a_stray_symbolic_link_is_refused(root, target, problem):
    (root / "assets/link").symlink_to(target)
    with pytest.raises(InputError, match=problem):
        read_package(root)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("status", "proposal"),
        ("validation_status", "blocked"),
        ("review_status", "rejected"),
        ("promotion_status", "failed"),
    ],
)
def test_one_weak_word_holds_a_manifest_back(root, field, value):
    edit(root, SIMREADY, field, value)
    assert read_package(root).manifests[0].status == value


def test_an_unvalidated_range_does_not_ride_on_a_validated_mass(root):
    edit(root, MATERIAL, "physical_property_proposals.0.validation_status", "review_required")
    mass = read_package(root).mass
    assert mass.validated
    assert mass.range is None


def test_two_friction_coefficients_are_not_a_range(root):
    edit(root, MATERIAL, "physical_property_proposals", [])
    edit(root, PHYSICS, "physics_materials.0.static_friction", 1.2)
    friction = read_package(root).friction
    assert (friction.value, friction.range) == (0.9, None)


def test_the_rl_lanes_spelling_and_grams_are_read(root):
    record = {"property": "mass", "value": 200, "unit": "g", "range": [150, 250], "status": "validated"}
    edit(root, MATERIAL, "physical_property_proposals.0", record)
    assert read_package(root).mass.range == (0.15, 0.25)


@pytest.mark.parametrize("approach", [(0, 0, -1), (0, 0, 1), (1, 0, 0), (0, 1, 0), (0.6, 0, -0.8)])
def test_a_grasp_is_turned_to_face_its_approach(root, approach):
    edit(root, PHYSICS, f"{GRASP}.frame", [0, 0, 0, 1, 0, 0, 0])
    edit(root, PHYSICS, f"{GRASP}.approach_vector", approach)
    _, x, _, z = quat = read_package(root).grasps[0].quat
    assert approach_of(quat) == pytest.approx(approach)
    if approach[1] == 0:
        assert (x, z) == pytest.approx((0, 0)), "the jaws still close along y"


def test_layout_and_mutation_plan_are_reported_as_unused(root):
    entry = {"prim_path": "/block", "target_layer": "scene"}
    (root / "manifests/asset-layout-manifest.json").write_text(json.dumps({"placements": [entry]}))
    (root / "mutation-plan.json").write_text(json.dumps({"operations": [entry, entry]}))
    unused = " ".join(read_package(root).unused)
    assert "asset-layout-manifest.json (1)" in unused
    assert "mutation-plan.json (2)" in unused


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ("physics:mass = 0.2", "physics:mass = 0.25", "mass"),
        ("physics:centerOfMass = (", "physics:centerOfMass = (0.01, 0, 0) # (", "mass.center_of_mass"),
        ("physics:diagonalInertia = (", "physics:diagonalInertia = (1e-4, 1e-4, 1e-4) # (", "mass.diagonal_inertia"),
        ('upAxis = "Z"', 'upAxis = "Y"', "up_axis"),
        ("metersPerUnit = 1", "metersPerUnit = 0.5", "metres_per_unit"),
    ],
)
def test_a_usd_that_differs_from_the_manifest_is_a_disagreement(root, old, new, field):
    edit_text(root, USD, old, new)
    assert [disagreement.field for disagreement in inspect_package(root).disagreements] == [field]


@pytest.mark.parametrize(
    ("path", "field", "value", "disputed"),
    [
        (PHYSICS, "joints.0.axis", "Z", "joints.hinge.axis"),
        (PHYSICS, "joints.0.local_pos0", [0.05, 0, 0.11], "joints.hinge.local_pos0"),
        (PHYSICS, "joints.0.local_rot0", [1, 1, 0, 0], "joints.hinge.local_rot0"),
        (PHYSICS, "joints.0.body1", "/chest/case", "joints.hinge.body1"),
        (PHYSICS, "joints.0.upper_limit", 120, "joints.hinge.limits"),
        (PHYSICS, "joints.0.status", "blocked", "joints.hinge"),
        (PHYSICS, "limits.0.unit", "radians", "joints.hinge.limits"),
        (PHYSICS, "drives.0.max_force", 40, "drives.hinge.max_force"),
        (PHYSICS, "drives", [], "drives.hinge"),
        (PHYSICS, "mass_properties.0.mass", 0.21, "mass.links"),
        (PHYSICS, "physics_materials.0.dynamic_friction", 0.5, "friction"),
        (PHYSICS, f"{GRASP}.link", "drawer", "grasps.top.link"),
    ],
)
def test_a_manifest_that_differs_from_the_usd_is_a_disagreement(hinged, path, field, value, disputed):
    edit(hinged, path, field, value)
    assert disputed in [disagreement.field for disagreement in inspect_package(hinged).disagreements]


def test_a_joint_rotation_need_not_be_unit(hinged):
    edit(hinged, PHYSICS, "joints.0.local_rot0", [-2, 0, 0, 0])
    evidence = inspect_package(hinged)
    assert evidence.disagreements == ()
    assert evidence.joints[0].range == pytest.approx((0, 1.5))


def test_an_unknown_limit_unit_is_refused(hinged):
    edit(hinged, PHYSICS, "joints.0.limit_unit", "metres")
    with pytest.raises(InputError, match=r"joints\.0\.limit_unit"):
        read_package(hinged)
