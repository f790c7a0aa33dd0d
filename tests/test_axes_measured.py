"""Every axis is read back and has its effect measured, and one that is not never passes."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from envassay.assets.scene.servos import STIFF_SOLREF
from envassay.export.copies import SOURCE, copied_modules
from envassay.gates.randomisation_realised import randomisation_realised
from envassay.manifests.evidence.simulation import RandomisationEvidence
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.axes import KINDS
from envassay.manifests.store.ledger import Ledger
from envassay.mdp.axes import contact_stiffness
from envassay.mdp.axes.base import AXIS_CLASSES, SimulatedAxis
from envassay.mdp.axes.joint_resistance import JointDamping
from envassay.mdp.camera import RayCamera
from envassay.pipeline.project import open_project
from envassay.probes.built.randomisation import probe_randomisation
from tests.faults.distribution_faults import WITH_CAMERA, randomised

GATE = "randomisation-realised"


def judged(base, blueprint):
    ledger = Ledger()
    for record in (open_project(base).ledger.request, blueprint.scene, probe_randomisation(blueprint, 0)):
        ledger.add(record)
    return randomisation_realised.judge(ledger, "mujoco")


def without(axis, method):
    """Make an axis's class behave as if it had left a method out."""
    return mock.patch.object(axis, method, vars(SimulatedAxis)[method])


def test_every_kind_of_axis_has_a_class_with_a_read_back_and_an_effect_measure():
    assert AXIS_CLASSES.keys() == KINDS.keys()
    for axis in AXIS_CLASSES.values():
        assert axis.read_back.__func__ is not SimulatedAxis.read_back.__func__, axis
        assert axis.measure_effect.__func__ is not SimulatedAxis.measure_effect.__func__, axis


def test_an_axis_cannot_have_two_classes():
    with pytest.raises(TypeError, match="already has the class AssetMass"):

        class OtherMass(SimulatedAxis, name="mass"):
            pass


def test_an_export_carries_every_axis():
    """An exported environment would silently leave out an axis whose module was not copied."""
    modules = {path.relative_to(SOURCE).as_posix() for path in (SOURCE / "mdp/axes").glob("*.py")}
    assert modules <= copied_modules(["envassay.mdp.environment"]).keys()


def test_the_admissible_stiffness_starts_from_the_one_that_scenes_are_built_with():
    assert STIFF_SOLREF[contact_stiffness.TIME_CONSTANT] == contact_stiffness.NOMINAL_SECONDS


@pytest.mark.long
def test_a_new_axis_takes_only_an_entry_and_a_class(edited, tmp_path):
    """It runs in its own process, since the request's keys are made from `KINDS` as they are imported."""
    project = edited(randomised(joint_armature=[0.1, 0.4]))
    command = [sys.executable, "-m", "tests.support.new_axis", project, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    result = GateResult.model_validate_json((tmp_path / "result.json").read_text())
    assert result.verdict == "pass", result.findings
    evidence = RandomisationEvidence.model_validate_json((tmp_path / "evidence.json").read_text())
    (read,) = (axis for axis in evidence.axes if axis.name == "joint_armature")
    assert (read.low, read.high) == pytest.approx((0.1, 0.4), abs=0.01)
    (effect,) = (effect for effect in evidence.effects if effect.axis == "joint_armature")
    assert effect.shown[-1] - effect.shown[0] == pytest.approx(0.3, rel=0.05)


@pytest.mark.parametrize(("method", "check"), [("apply", "targets"), ("read_back", "read-back")])
def test_an_axis_that_is_not_applied_or_not_read_back_fails(advanced, method, check):
    with without(JointDamping, method):
        _, result = advanced(GATE, randomised(joint_damping=[0, 5]))
    assert (check, "fail") in [(finding.check, finding.verdict) for finding in result.findings]


def test_an_unknown_axis_is_not_read_as_friction(base, blueprint):
    friction = blueprint.scene.axis("friction").model_copy(update={"range": (0.7, 0.7)})
    known = [friction if axis.name == "friction" else axis for axis in blueprint.scene.axes]
    assert judged(base, blueprint.over(known)).verdict == "pass"
    result = judged(base, blueprint.over([*known, friction.model_copy(update={"name": "wind"})]))
    assert [(finding.check, finding.verdict) for finding in result.findings] == [("read-back", "fail")]
    assert "wind" in result.findings[0].message


def test_an_axis_without_an_effect_measure_passes_only_under_gate_set_1(advanced):
    with without(JointDamping, "measure_effect"):
        project, result = advanced(GATE, randomised(joint_damping=[0, 5]))
    assert result.verdict == "inconclusive"
    assert ["joint_damping" in finding.message for finding in result.findings] == [True]
    assert randomisation_realised.judge(project.ledger, "mujoco", gate_set=1).verdict == "pass"


@pytest.mark.parametrize("bearings", [[-3.14, 3.14], [0, 0.1]])
def test_the_start_pose_and_the_distractor_show_the_values_that_were_set(advanced, bearings):
    project, result = advanced(GATE, WITH_CAMERA | randomised(distractor=bearings) | {"scene.yaw_spread": 3.14})
    assert result.verdict == "pass", result.findings
    effects = {effect.axis: effect for effect in project.ledger.require(RandomisationEvidence, "mujoco").effects}
    for name in ("x", "y", "yaw", "distractor"):
        effect = effects[name]
        width = effect.set_to[-1] - effect.set_to[0]
        assert effect.shown[-1] - effect.shown[0] == pytest.approx(width, rel=0.05)


def test_a_distractor_that_the_camera_never_draws_fails(advanced):
    def without_distractor(camera, directions):
        origins = camera.sim.read("site_xpos")[:, camera.site, None].expand_as(directions)
        return camera.sim.rays(origins, directions)

    with mock.patch.object(RayCamera, "cast", without_distractor):
        _, result = advanced(GATE, WITH_CAMERA | randomised(distractor=[-3, 3]))
    assert [(finding.check, finding.verdict) for finding in result.findings] == [("effect", "fail")]
