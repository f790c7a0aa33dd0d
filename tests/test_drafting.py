"""Drafting a project from grippers of each kind, and whether the oracle can then use them."""

import re
from importlib.resources import files

import mujoco
import mujoco_menagerie as menagerie
import numpy as np
import pytest
import trimesh

from envassay import make_environment
from envassay.assets.model import AssetModel, Link
from envassay.assets.scene.compose import rotation
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.names import TOOL
from envassay.assets.scene.robot import load_robot, make_simulated
from envassay.drafting.attestation import attest_project
from envassay.drafting.embodiment import draft_embodiment
from envassay.drafting.grasps import draft_grasps
from envassay.drafting.project import draft_project
from envassay.drafting.robot_model import copy_robot
from envassay.drafting.robot_source import robot_file
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.robot import Hulls
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import record
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.push import PUSH
from tests.faults.harness import box

EXAMPLE = files("envassay.examples")


def example_with(hand, equalities=""):
    """The example arm with another hand. No actuator drives it."""
    text = re.sub(r'(?s)<body name="left_finger".*?</body>.*?</body>', hand, (EXAMPLE / "arm.xml").read_text())
    text = re.sub(r"(?s)<equality>.*</equality>", f"<equality>{equalities}</equality>", text)
    return re.sub(r'<position joint="left_slide".*/>', "", text)


def parallelogram(name, side):
    hinge = f'axis="{-side} 0 0" armature="0.002" damping="0.01"'
    bar = '<geom size="0.003" fromto="0 0 0 0 0 0.05" contype="0" conaffinity="0"/>'
    return f"""
    <body name="{name}_crank" pos="0 {0.02 * side} 0.03"><joint name="{name}_crank" {hinge} range="0 0.7"/>{bar}
      <body name="{name}_finger" pos="0 0 0.05"><joint name="{name}_finger" {hinge}/>
        <geom type="box" size="0.01 0.005 0.025" pos="0 {-0.015 * side} 0.025"/>
      </body>
    </body>
    <body name="{name}_rocker" pos="0 {0.04 * side} 0.03"><joint name="{name}_rocker" {hinge}/>{bar}</body>"""


STIFF = 'solref="0.01 1" solimp="0.99 0.999 0.001"'
LINKAGE = example_with(
    parallelogram("left", 1) + parallelogram("right", -1),
    f'<joint joint1="right_crank" joint2="left_crank" {STIFF}/>'
    + "".join(f'<connect body1="{s}_rocker" body2="{s}_finger" anchor="0 0 0.05" {STIFF}/>' for s in ("left", "right")),
)
ONE_JAW = example_with("""
    <geom type="box" size="0.01 0.005 0.05" pos="0 -0.02 0.08"/>
    <body name="thumb" pos="0 0.015 0.03">
      <joint name="thumb" axis="-1 0 0" range="-0.3 0.4" armature="0.01" damping="0"/>
      <geom type="box" size="0.01 0.005 0.05" pos="0 0.005 0.05"/>
    </body>""")


def urdf_link(name, parent, kind, origin, axis, limits, size, centre, extra=""):
    shape = f'<origin xyz="{centre}"/><geometry><box size="{size}"/></geometry>'
    link = f"""<link name="{name}"><visual>{shape}</visual><collision>{shape}</collision>
      <inertial><mass value="0.2"/><inertia ixx="2e-4" iyy="2e-4" izz="2e-4" ixy="0" ixz="0" iyz="0"/></inertial>
    </link>"""
    joint = f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}"/>{extra}
      <origin xyz="{origin}"/><axis xyz="{axis}"/>
      <limit lower="{limits[0]}" upper="{limits[1]}" effort="30" velocity="2"/>
    </joint>"""
    return link + joint * bool(parent)


FINGER = "0.02 0.01 0.06"
BAR = "0.03 0.03 0.2"
MIMIC = '<robot name="five_joints">{}</robot>'.format(
    urdf_link("base", "", "", "", "", (0, 0), "0.1 0.1 0.1", "0 0 0.05")
    # It overlaps the base, as a CAD model's hulls do.
    + urdf_link("waist", "base", "revolute", "0 0 0.08", "0 0 1", (-2, 2), "0.05 0.05 0.1", "0 0 0.05")
    + urdf_link("shoulder", "waist", "revolute", "0 0 0.1", "0 1 0", (-1.8, 1.8), BAR, "0 0 0.1")
    + urdf_link("elbow", "shoulder", "revolute", "0 0 0.25", "0 1 0", (0, 2.5), BAR, "0 0 0.12")
    + urdf_link("wrist", "elbow", "revolute", "0 0 0.25", "0 1 0", (-2, 2), "0.03 0.03 0.04", "0 0 0.02")
    + urdf_link("palm", "wrist", "revolute", "0 0 0.05", "0 0 1", (-3, 3), "0.03 0.1 0.02", "0 0 0.01")
    + urdf_link("left", "palm", "prismatic", "0 0 0.05", "0 1 0", (0, 0.035), FINGER, "0 0.005 0")
    + urdf_link(
        *("right", "palm", "prismatic", "0 0 0.05", "0 1 0", (-0.035, 0), FINGER, "0 -0.005 0"),
        extra='<mimic joint="left" multiplier="-1"/>',
    )
)


def drafted(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return draft_embodiment(copy_robot(tmp_path / name, tmp_path / "robot", is_an_arm=True))


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "text", "joints", "driven", "opening"),
    [
        ("linkage.xml", LINKAGE, 7, "left_crank", 2 * 0.05 * np.sin(0.7)),
        ("one_jaw.xml", ONE_JAW, 7, "thumb", 0.03 + 0.08 * np.tan(0.4)),
        ("mimic.urdf", MIMIC, 5, "left", 0.07),
    ],
    ids=["linkage", "one jaw", "mimic"],
)
def test_the_oracle_picks_with_a_drafted_gripper(tmp_path, name, text, joints, driven, opening):
    folder = tmp_path / "project"
    (tmp_path / name).write_text(text)
    trimesh.creation.box((0.03, 0.03, 0.04)).export(tmp_path / "block.stl")
    draft_project(folder, tmp_path / "block.stl", tmp_path / name)
    (folder / "measurements.yaml").write_text((EXAMPLE / "block.yaml").read_text())
    attest_project(folder, "a test")
    project = open_project(folder, ("mujoco",))
    Runner(project, InProcess()).advance(graph.BUILD)
    scene = project.ledger.require(Scene)
    assert (len(scene.embodiment.joints), scene.embodiment.gripper.driven) == (joints, driven)
    assert scene.embodiment.gripper.max_width == pytest.approx(opening, abs=0.002)

    blueprint = Blueprint(project.store, scene, "mujoco", 0.97)
    env = blueprint.environment(8)
    env.reset(0)
    episodes = record(env, blueprint.oracle(env), env.episode_steps)
    assert episodes.succeeded.all() and episodes.penetration(landing=0).max() < 0.002
    assert episodes.last("squeeze").median() == pytest.approx(20, rel=0.25)


def test_new_jaw_colliders_leave_the_base_excluded(tmp_path):
    embodiment = drafted(tmp_path, "mimic.urdf", MIMIC).embodiment
    hulls = Hulls(bodies={"left": [box((0.02, 0.01, 0.06), (0, 0.005, 0)).vertices.tolist()]})
    model = make_simulated(*load_robot(tmp_path / "robot", embodiment), embodiment, hulls).compile()
    assert ArmKinematics(model, embodiment, TOOL).penetration(np.zeros(5)) == 0


def test_a_servo_at_its_effort_limit_does_not_chatter(tmp_path):
    stiff = (EXAMPLE / "arm.xml").read_text().replace('kp="800" kv="40"', 'kp="8000" kv="800"')
    embodiment = drafted(tmp_path, "arm.xml", stiff).embodiment
    assert any("chatter" in note and "for wrist_roll" in note for note in embodiment.notes)
    assert (embodiment.joints[-1].servo.kp, embodiment.joints[-1].servo.kv) == (8000, 800)
    model = make_simulated(*load_robot(tmp_path / "robot", embodiment), embodiment, Hulls(bodies={})).compile()
    model.opt.timestep = 0.005
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    data = mujoco.MjData(model)
    data.actuator("servo:wrist_roll").ctrl = 0.2
    speeds = []
    for _ in range(60):
        mujoco.mj_step(model, data)
        speeds.append(data.joint("wrist_roll").qvel[0])
    assert min(speeds) > 0 and np.abs(np.diff(speeds[20:])).max() < 0.1


def test_an_arm_without_a_gripper_is_refused(tmp_path):
    with pytest.raises(InputError, match="no gripper was found"):
        drafted(tmp_path, "arm.xml", example_with(""))


def grasps_on(tmp_path, *pieces):
    robot = drafted(tmp_path, "arm.xml", (EXAMPLE / "arm.xml").read_text())
    return draft_grasps(AssetModel("a", (Link("a", pieces, pieces),)), robot.embodiment.gripper, robot.open_hand)[1]


def test_nothing_is_drafted_on_what_the_jaws_do_not_fit(tmp_path):
    assert grasps_on(tmp_path, box((0.1, 0.1, 0.02), (0, 0, 0))) == []


def test_a_grasp_is_not_repeated_half_a_turn_on(tmp_path):
    grasps = grasps_on(tmp_path, box((0.15, 0.03, 0.03), (0, 0, 0)))
    (grasp,) = (grasp for grasp in grasps if rotation(grasp.quat).apply((0, 0, 1))[2] < -0.99)
    assert abs(rotation(grasp.quat).apply((0, 1, 0))[1]) > 0.99 and grasp.width == pytest.approx(0.03, abs=0.001)


def test_no_grasp_has_another_wall_in_the_way_of_a_closing_jaw(tmp_path):
    walls = [box((0.15, 0.004, 0.05), (0, y, 0.03)) for y in (0, 0.03)]
    grasps = grasps_on(tmp_path, box((0.15, 0.15, 0.005), (0, 0, 0.0025)), *walls)
    assert grasps and all(grasp.width > 0.03 for grasp in grasps)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "joints", "transmission", "opening"),
    [
        ("franka_emika_panda/panda.xml", 7, "tendon", 0.08),
        ("so101/so101_new_calib.xml", 5, "joint", 0.08),
        ("so101/so101_new_calib.urdf", 5, "joint", 0.08),
    ],
)
def test_real_robots(data, tmp_path, file, joints, transmission, opening):
    path = data / "robots" / file
    embodiment = draft_embodiment(copy_robot(path, tmp_path, is_an_arm=True)).embodiment
    assert (len(embodiment.joints), embodiment.gripper.transmission) == (joints, transmission)
    assert embodiment.gripper.max_width == pytest.approx(opening, abs=0.003)
    assert embodiment.gripper.grip_force is None and embodiment.tool.status == embodiment.arm.status == "proposal"


def test_a_menagerie_name_is_read_from_a_local_checkout(data, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(data / "robots"))
    assert robot_file("franka_emika_panda") == data / "robots" / "franka_emika_panda" / "panda.xml"


def test_a_menagerie_name_that_is_misspelt_or_cannot_be_fetched(monkeypatch):
    with pytest.raises(InputError, match="did you mean 'franka_emika_panda'"):
        robot_file("franka_panda")

    def offline(*_):
        raise menagerie.DownloadError("no route")

    monkeypatch.setattr(menagerie.Robot, "xml", offline)
    with pytest.raises(InputError, match="could not be fetched from Menagerie: no route"):
        robot_file("franka_emika_panda")


@pytest.mark.long
def test_an_arm_without_a_gripper_can_push(tmp_path):
    flange = example_with("").replace('type="box" size="0.022 0.06 0.018"', 'type="cylinder" size="0.03 0.018"')
    (tmp_path / "arm.xml").write_text(flange)
    draft_project(folder := tmp_path / "project", EXAMPLE / "block.usda", tmp_path / "arm.xml", "push")
    (folder / "measurements.yaml").write_text((EXAMPLE / "slider.yaml").read_text().replace("grip_force", "# "))
    attest_project(folder, "a test")
    env = make_environment(folder, 8)
    env.reset(0)
    assert env.layout.scene.embodiment.gripper is None and len(env.state.joint_pos[0]) == 7
    oracle = PUSH.oracle(env.layout.scene)
    episodes = record(env, lambda state: env.express(oracle(state)), env.episode_steps)
    assert episodes.succeeded.all(), (episodes.outcomes, episodes.last("failures"))
