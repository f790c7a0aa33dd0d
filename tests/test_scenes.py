"""A user's whole scene: what is kept, what the names stand for, which contacts are legal, and custom tasks."""

import shutil
from importlib.resources import files

import mujoco
import pytest
import torch

from envassay import make_environment
from envassay.api.projects import built
from envassay.commands.check import check
from envassay.commands.refine import refine
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_scene_project
from envassay.gates.gate_set import judge_all
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Scene
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import record
from envassay.tasks.blueprint import Blueprint
from tests.faults.harness import STAGES_OF
from tests.support.real_scenes import REAL_SCENES, SCENES


def bench(folder, *replacements):
    folder.mkdir(exist_ok=True)
    shutil.copy(files("envassay.examples") / "arm.xml", folder)
    text = (SCENES / "bench.xml").read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (folder / "bench.xml").write_text(text)
    return folder / "bench.xml"


def drafted(folder, task, objects=(), replacements=(), request=None):
    project = folder / "project"
    draft_scene_project(project, bench(folder, *replacements), task, objects)
    update_yaml(project / "measurements.yaml", {"accept_proposals": True})
    update_yaml(project / "request.yaml", {"runtime.backends": ["mujoco"], **(request or {})})
    attest_project(project, "a test")
    return project


def blueprint_of(folder):
    project = built(folder, "mujoco")
    return Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)


@pytest.fixture(scope="session")
def tray(shared):
    return shared("tray", lambda folder: built(drafted(folder, "place", ("brick", "tray")))) / "project"


@pytest.fixture
def own_tray(tray, tmp_path):
    return shutil.copytree(tray, tmp_path / "project")


def test_a_scene_keeps_its_options_bodies_cameras_and_gains(own_tray):
    model = blueprint_of(own_tray).layout.model
    source = mujoco.MjModel.from_xml_path(str(own_tray / "robot" / "bench.xml"))
    for option in ("timestep", "integrator", "cone", "impratio", "iterations"):
        assert getattr(model.opt, option) == getattr(source.opt, option), option
    assert [model.body(n).name for n in range(model.nbody)] == [source.body(n).name for n in range(source.nbody)]
    assert model.camera("overhead").pos.tolist() == [0.4, 0, 2]
    assert sorted(model.actuator_gainprm[:, 0]) == sorted(source.actuator_gainprm[:, 0])


def test_terms_find_entities_sites_sensors_and_contacts_by_name(own_tray):
    env = make_environment(own_tray, 2, "mujoco")
    kinds = {entity.name: entity.kind for entity in env.layout.scene.entities}
    assert kinds == {"left": "robot", "brick": "object", "slab": "object"} | dict.fromkeys(
        ("floor", "top", "tray"), "fixture"
    )
    env.reset(0)
    env.step(torch.zeros(2, env.action_size))
    state = env.state
    assert state.entity("tray").pos[0].tolist() == pytest.approx([0.45, 0.22, 0.5])
    assert state.site("corner").pos[0].tolist() == pytest.approx([1, 0.5, 0.5])
    assert torch.allclose(state.sensor("brick_position"), state.entity("brick").pos, atol=1e-5)
    assert state.contact("slab", "top").all() and state.contact("table", "object").all()
    assert not (state.contact("brick", "tray") | state.contact("left", "brick") | state.contact("robot", "robot")).any()
    with pytest.raises(KeyError, match=r"the scene has .*corner"):
        state.site("edge")


def oracle_episodes(folder):
    blueprint = blueprint_of(folder)
    env = blueprint.environment(4, auto_reset=False)
    env.reset(0)
    return env, record(env, blueprint.oracle(env), env.episode_steps)


def test_the_oracle_puts_an_object_into_a_container(own_tray):
    env, episodes = oracle_episodes(own_tray)
    assert env.layout.scene.target.rim == pytest.approx(0.024, abs=1e-4)
    assert episodes.succeeded.all()
    assert ((episodes.last("object_pos")[:, :2] - torch.tensor([0.45, 0.22])).abs() < 0.06).all()


def test_a_contact_that_the_safety_record_does_not_list_ends_the_episode(own_tray):
    update_yaml(own_tray / "robot" / "safety.yaml", {"legal_contacts": [["gripper", "top"]]})
    attest_project(own_tray, "a test")
    env, episodes = oracle_episodes(own_tray)
    assert episodes.last("failures")[:, env.failures.index("illegal_contact")].all()


def test_a_legal_contact_has_to_name_parts_of_the_scene(own_tray):
    update_yaml(own_tray / "robot" / "safety.yaml", {"legal_contacts": [["gripper", "shelf"]]})
    with pytest.raises(InputError, match=r"legal_contacts.*'shelf'"):
        attest_project(own_tray, "a test")
        built(own_tray)


@pytest.mark.parametrize(
    ("task", "objects", "message"),
    [
        ("stack", ("brick", "shelf"), "'shelf' is not a body"),
        ("stack", ("brick", "brick"), "given twice"),
        ("place", ("tray", "brick"), "has to be a free body"),
        ("pick", ("brick", "slab"), "takes at most 1"),
        ("walk", (), "and not walk"),
    ],
)
def test_a_task_that_does_not_fit_the_scene_is_refused(tmp_path, task, objects, message):
    with pytest.raises(InputError, match=message):
        draft_scene_project(tmp_path / "project", bench(tmp_path), task, objects)
    assert not (tmp_path / "project").exists()


@pytest.mark.long
def test_refine_leaves_a_whole_scenes_object_to_its_file(tmp_path):
    drawn_larger = '<geom type="box" size="0.026 0.026 0.02" mass="0" contype="0" conaffinity="0"/>'
    brick = '<geom type="box" size="0.02 0.02 0.02" mass="0.1"/>'
    refined = refine(open_project(drafted(tmp_path, "pick", replacements=[(brick, brick + drawn_larger)])))
    assert (refined.status, refined.revised) == ("blocked", ())
    assert "your scene's file" in refined.gates[0].findings[0].fix


@pytest.mark.long
def test_an_object_that_is_edited_in_the_scene_is_measured_as_it_is_now(tmp_path):
    project = drafted(tmp_path, "pick")
    scene = project / "robot" / "bench.xml"
    brick = '<geom type="box" size="0.02 0.02 0.02" mass="0.1"/>'
    drawn_larger = '<geom type="box" size="0.026 0.026 0.02" mass="0" contype="0" conaffinity="0"/>'
    assert refine(open_project(project)).status == "passed"
    scene.write_text(scene.read_text().replace(brick, brick + drawn_larger))
    attest_project(project, "a test")
    assert refine(open_project(project)).status == "blocked"


@pytest.mark.slow
def test_an_option_that_spoils_the_grip_is_kept_and_named(tmp_path):
    soft = [('cone="elliptic" impratio="12"', 'cone="pyramidal" impratio="0.02"')]
    project = open_project(drafted(tmp_path, "pick", replacements=soft))
    Runner(project, InProcess()).advance([graph.BY_NAME[name] for name in STAGES_OF["success-audit"]])
    gates = [gate for gate in judge_all(project.ledger, "check") if gate.id in ("reachability", "success-audit")]
    assert any('cone="pyramidal"' in finding.fix for gate in gates for finding in gate.findings)


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "is_doubted"),
    [('timestep="0.005" integrator="implicitfast"', True), ('timestep="0.005" integrator="discrete"', False)],
)
def test_a_step_too_long_for_the_integrator_is_named_beside_the_overlap(tmp_path, options, is_doubted):
    project = drafted(tmp_path, "pick", replacements=[('timestep="0.004" integrator="implicitfast"', options)])
    update_yaml(project / "request.yaml", {"thresholds.max_penetration": 1e-9})
    opened = open_project(project)
    Runner(opened, InProcess()).advance([graph.BY_NAME[name] for name in STAGES_OF["reset-feasibility"]])
    (gate,) = (gate for gate in judge_all(opened.ledger, "check") if gate.id == "reset-feasibility")
    assert gate.findings[0].check == "penetration"
    assert ('try integrator="discrete"' in gate.findings[0].fix) == is_doubted


@pytest.mark.slow
def test_a_custom_task_needs_only_an_objective_and_terms(tmp_path):
    request = {
        "objective": {"term": "mine:over_the_tray", "kind": "tracking", "pass_mark": 0.5},
        "rewards": {"near": {"term": "mine:over_the_tray", "weight": 1}},
        "runtime.episode_seconds": 2,
    }
    (tmp_path / "mine.py").write_text(
        "def over_the_tray(state):\n"
        "    offset = state.site('tool').pos - state.entity('tray').pos\n"
        "    return (1 - (offset - offset.new_tensor([0, 0, 0.12])).norm(dim=-1) / 0.2).clamp_min(0)\n"
    )
    project = tmp_path / "project"
    draft_scene_project(project, bench(tmp_path), "custom", ("brick",))
    shutil.copy(tmp_path / "mine.py", project)
    update_yaml(project / "measurements.yaml", {"accept_proposals": True})
    update_yaml(project / "request.yaml", request)
    attest_project(project, "a test")
    assert check(open_project(project, ["mujoco"])).status == "passed"


@pytest.mark.long
def test_two_arms_move_on_their_own_channels(data, tmp_path):
    REAL_SCENES["aloha"](tmp_path / "project", data)
    env = make_environment(tmp_path / "project", 2, "mujoco")
    env.reset(0, stream_ids=torch.zeros(2, dtype=torch.long))
    before = {side: env.state.site(f"{side}/gripper").pos[:, 2] for side in ("left", "right")}
    action = torch.zeros(2, env.action_size)
    for world, group in enumerate(("arm", "right")):
        action[world, env.action.channels[group].start + 2] = 1
    for _ in range(6):
        env.step(action)
    has_risen = {side: (env.state.site(f"{side}/gripper").pos[:, 2] - z > 0.01).tolist() for side, z in before.items()}
    assert has_risen == {"left": [True, False], "right": [False, True]}

    model = env.layout.model
    excluded = [(model.body(pair >> 16).name, model.body(pair & 0xFFFF).name) for pair in model.exclude_signature]
    assert all(one.partition("/")[0] == other.partition("/")[0] for one, other in excluded)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_SCENES)
def test_a_public_scene_passes_check_as_drafted(data, tmp_path, name):
    REAL_SCENES[name](tmp_path / "project", data)
    assert check(open_project(tmp_path / "project", ["mujoco"])).status == "passed"
