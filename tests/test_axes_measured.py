"""Every axis is read back and has its effect measured, and one that is not never passes."""

from unittest import mock

import pytest

from envassay.gates.randomisation_realised import randomisation_realised
from envassay.manifests.evidence.simulation import RandomisationEvidence
from envassay.manifests.inputs.axes import KINDS
from envassay.manifests.store.ledger import Ledger
from envassay.mdp.camera import RayCamera
from envassay.pipeline.project import open_project
from envassay.probes.built import further_effects, held_values
from envassay.probes.built.randomisation import probe_randomisation
from tests.faults.distribution_faults import WITH_CAMERA, randomised

GATE = "randomisation-realised"


def judged(base, blueprint):
    ledger = Ledger()
    for record in (open_project(base).ledger.request, blueprint.scene, probe_randomisation(blueprint, 0)):
        ledger.add(record)
    return randomisation_realised.judge(ledger, "mujoco")


def test_every_kind_of_axis_has_a_read_back_and_an_effect_measure():
    assert held_values.READ_BACKS.keys() == KINDS.keys()
    assert {"mass", "friction", *further_effects.MEASURES} == KINDS.keys()


def test_an_unknown_axis_is_not_read_as_friction(base, blueprint):
    friction = blueprint.scene.axis("friction").model_copy(update={"range": (0.7, 0.7)})
    known = [friction if axis.name == "friction" else axis for axis in blueprint.scene.axes]
    assert judged(base, blueprint.over(known)).verdict == "pass"
    result = judged(base, blueprint.over([*known, friction.model_copy(update={"name": "wind"})]))
    assert [(finding.check, finding.verdict) for finding in result.findings] == [("read-back", "fail")]
    assert "wind" in result.findings[0].message


def test_an_axis_without_an_effect_measure_passes_only_under_gate_set_1(advanced):
    with mock.patch.dict(further_effects.MEASURES):
        del further_effects.MEASURES["joint_damping"]
        project, result = advanced(GATE, randomised(joint_damping=[0, 5]))
    assert result.verdict == "inconclusive"
    assert ["joint_damping" in finding.message for finding in result.findings] == [True]
    assert randomisation_realised.judge(project.ledger, "mujoco", gate_set=1).verdict == "pass"


@pytest.mark.parametrize("bearings", [[-3.14, 3.14], [0, 0.1]])
def test_the_start_pose_and_the_distractor_show_the_values_that_were_set(advanced, bearings):
    project, result = advanced(GATE, WITH_CAMERA | randomised(distractor=bearings) | {"scene.yaw_spread": 3.14})
    assert result.verdict == "pass", result.findings
    effects = {effect.axis: effect for effect in project.ledger.require(RandomisationEvidence, "mujoco").effects}
    for effect in (effects[name] for name in ("x", "y", "yaw", "distractor")):
        width = effect.set_to[-1] - effect.set_to[0]
        assert effect.shown[-1] - effect.shown[0] == pytest.approx(width, rel=0.05)


def test_a_distractor_that_the_camera_never_draws_fails(advanced):
    def without_distractor(camera, directions):
        origins = camera.sim.read("site_xpos")[:, camera.site, None].expand_as(directions)
        return camera.sim.rays(origins, directions)

    with mock.patch.object(RayCamera, "cast", without_distractor):
        _, result = advanced(GATE, WITH_CAMERA | randomised(distractor=[-3, 3]))
    assert [(finding.check, finding.verdict) for finding in result.findings] == [("effect", "fail")]
