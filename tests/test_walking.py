"""A robot on legs: its draft, its score, its mirror image, its ground and its axes."""

import pytest
import torch

from envassay import make_environment
from envassay.api.projects import built
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.gates.randomisation_realised import randomisation_realised
from envassay.manifests.inputs.design import Scene
from envassay.manifests.store.ledger import Ledger
from envassay.probes.built.episodes import record
from envassay.probes.built.randomisation import probe_randomisation
from envassay.sim.backend import read_pose, write_pose
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.gaits import USUAL, Walker
from tests.support.real_scenes import FRICTION, REAL_SCENES

UNDISTURBED = {"randomisation": {}, "scene.spread": 0.01, "scene.yaw_spread": 0}


def link(name, length, mass):
    shape = f'<origin xyz="0 0 {-length / 2}"/><geometry><cylinder radius="0.012" length="{length}"/></geometry>'
    inertia = '<inertia ixx="0.001" iyy="0.001" izz="0.0002" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="0 0 {-length / 2}"/><mass value="{mass}"/>{inertia}</inertial>'
    return f'<link name="{name}">{inertial}<collision>{shape}</collision></link>'


def hinge(parent, child, place, axis, ends):
    limit = f'<limit lower="{ends[0]}" upper="{ends[1]}" effort="15" velocity="30"/>'
    frame = f'<origin xyz="{place}"/><axis xyz="{axis}"/><parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{child}_joint" type="revolute">{frame}{limit}</joint>'


def hexapod():
    """Describe an invented robot whose six legs are drawn straight, as a URDF has them."""
    inertial = '<inertial><mass value="4"/><inertia ixx="0.02" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>'
    parts = [
        f'<link name="body">{inertial}<collision><geometry><box size="0.6 0.12 0.05"/></geometry></collision></link>'
    ]
    for row, x in enumerate((0.3, 0, -0.3)):
        for side, y in (("left", 0.11), ("right", -0.11)):
            hip, thigh, shank = (f"{side}_{row}_{part}" for part in ("hip", "thigh", "shank"))
            parts += [link(hip, 0.02, 0.2), hinge("body", hip, f"{x} {y} 0", "1 0 0", (-0.8, 0.8))]
            parts += [link(thigh, 0.14, 0.3), hinge(hip, thigh, "0 0 -0.02", "0 1 0", (-1, 2))]
            parts += [link(shank, 0.15, 0.1), hinge(thigh, shank, "0 0 -0.15", "0 1 0", (-2.6, 0))]
    return f'<robot name="hexapod">{"".join(parts)}</robot>'


def idle(env, steps):
    for _ in range(steps):
        transition = env.step(torch.zeros(env.worlds, env.action_size))
        assert not transition.terminated.any()


@pytest.fixture
def walking(edited):
    return lambda request, worlds=2: make_environment(edited(request, name="walk"), worlds, "mujoco")


def test_a_urdf_without_a_keyframe_stands_and_walks_on_three_feet_at_a_time(tmp_path):
    (tmp_path / "hexapod.urdf").write_text(hexapod())
    project = tmp_path / "project"
    drafted = draft_project(project, None, tmp_path / "hexapod.urdf", "walk")
    assert any("no keyframe" in note for note in drafted.warnings)
    update_yaml(project / "measurements.yaml", {"friction": FRICTION, "accept_proposals": True})
    attest_project(project, "a test")
    env = make_environment(project, 2, "mujoco")
    env.reset(0)
    idle(env, 30)
    assert env.state.foot_contact.all() and env.state.foot_contact.shape == (2, 6)

    walker = Walker(env, torch.tensor(USUAL).repeat(2, 1))
    in_step = {name for name, phase in zip(env.layout.scene.embodiment.feet, walker.phases, strict=True) if phase}
    assert {name[: name.index("_") + 2] for name in in_step} == {"left_0", "right_1", "left_2"}


def test_go1_is_drafted_with_four_legs_that_mirror_each_other(data, tmp_path):
    REAL_SCENES["go1"](tmp_path / "project", data)
    embodiment = built(tmp_path / "project", "mujoco").ledger.require(Scene).embodiment
    assert {name: foot.body for name, foot in embodiment.feet.items()} == {
        leg: f"{leg}_calf" for leg in ("FR", "FL", "RR", "RL")
    }
    assert embodiment.floating.height == pytest.approx(0.29, abs=0.01)
    assert list(embodiment.mirror.sources[:3]) == [3, 4, 5] and list(embodiment.mirror.signs[:3]) == [-1, 1, 1]


def test_mirrored_actions_give_the_mirrored_observations(walking):
    env = walking(UNDISTURBED | {"command": {"term": "constant", "params": {"value": [0.5, 0, 0]}}})
    env.reset(0, stream_ids=torch.zeros(2, dtype=torch.long))
    action = 0.5 * torch.rand(1, env.action_size, generator=torch.Generator().manual_seed(0)) - 0.25
    for _ in range(6):
        seen = env.step(torch.cat([action, env.mirror(action, "action")])).observation["critic"]
    assert not torch.allclose(seen[0], seen[1], atol=0.1)
    assert torch.allclose(env.mirror(seen[:1], "critic"), seen[1:], atol=0.02)


def test_a_robot_in_the_air_scores_nothing_at_the_commanded_velocity(walking):
    env = walking(UNDISTURBED | {"command": {"term": "constant", "params": {"value": [0, 0, 0]}}})
    env.reset(0)
    idle(env, 25)
    pose = read_pose(env.sim)
    pose[1, env.layout.object_pose + 2] += 0.1
    write_pose(env.sim, pose)
    idle(env, 1)
    assert env.last_scores[0] > 0.9 and env.last_scores[1] == 0


def test_an_overlap_counts_while_a_robot_stands_in_soft_ground_but_not_as_it_lands(edited):
    project = built(edited(UNDISTURBED, name="walk"), "mujoco")
    deepest = {}
    for ground in ("firm", "soft"):
        blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
        if ground == "soft":
            blueprint.layout.model.geom_solimp[blueprint.layout.ground_geoms, :2] = 0.1
        env = blueprint.environment(2, auto_reset=False)
        env.reset(0)
        pose = read_pose(env.sim)
        pose[:, env.layout.object_pose + 2] += 0.08
        write_pose(env.sim, pose)
        env.recompute()
        episodes = record(env, lambda state: 0 * state.action, 50)
        deepest[ground] = episodes.penetration(blueprint.scene.landing_steps).max()
    assert deepest["firm"] < 0.002 < deepest["soft"]


def test_a_history_shows_the_last_steps_oldest_first_and_forgets_at_a_reset(walking):
    env = walking({"observations": {"policy": {"acted": {"term": "previous_action", "history": 3}}}})
    env.reset(0)
    for level in (0.1, 0.2):
        seen = env.step(torch.full((2, env.action_size), level)).observation["policy"]
    assert seen.view(2, 3, -1)[0, :, 0].tolist() == pytest.approx([0, 0.1, 0.2])
    seen = env.reset_worlds(torch.tensor([True, False]))["policy"]
    assert seen.view(2, 3, -1)[:, :, 0].tolist() == [[0, 0, 0], pytest.approx([0, 0.1, 0.2])]


@pytest.mark.long
def test_on_rolling_ground_the_feet_stand_where_the_height_map_says(walking):
    env = walking({"scene.terrain": {"height": 0.06}, "scene.spread": 1}, worlds=16)
    env.reset(0)
    idle(env, 40)
    state = env.state
    ground = state.ground_height(state.foot_pos)
    assert ground.max() - ground.min() > 0.03
    assert (state.foot_pos[..., 2] - ground)[state.foot_contact].abs().max() < 0.008


@pytest.mark.parametrize(
    ("name", "changes"), [("walk", {}), ("walk", {"scene.terrain": {"height": 0.04}}), ("stack", {}), ("spin", {})]
)
def test_every_drafted_axis_reaches_the_simulator(edited, name, changes):
    project = built(edited(changes, name=name), "mujoco")
    scene = project.ledger.require(Scene)
    ledger = Ledger()
    evidence = probe_randomisation(Blueprint(project.store, scene, "mujoco", 0.97), 0)
    for each in (project.ledger.request, scene, evidence):
        ledger.add(each)
    result = randomisation_realised.judge(ledger, "mujoco")
    assert result.verdict == "pass", result.findings
