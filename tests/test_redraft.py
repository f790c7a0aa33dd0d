"""The trial that proves a new draft, grasps from the side, a user's own grasp, and `redraft`."""

import shutil
from importlib.resources import files
from pathlib import Path

import pytest
import trimesh

from envassay.assets.scene.compose import rotation
from envassay.commands import redraft as redrafting
from envassay.commands.draft_search import Search, Tried
from envassay.commands.redraft import prove_draft, prove_with_measurements, redraft
from envassay.commands.trials import Trial
from envassay.drafting.alternatives import Alternative
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.gates.gate_set import judge_all
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.fidelity import CollisionFidelity
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.folders import read_measurements, read_request, read_robot
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

ARM = Path(str(files("envassay.examples") / "arm.xml"))
GOBLET = Path(__file__).parent / "models" / "goblet.xml"
MEASURED = {
    "mass": {"value": 0.2, "range": [0.19, 0.21], "unit": "kg", "method": "example"},
    "friction": {"value": 0.9, "range": [0.8, 1.0], "method": "example"},
    "grip_force": {"value": 30, "unit": "N", "method": "example"},
    "accept_proposals": True,
}
STEM = {"position": [0, 0, 0.08], "approach": [1, 0, -0.2], "closing": [0, 1, 0], "width": 0.03}


@pytest.fixture
def goblet(shared, tmp_path):
    def draft(folder):
        drafted = draft_project(folder, GOBLET, ARM, complete=prove_draft)
        assert "The oracle succeeds in 64 of 64 episodes." in " ".join(drafted.summary)
        assert read_measurements(folder).mass is None and not (folder / "out" / "store").exists()
        update_yaml(folder / "measurements.yaml", MEASURED)
        attest_project(folder, "a test")

    return shutil.copytree(shared("goblet", draft), tmp_path / "goblet")


def measured(folder, *stages):
    project = open_project(folder, ["mujoco"])
    Runner(project, InProcess()).advance([*graph.BUILD, *graph.named(*stages)])
    return project.ledger


@pytest.mark.long
def test_a_goblet_stands_upright_and_is_taken_by_its_stem(goblet):
    ledger = measured(goblet, "shells")
    scene = ledger.require(Scene)
    assert rotation(scene.object_quat).apply((0, 0, 1))[2] == pytest.approx(1, abs=1e-3)
    assert scene.grasp.width == pytest.approx(0.03, abs=0.001)
    assert rotation(scene.tool_quat).apply((0, 0, 1))[2] > -0.6
    on_the_asset = [region.name for region in ledger.require(CollisionFidelity).regions if region.owner == "asset"]
    assert on_the_asset == [f"grasp {scene.grasp.id}"]


@pytest.mark.slow
def test_a_grasp_of_ones_own_gets_a_home_pose(goblet):
    update_yaml(goblet / "measurements.yaml", {"grasps": {"stem": STEM}})
    update_yaml(goblet / "request.yaml", {"intended_use": "mine"})
    attest_project(goblet, "a test")
    assert redraft(goblet, "stem", keeps_object=False).status == "passed"
    attest_project(goblet, "a test")
    ledger = measured(goblet, "resets")
    scene = ledger.require(Scene)
    assert scene.grasp.id == "stem" and scene.reach_error < 0.002 and read_request(goblet).intended_use == "mine"
    assert rotation(scene.tool_quat).apply((0, 0, 1))[2] == pytest.approx(-0.196, abs=0.01)
    verdicts = {gate.id: gate.verdict for gate in judge_all(ledger, "check")}
    assert [verdicts[id] for id in ("lineage", "reconciliation", "reset-feasibility")] == ["pass"] * 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"position": [0, 0, 80]}, "grasps.stem.position: is outside the asset"),
        ({"closing": [1, 0, 0]}, "right angles"),
        ({"link": "lid"}, "left out for a rigid asset"),
    ],
)
def test_a_grasp_that_cannot_be_is_refused(goblet, change, problem):
    update_yaml(goblet / "measurements.yaml", {"grasps": {"stem": STEM | change}})
    with pytest.raises(InputError, match=problem):
        attest_project(goblet, "a test")


@pytest.mark.long
def test_the_object_can_be_kept_where_the_user_put_it(project):
    update_yaml(project / "request.yaml", {"scene.object_xy": [0.1, 0.45]})
    before = read_robot(project)[1]
    outcome = redraft(project, None, keeps_object=True)
    after = read_robot(project)[1]
    assert outcome.status == "passed" and read_request(project).scene.object_xy == (0.1, 0.45)
    assert after.workspace.high[1] > 0.5 > before.workspace.high[1] and after.status == "proposal"
    assert "envassay attest" in outcome.notes[-1]


@pytest.mark.long
def test_a_redraft_that_fails_changes_nothing(project):
    update_yaml(project / "request.yaml", {"scene.object_xy": [3, 0]})
    request = (project / "request.yaml").read_bytes()
    outcome = redraft(project, "grasp_0", keeps_object=True)
    assert outcome.status == "blocked" and "short of the grasp" in " ".join(outcome.notes)
    assert (project / "request.yaml").read_bytes() == request


@pytest.mark.long
def test_a_draft_that_fails_its_trial_is_replaced(tmp_path):
    def spoil_then_prove(folder):
        update_yaml(folder / "request.yaml", {"scene.home.shoulder_pitch": 1.7})
        return prove_draft(folder)

    drafted = draft_project(tmp_path / "a", ARM.with_name("block.usda"), ARM, complete=spoil_then_prove)
    first, second = (line for line in drafted.summary if line.startswith("Trial"))
    assert "between table and robot/" in first and "64 of 64" in second
    assert read_request(tmp_path / "a").scene.home["shoulder_pitch"] < 1.5


@pytest.fixture
def unmeasured(shared, tmp_path):
    """A draft that has passed its trial with assumed values."""
    made = shared(
        "unmeasured", lambda folder: draft_project(folder, ARM.with_name("block.usda"), ARM, complete=prove_draft)
    )
    return shutil.copytree(made, tmp_path / "project")


def attest_with(folder, **measurements):
    update_yaml(folder / "measurements.yaml", MEASURED | measurements)
    attest_project(folder, "a test")
    return prove_with_measurements(folder)


@pytest.mark.long
def test_a_draft_is_tried_once_with_its_measurements(unmeasured):
    request = (unmeasured / "request.yaml").read_bytes()
    assert attest_with(unmeasured, accept_proposals=False) == []
    assert attest_with(unmeasured) == ["Trial with your measurements: The oracle succeeds in 64 of 64 episodes."]
    assert attest_with(unmeasured) == []
    assert (unmeasured / "request.yaml").read_bytes() == request


@pytest.mark.long
def test_a_draft_that_the_user_has_edited_is_left_alone(unmeasured):
    update_yaml(unmeasured / "request.yaml", {"scene.home.shoulder_pitch": 1.7})
    assert attest_with(unmeasured) == []
    assert read_request(unmeasured).scene.home["shoulder_pitch"] == 1.7


@pytest.mark.long
def test_no_other_draft_is_sought_for_a_grip_that_is_too_weak(unmeasured):
    (note,) = attest_with(unmeasured, grip_force={"value": 0.5, "unit": "N", "method": "example"})
    assert "weighs up to" in note


@pytest.mark.long
def test_a_draft_that_fails_with_its_measurements_is_replaced(unmeasured):
    update_yaml(unmeasured / "request.yaml", {"scene.home.shoulder_pitch": 1.7})
    (unmeasured / "out" / redrafting.UNMEASURED_DRAFT).write_bytes(redrafting._digest_of_draft(unmeasured))
    workspace = read_robot(unmeasured)[1].workspace
    notes = attest_with(unmeasured)
    assert "between table and robot/" in notes[0] and notes[-1].startswith("Rewritten in request.yaml")
    assert read_request(unmeasured).scene.home["shoulder_pitch"] < 1.5
    assert read_robot(unmeasured)[1].workspace == workspace


@pytest.mark.parametrize(("seconds", "changes"), [(3, {}), (10, {"training.gamma": 0.989})])
def test_a_late_success_raises_the_discount_factor(base, seconds, changes):
    search = Search(None, read_request(base), None, None)
    tried = Tried(Alternative(None, {}, None), Trial(1, "", seconds=seconds, passes=True))
    assert search._with_foresight(tried).alternative.changes == changes


@pytest.mark.slow
def test_an_object_that_the_jaws_only_just_fit_gets_a_square_grasp(tmp_path):
    trimesh.creation.box((0.1, 0.084, 0.1)).export(tmp_path / "carton.stl")
    drafted = draft_project(tmp_path / "a", tmp_path / "carton.stl", ARM)
    assert any("84 mm wide, from above" in line for line in drafted.summary)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--example", "pick", "--example", "push"], "--example: is given 2 times"),
        (["--example", "pick", "--task", "push"], "--task: has no effect with --example"),
        (["--example", "pick", "--asset-scale", "2"], "--asset-scale: has no effect without --asset"),
        (["--scene", "a.xml", "--gripper", "b.xml"], "--gripper: has no effect without --robot"),
    ],
)
def test_an_option_that_would_be_dropped_is_an_error(envassay, tmp_path, arguments, problem):
    assert problem in envassay("init", tmp_path / "a", *arguments, expect=2).stderr
    assert not (tmp_path / "a").exists()
