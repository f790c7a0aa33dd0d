"""What a model states on its actuators, drives and limits is simulated, or else noted."""

from importlib.resources import files

import mujoco
import numpy as np
import pytest

from envassay.assets.importers.load import load_asset
from envassay.assets.scene.robot import simulated_robot
from envassay.assets.scene.table import table_and_asset
from envassay.drafting.embodiment import draft_embodiment
from envassay.drafting.robot_model import copy_robot
from envassay.manifests.errors import InputError
from envassay.upstream.reading.usd_check import inspect_package
from envassay.upstream.writing.package import draft_package

ARM = (files("envassay.examples") / "arm.xml").read_text()
CABINET = (files("envassay.examples") / "cabinet.usda").read_text()
WAIST = '<position joint="waist"/>'
JAW = '<position joint="left_slide" kp="1000" kv="60" forcerange="-60 60"/>'
TENDON = '<tendon><fixed name="jaws"><joint joint="left_slide" coef="2"/></fixed></tendon><actuator>'


def draft(folder, changes):
    text = ARM
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (folder / "arm.xml").write_text(text)
    return draft_embodiment(copy_robot(folder / "arm.xml", folder / "robot", is_an_arm=True)).embodiment


def inertia_and_drag(model):
    data = mujoco.MjData(model)
    data.qvel[:] = np.linspace(0.5, 2, model.nv)
    mujoco.mj_forward(model, data)
    return np.concatenate([data.M, data.qfrc_damper])


@pytest.mark.parametrize(
    "changes",
    [
        {WAIST: '<position joint="waist" gear="3" armature="0.2" damping="0.5 0.1 0.2"/>'},
        {WAIST: '<motor jointinparent="waist" armature="0.2" damping="4"/><motor joint="waist" armature="1"/>'},
        {WAIST: '<motor joint="waist" armature="0.2"/>', 'name="waist"': 'name="waist" armature="0"'},
        {"<actuator>": TENDON, JAW: '<position tendon="jaws" gear="2" kp="90" armature="0.01" damping="1 0.5"/>'},
    ],
    ids=["geared", "two on a joint", "the only armature", "on a tendon"],
)
def test_an_actuators_armature_and_damping_are_simulated(tmp_path, monkeypatch, changes):
    monkeypatch.setattr("envassay.drafting.embodiment.with_steadying_armature", lambda servo, *_: servo)
    simulated = simulated_robot(tmp_path / "robot", draft(tmp_path, changes | {' inheritrange="1"': ""})).compile()
    stated = mujoco.MjModel.from_xml_path(str(tmp_path / "arm.xml"))
    assert inertia_and_drag(simulated) == pytest.approx(inertia_and_drag(stated))


def test_efforts_stay_with_their_joints_after_a_pid(tmp_path):
    changes = {
        '<position kp="3000" kv="150" inheritrange="1" forcerange="-80 80"/>': "",
        WAIST: '<pid joint="waist" kp="500" kv="10" gear="2" input="pos vel ff" forcerange="-30 30"/>',
        '<position joint="shoulder_pitch"/>': '<motor joint="shoulder_pitch" gear="70" ctrlrange="-1 1"/>',
        '<position joint="shoulder_roll"/>': '<motor joint="shoulder_roll" gear="25" ctrlrange="-2 2"/>',
        '<position joint="elbow_pitch"/>': '<motor joint="elbow_pitch" ctrlrange="-40 40"/>',
        JAW: '<pid joint="left_slide" kp="1000" kv="60" ki="5" ctrlrange="0 0.03" forcerange="-60 60"/>',
    }
    embodiment = draft(tmp_path, changes)
    assert [joint.servo.max_effort for joint in embodiment.joints] == [60, 70, 50, 40, 20, 20, 20]
    assert embodiment.joints[0].servo.kp == 2000
    assert embodiment.gripper.max_width == pytest.approx(0.06, abs=1e-3)


@pytest.mark.parametrize(
    ("actuator", "noted"),
    [
        ('<position joint="waist" timeconst="0.1"/>', "time constant"),
        ('<position joint="waist" delay="0.02" nsample="12"/>', "delay"),
        ('<pid joint="waist" kp="3000" kv="150" ki="10"/>', "integral term"),
        ('<position joint="waist" forcerange="-10 80"/>', "force range"),
        ('<position joint="waist" inheritrange="0" ctrlrange="-1 1"/>', "control range"),
        (f'<velocity name="brake" joint="waist" kv="5"/>{WAIST}', "brake"),
    ],
)
def test_what_a_servo_cannot_carry_is_noted(tmp_path, actuator, noted):
    (note,) = [note for note in draft(tmp_path, {WAIST: actuator}).notes if noted in note]
    assert "waist" in note


def test_plain_servos_need_no_note(tmp_path):
    assert not [note for note in draft(tmp_path, {}).notes if "actuator" in note]


def link(name, x):
    shape = f'<origin xyz="{x} 0 0"/><geometry><box size="0.1 0.1 0.1"/></geometry>'
    return f'<link name="{name}"><collision>{shape}</collision></link>'


def joint(name, parent, child, kind, limit):
    frame = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="0 0 0.15"/><axis xyz="0 0 1"/>'
    return f'<joint name="{name}" type="{kind}">{frame}<limit {limit} effort="5" velocity="1"/></joint>'


def lidded(folder, kind, limit):
    parts = link("box", 0) + link("top", 0) + joint("lid", "box", "top", kind, limit)
    (folder / "box.urdf").write_text(f'<robot name="box">{parts}</robot>')
    return load_asset(folder / "box.urdf")


@pytest.mark.parametrize(
    ("kind", "limit", "expected", "noted"),
    [
        ("revolute", 'upper="1.5"', (0, 1.5), "no lower limit"),
        ("prismatic", 'lower="-0.2"', (-0.2, 0), "no upper limit"),
        ("revolute", 'lower="0" upper="0"', None, "unlimited"),
        ("revolute", "", None, "unlimited"),
    ],
)
def test_a_urdf_limit_without_two_ends(tmp_path, kind, limit, expected, noted):
    asset = lidded(tmp_path, kind, limit)
    assert asset.joints[0].range == expected
    assert noted in " ".join(asset.losses)


def test_a_continuous_joint_stays_unlimited(tmp_path):
    assert lidded(tmp_path, "continuous", 'upper="1"').joints[0].range is None


@pytest.mark.parametrize("limit", ['upper="-1"', 'lower="1" upper="-1"'])
def test_urdf_limits_that_no_position_meets_are_refused(tmp_path, limit):
    with pytest.raises(InputError, match=r"joint lid: its lower limit, [01], is above its upper limit, -1"):
        lidded(tmp_path, "revolute", limit)


@pytest.mark.long
def test_a_robots_joint_with_only_an_upper_limit_is_limited(tmp_path):
    parts = [link(f"l{index}", 0) for index in range(5)]
    parts += [joint(f"j{index}", f"l{index}", f"l{index + 1}", "revolute", 'upper="2"') for index in range(4)]
    (tmp_path / "arm.urdf").write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    embodiment = draft_embodiment(
        copy_robot(tmp_path / "arm.urdf", tmp_path / "robot", is_an_arm=True), needs_gripper=False
    ).embodiment
    assert {joint.range for joint in embodiment.joints} == {(0, 2)}
    assert simulated_robot(tmp_path / "robot", embodiment).compile().jnt_limited.all()


def cabinet(folder, max_force):
    damping = "float drive:linear:physics:damping = 8"
    assert damping in CABINET
    ceiling = f"{damping}\nfloat drive:linear:physics:maxForce = {max_force}"
    (folder / "cabinet.usda").write_text(CABINET.replace(damping, ceiling))
    return load_asset(folder / "cabinet.usda")


@pytest.mark.parametrize(("max_force", "noted"), [("3", True), ("inf", False), ("0", False)])
def test_a_drives_ceiling_is_noted_unless_it_is_simulated(tmp_path, max_force, noted):
    asset = cabinet(tmp_path, max_force)
    draft_package(tmp_path / "package", asset, [], tmp_path / "cabinet.usda")
    assert any("maxForce" in note for note in inspect_package(tmp_path / "package").unused) == noted
    model = table_and_asset(asset, 5, 1, 0.002).compile()
    (drawer,) = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE)
    assert model.dof_damping[drawer] == (0 if max_force == "0" else 8)
