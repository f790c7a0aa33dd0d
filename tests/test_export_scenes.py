"""Exports of legged robots, hands, several objects and whole scenes, on a stand-in for the frameworks."""

import re
import shutil
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch
from export_host import STROLL, Managers, as_if_released, unreviewed
from safetensors.torch import load_file, save_file

from envassay.export.checking import judge_recording
from envassay.export.destination import write_package
from envassay.export.package import build_package
from envassay.export.runtime import command_line
from envassay.export.runtime.bundle import open_bundle
from envassay.export.runtime.contact_readings import ContactReadings, Contacts
from envassay.export.runtime.convertible import write_convertible
from envassay.export.runtime.hosted_sim import HostedSim
from envassay.export.runtime.places import NotTheScene, own_places
from envassay.export.runtime.sensor_readings import SensorReadings, is_worked_out
from envassay.export.runtime.trials import Trials
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.export import FrameworkRun
from tests.support.workshop import workshop_project

pytestmark = pytest.mark.xdist_group("export-scenes")

FROM_HOME = {"training": {"grasp_starts": 0}, "thresholds": {"min_success_iqm": 0}}
SCENES = {
    "walk": lambda folder: unreviewed(folder, "walk", STROLL),
    "stack": lambda folder: unreviewed(folder, "stack", FROM_HOME),
    "spin": lambda folder: unreviewed(folder, "spin", {"runtime.episode_seconds": 1}),
    "workshop": lambda folder: as_if_released(workshop_project(folder, request=FROM_HOME)),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By name, a scene's release, its package for mjlab, and the stand-in's recording."""

    @cache
    def export(name):
        folder = tmp_path_factory.mktemp(name)
        released = SCENES[name](folder / "project")
        package = build_package(released, "mjlab", substeps=1)
        write_package(package, folder / "package")
        bundle = open_bundle(folder / "package" / package.task.package / "generated")
        recording = record(bundle, folder / "recording")
        return SimpleNamespace(released=released, package=package, bundle=bundle, recording=recording)

    return export


def record(bundle, folder, **options):
    folder.mkdir()
    command_line.record(Trials(Managers(bundle, **options), "policy"), folder, 1, {})
    return folder


def judged(scene, recording=None, released=None):
    return judge_recording(released or scene.released, scene.bundle, recording or scene.recording, "0" * 64)


def messages(gate):
    return "\n".join(finding.message for finding in gate.findings)


def with_model(released, *replacements):
    mjcf = released.store.get(released.scene.mjcf).decode()
    for old, new in replacements:
        assert old in mjcf
        mjcf = mjcf.replace(old, new, 1)
    return replace(released, scene=released.scene.model_copy(update={"mjcf": released.store.put(mjcf.encode())}))


@pytest.mark.long
def test_a_walk_passes_with_its_trained_policy_as_the_oracle(exported):
    walk = exported("walk")
    check = judged(walk)
    assert [gate.verdict for gate in check.gates] == ["pass"] * 4
    assert {"foot_pos", "base_pos", "the pushed base"} <= set(check.steps.gaps)
    assert {"success", "fall"} <= set(check.steps.endings) and len(check.steps.force_errors) >= 4
    assert check.run.oracle == check.run.policies[0] == walk.released.played[0].outcomes
    assert walk.bundle.task.scene.plan.pass_mark < np.median(check.run.scores[0]) < 1
    assert walk.bundle.task.oracle_starts is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "entities", "scenery"),
    [
        ("stack", ["robot", "object", "plinth"], "table"),
        ("spin", ["robot", "object"], "table"),
        ("workshop", ["arm", "cube", "terrain_again", "bob", "tag"], "scenery"),
    ],
)
def test_each_moving_tree_is_an_entity_and_the_scene_agrees(exported, name, entities, scenery):
    scene = exported(name)
    task = scene.bundle.task
    assert ([entity.name for entity in task.entities], task.scenery) == (entities, scenery)
    for entity in entities:
        model = mujoco.MjModel.from_xml_string(scene.bundle.part(entity))
        assert np.count_nonzero(model.body_parentid == 0) == 2  # the world, and one top
    check = judged(scene)
    model, terms, physics, success = check.gates
    assert (model.verdict, physics.verdict) == ("pass", "pass")
    assert {f"the bodies of {entity}" for entity in entities} <= set(check.steps.gaps)
    if name == "spin":  # a hand that stands still never succeeds, which leaves the check in doubt
        assert [finding.check for finding in terms.findings] == ["successes"] and success.verdict == "inconclusive"
    else:
        assert (terms.verdict, success.verdict) == ("pass", "pass")


def test_a_whole_scene_keeps_its_integrator_and_its_cameras_target(exported):
    workshop = exported("workshop")
    model = Managers(workshop.bundle, 1).engine.model
    assert model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    assert model.body(model.cam_targetbodyid[0]).name == "cube/cube"
    assert not any("discrete" in difference for difference in workshop.package.manifest.differences)


@pytest.mark.long
def test_a_framework_that_loses_the_pushes_fails(exported, tmp_path, monkeypatch):
    walk = exported("walk")
    write = HostedSim.write
    monkeypatch.setattr(HostedSim, "write", lambda self, field, *rest: field == "qvel" or write(self, field, *rest))
    physics = judged(walk, record(walk.bundle, tmp_path / "recording")).gates[2]
    assert physics.verdict == "fail" and "the pushed base" in messages(physics)


@pytest.mark.long
def test_a_trained_oracle_is_held_to_the_episodes_that_it_won(exported, tmp_path):
    walk = exported("walk")
    folder = shutil.copytree(walk.recording, tmp_path / "recording")
    run = FrameworkRun.model_validate_json((folder / command_line.RUN).read_bytes())

    def losing(count):
        return ("failure",) * count + ("success",) * (len(run.episodes) - count)

    def oracle_findings(lost_there, lost_in_the_release):
        (folder / command_line.RUN).write_bytes(run.model_copy(update={"oracle": losing(lost_there)}).to_bytes())
        played = {0: walk.released.played[0].model_copy(update={"outcomes": losing(lost_in_the_release)})}
        success = judged(walk, folder, replace(walk.released, played=played)).gates[3]
        return [finding.verdict for finding in success.findings if finding.check == "oracle"]

    assert oracle_findings(lost_there=4, lost_in_the_release=0) == ["fail"]
    assert oracle_findings(lost_there=1, lost_in_the_release=0) == ["inconclusive"]
    assert oracle_findings(lost_there=4, lost_in_the_release=4) == []


@pytest.mark.long
def test_differences_in_a_scenes_own_sensors_and_further_bodies_are_found(exported, tmp_path):
    workshop = exported("workshop")
    folder = shutil.copytree(workshop.recording, tmp_path / "recording")
    layout = workshop.bundle.blueprint.layout
    trace = load_file(folder / command_line.TRACE)
    trace["sensordata"][..., layout.own_sensors["leash length"]] += 0.01
    trace["sensordata"][..., layout.own_sensors["acceleration"]] *= 1.2
    trace["pose"][..., layout.model.jnt_qposadr[layout.model.body("bob").jntadr[0]] + 2] += 0.02
    save_file(trace, folder / command_line.TRACE)
    _, terms, physics, _ = judged(workshop, folder).gates
    assert "the sensor leash length" in messages(terms)
    assert "the sensor acceleration" in messages(physics) and "the bodies of bob" in messages(physics)


def turn_the_terrain(spec):
    spec.hfields[0].userdata = list(spec.hfields[0].userdata)[::-1]


@pytest.mark.parametrize(
    ("name", "edit", "named"),
    [
        ("walk", turn_the_terrain, "height fields"),
        ("walk", lambda spec: setattr(spec.option, "cone", mujoco.mjtCone.mjCONE_ELLIPTIC), "friction cone"),
        ("stack", lambda spec: setattr(spec.body("plinth/plinth"), "mass", 3), "mass of plinth"),
        ("workshop", lambda spec: setattr(spec.option, "gravity", (0, 0, -9.81)), "gravity"),
        ("workshop", lambda spec: setattr(spec.option, "viscosity", 0.1), "viscosity"),
        ("workshop", lambda spec: setattr(spec.site("post"), "pos", (0.2, -0.3, 0.2)), "lengths of the tendons"),
        ("workshop", lambda spec: setattr(spec.site("tag/eye"), "pos", (0, 0, 0.04)), "equalities"),
        ("workshop", lambda spec: spec.delete(spec.excludes[-1]), "collision partners"),
        ("workshop", lambda spec: spec.delete(spec.sensor("released/0")), "lacks the sensor"),
    ],
)
def test_a_model_that_differs_does_not_start(exported, name, edit, named):
    with pytest.raises(NotTheScene, match=named):
        Managers(exported(name).bundle, 1, edit, same_model=True)


def test_options_that_no_framework_has_are_each_named(exported):
    released = with_model(
        exported("workshop").released,
        ('integrator="implicitfast"', 'integrator="RK4" solver="PGS" noslip_iterations="2"'),
        ("<default>", '<option><flag override="enable" energy="enable"/></option><default>'),
        ('<geom size="0.02 0.02 0.02"', '<geom margin="0.001" size="0.02 0.02 0.02"'),
    )
    with pytest.raises(InputError, match=r"(?s)rk4.*PGS.*noslip.*override.*cube meet with a margin") as refusal:
        build_package(released, "mjlab", 1)
    assert "energy" not in str(refusal.value)


def test_what_only_mjlab_can_join_or_sense_is_named_for_isaac_lab(exported):
    released = with_model(exported("workshop").released, ("<option ", '<option density="1.2" '))
    with pytest.raises(InputError) as refusal:
        build_package(released, "isaaclab", 1)
    reasons = str(refusal.value).splitlines()[1:]
    named = ("post and collar", "hook and eye", "bench and bob", "density", "leash length", "cube from hand")
    assert len(reasons) == len(named)
    assert all(name in reason and "export to mjlab" in reason for name, reason in zip(named, reasons, strict=True))


def test_isaac_lab_is_said_not_to_mirror(exported):
    walk = exported("walk")
    for package, says_so in ((walk.package, False), (build_package(walk.released, "isaaclab", 1), True)):
        assert any("mirror" in difference for difference in package.manifest.differences) == says_so


def test_the_converter_gets_meshes_as_files_and_no_height_field(exported, tmp_path):
    mjcf = re.sub(r"(?s)<(sensor|tendon|equality|contact)>.*?</\1>", "", exported("workshop").bundle.part("scenery"))
    inline = mujoco.MjModel.from_xml_string(mjcf)
    written = mujoco.MjModel.from_xml_path(str(write_convertible(mjcf, tmp_path)))
    assert inline.nmesh == 1 and "vertex=" not in (tmp_path / "part.xml").read_text()
    assert np.allclose(written.mesh_pos, inline.mesh_pos) and np.allclose(written.geom_rbound, inline.geom_rbound)
    assert "hfield" not in write_convertible(exported("walk").bundle.part("ground"), tmp_path).read_text()


def test_sensors_that_are_worked_out_read_what_mujocos_do(exported):
    """Isaac Lab's model has no sensors. The arm is folded into itself, so that there are contacts within a tree."""
    model = exported("workshop").bundle.blueprint.layout.model
    data = mujoco.MjData(model)
    data.joint("arm/elbow_pitch").qpos = 3.0
    data.qvel[:] = np.cos(np.arange(model.nv))
    mujoco.mj_forward(model, data)
    forces = np.zeros((data.ncon, 6))
    for index, force in enumerate(forces):
        mujoco.mj_contactForce(model, data, index, force)
    in_the_world = torch.tensor(np.einsum("ci,cij->cj", forces[:, :3], data.contact.frame.reshape(-1, 3, 3))).float()
    # Another engine may name the geoms of a contact the other way round.
    contacts = Contacts(
        active=torch.ones(data.ncon, dtype=torch.bool),
        world=torch.zeros(data.ncon, dtype=torch.long),
        geoms=torch.tensor(data.contact.geom).flip(-1),
        distance=torch.tensor(data.contact.dist).float(),
        force=-in_the_world,
    )
    readings = torch.full((1, model.nsensordata), torch.nan)
    ContactReadings(model, np.arange(model.ngeom), model.ngeom, torch.device("cpu")).fill(readings, contacts)
    refused = ("leash length", "cube from hand")
    assert not any(is_worked_out(model, model.sensor(name).id) for name in refused)

    def field(name):
        return torch.tensor(getattr(data, name))[None]

    SensorReadings(model, model, own_places(model), field, distance=None).fill(readings)
    assert data.sensor("touch:arm:arm").data[0] > 0
    for sensor in map(model.sensor, range(model.nsensor)):
        if sensor.name not in refused:
            worked_out = readings[0, sensor.adr[0] :][: sensor.dim[0]]
            assert np.allclose(worked_out, data.sensor(sensor.id).data, rtol=1e-4, atol=1e-3), sensor.name
