"""Real robots, scans and upstream projects, from `init` to the verdict of `check`."""

import mujoco
import numpy as np
import pytest

from envassay.assets.importers.usd.read import read_usd
from envassay.assets.scene.table import table_and_asset
from envassay.commands.quick_checks import load_check
from envassay.commands.redraft import prove_draft
from envassay.drafting.documents import update_yaml
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.simulation import LoadCheck
from envassay.manifests.inputs.folders import read_request
from envassay.pipeline.project import open_project
from tests.support.real_pairs import attest, draft

pytestmark = pytest.mark.slow


def findings(result, gate):
    return {f["check"]: f["message"] for g in result.json["gates"] if g["id"] == gate for f in g["findings"]}


@pytest.mark.parametrize(
    ("robot", "asset", "force", "where"),
    [
        ("Panda", "mug", 70, "the asset's grasp"),
        ("SO-101 MJCF", "30 mm cube", None, "the robot's jaw"),
        ("SO-101 URDF", "30 mm cube", None, "the robot's jaw"),
    ],
)
def test_hulls_are_blocked_until_refined(envassay, data, tmp_path, robot, asset, force, where):
    project = draft(tmp_path, data, robot, asset, force)
    assert (
        where in findings(envassay("check", project, "--json", expect=1), "collision-fidelity")["collision-to-visual"]
    )
    assert (project / "out" / "requests" / "finer-decomposition.json").exists()
    envassay("refine", project)
    envassay("attest", project, "--by", "a test")
    assert envassay("check", project, "--json").json["status"] == "passed"


def test_the_stock_panda_is_too_weak_for_the_can(envassay, data, tmp_path):
    project = draft(tmp_path, data, "Panda", "soup can")
    assert (
        "weighs up to 3.6 N" in findings(envassay("check", project, "--json", expect=1), "reachability")["grip-force"]
    )
    attest(project, 70)
    assert envassay("check", project, "--json").json["status"] == "passed"


def test_a_squeeze_too_light_to_register_is_named_as_a_weak_grip(envassay, data, tmp_path):
    project = draft(tmp_path, data, "Panda", "mug")
    envassay("refine", project)
    attest(project)
    assert "grip-force" in findings(envassay("check", project, "--json", expect=1), "reachability")


def test_the_upstream_block_passes_once_attested(envassay, data, tmp_path):
    project = draft(tmp_path, data, "Panda", "grasp_block", 70)
    assert envassay("check", project, "--json").json["status"] == "passed"


@pytest.mark.parametrize("name", ["grasp_block", "grasp_block_after_load_check", "hinged_cabinet"])
def test_an_upstream_project_as_it_is_names_what_it_lacks(envassay, data, project, name):
    update_yaml(project / "request.yaml", {"asset": str(data / "upstream" / name)})
    result = envassay("check", project, "--json", expect=1, AFB_PHYSICS_EVIDENCE_SECRET="")
    assert set(findings(result, "lineage")) == {"manifest-status", "checksums", "seal"}
    lacking = {"geometry", "mass", "friction", "grasp"} | ({"suitability"} if name == "hinged_cabinet" else set())
    assert set(findings(result, "reconciliation")) == lacking


def test_the_cabinet_loads_with_its_joints_and_its_mass_once(data, tmp_path):
    project = open_project(draft(tmp_path, data, "Panda", "hinged_cabinet"))
    verdicts = {gate.id: gate.verdict for gate in load_check(project).gates}
    assert verdicts == {"lineage": "pass", "reconciliation": "fail", "load-check": "pass"}
    shown = {value.name: value.measured for value in project.ledger.require(LoadCheck, "mujoco").read_backs}
    stops = [shown[f"{side} stop of {joint}"] for joint in ("DoorHinge", "DrawerSlide") for side in ("lower", "upper")]
    assert stops == pytest.approx([np.radians(-100), 0, -0.2, 0], abs=0.002)

    asset = read_usd(project.asset_folder / project.ledger.require(AssetEvidence).usd_root)
    model = table_and_asset(asset, 8.0, 0.9, 0.005).compile()
    assert model.jnt_type.tolist() == [mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE]
    assert model.jnt_axis == pytest.approx(np.array([[0, 0, 1], [1, 0, 0]]))
    root = model.body("object")
    assert root.dofnum == 0 and root.mocapid >= 0, "the carcass stays where a reset puts it"
    assert model.body_mass[1:] == pytest.approx([6, 1, 1])


@pytest.mark.parametrize("task", ["open", "close"])
@pytest.mark.parametrize(
    ("joint", "link", "travel"), [("DrawerSlide", "Drawer", 0.15), ("DoorHinge", "Door", np.radians(60))]
)
def test_the_panda_opens_and_closes_the_upstream_cabinet(envassay, data, tmp_path, task, joint, link, travel):
    project = draft(tmp_path, data, "Panda", "hinged_cabinet", 70, task, joint)
    request = read_request(project)
    assert request.scene.grasp == f"handle_{link}" and request.success.travel == pytest.approx(travel, abs=1e-3)
    assert envassay("check", project, "--json").json["status"] == "passed"


@pytest.mark.parametrize("asset", ["foam brick", "soup can", "mug", "goblet"])
@pytest.mark.parametrize("robot", ["UR5e", "xArm7"])
def test_a_lab_arm_passes_at_the_first_try(envassay, data, tmp_path, robot, asset):
    project = draft(tmp_path, data, robot, asset, complete=prove_draft)
    envassay("refine", project)
    attest(project)
    assert envassay("check", project, "--json").json["status"] == "passed"
