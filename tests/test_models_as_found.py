"""Assets and robots with the flaws that real files have: each is mended with a note, or refused with its cause."""

import re
from importlib.resources import files
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh

from envassay.assets.importers.load import load_asset
from envassay.assets.model import AssetModel, Inertial, Link
from envassay.assets.scene.names import TOOL
from envassay.assets.scene.robot import simulated_robot
from envassay.drafting.embodiment import draft_embodiment
from envassay.drafting.resting_poses import resting_poses
from envassay.drafting.robot_model import copy_robot
from envassay.manifests.errors import InputError
from tests.faults.harness import box

MODELS = Path(__file__).parent / "models"
ARM = (files("envassay.examples") / "arm.xml").read_text()
FINGERS = re.search(r'(?s)<body name="left_finger".*?</body>.*?</body>', ARM)[0]
BARE_ARM = re.sub(r'(?s)<equality>.*</equality>|<position joint="left_slide"[^>]*/>', "", ARM.replace(FINGERS, ""))
GRIPPER = """<mujoco><worldbody><geom type="plane" size="1 1 1"/><body name="base" euler="{turn}"><freejoint/>
  <geom type="box" size="0.02 0.05 0.01" pos="0 0 0.01" mass="0.2"/>
  <body name="left" pos="0 0 0.055"><joint name="left" type="slide" axis="0 1 0" range="0 0.04" armature="0.1"/>
    <geom type="box" size="0.01 0.005 0.03" pos="0 0.005 0" mass="0.03"/></body>
  <body name="right" pos="0 0 0.055"><joint name="right" type="slide" axis="0 -1 0" range="0 0.04" armature="0.1"/>
    <geom type="box" size="0.01 0.005 0.03" pos="0 -0.005 0" mass="0.03"/></body>
</body></worldbody></mujoco>"""


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def robot_of(folder, source, gripper=None):
    """The drafted record, its notes, and the model that is simulated."""
    embodiment = draft_embodiment(copy_robot(source, folder / "robot", is_an_arm=True, gripper=gripper)).embodiment
    return embodiment, " ".join(embodiment.notes), simulated_robot(folder / "robot", embodiment).compile()


def test_a_centre_of_mass_on_the_surface_is_refused_with_where_it_would_be():
    with pytest.raises(InputError, match=r"centre of mass.*not inside the object.*\[0.0, 0.0, 0.02\]"):
        load_asset(MODELS / "centre_on_base.urdf")


def test_a_centre_of_mass_outside_the_colliders_has_no_resting_pose():
    link = Link(
        "a", (box((0.1,) * 3, (0, 0, 0)),), (box((0.02,) * 3, (0.04, 0, 0)),), Inertial(1, np.zeros(3), np.eye(3))
    )
    with pytest.raises(InputError, match="not inside its colliders"):
        resting_poses(AssetModel("a", (link,)))


def test_a_flat_collider_is_thickened_without_a_word_from_the_engine(capfd, tmp_path):
    geoms = '<geom type="box" size="0.02 0.02 0.02"/><geom type="mesh" mesh="label"/>'
    mesh = f'<asset><mesh file="{MODELS / "label.obj"}"/></asset>'
    mjcf = written(tmp_path, "a.xml", f"<mujoco>{mesh}<worldbody><body>{geoms}</body></worldbody></mujoco>")
    for path in (MODELS / "flat_mesh.urdf", mjcf):
        asset = load_asset(path)
        assert "label is flat" in " ".join(asset.losses)
        assert asset.links[0].colliders[1].extents == pytest.approx([0.04, 0.04, 0.0002], abs=1e-6)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("stated", ["1", "0", "1e-12", "-1e-5"])
def test_a_placeholder_inertia_is_replaced_by_that_of_the_shape(tmp_path, stated):
    text = (MODELS / "placeholder_inertia.urdf").read_text().replace('="1"', f'="{stated}"')
    asset = load_asset(written(tmp_path, "bar.urdf", text))
    x, y, z = np.square([0.12, 0.04, 0.025])
    assert asset.links[0].inertial.inertia == pytest.approx(0.05 / 12 * np.diag([y + z, x + z, x + y]), abs=1e-9)
    assert "from its geometry is proposed: 9.27e-06" in " ".join(asset.losses)


def test_a_collision_mesh_of_three_pieces_gives_three_hulls():
    asset = load_asset(MODELS / "three_pieces.urdf")
    assert [round(1e9 * piece.volume) for piece in asset.links[0].colliders] == [16_000, 16_000, 24_000]
    assert "has 3 pieces" in " ".join(asset.losses)


def test_a_collada_collider_is_read_in_its_own_unit(tmp_path):
    in_millimetres = trimesh.exchange.dae.export_collada(trimesh.creation.box((40, 30, 20))).decode()
    unit = '<unit name="millimeter" meter="0.001"/><up_axis>Z_UP</up_axis>'
    written(tmp_path, "a.dae", re.sub(r"<up_axis>.*?</up_axis>", unit, in_millimetres))
    collision = '<collision><geometry><mesh filename="a.dae"/></geometry></collision>'
    urdf = written(tmp_path, "a.urdf", f'<robot name="a"><link name="a">{collision}</link></robot>')
    for path in (urdf, tmp_path / "a.dae"):
        assert load_asset(path).links[0].colliders[0].extents == pytest.approx([0.04, 0.03, 0.02], abs=1e-6)


def test_a_scale_multiplies_the_unit():
    asset = load_asset(MODELS / "three_pieces.urdf", "cm", 50)
    assert asset.links[0].visuals[0].extents[0] == pytest.approx(0.03)
    with pytest.raises(InputError, match="--asset-scale"):
        load_asset(MODELS / "three_pieces.urdf", scale=float("nan"))


@pytest.mark.long
@pytest.mark.parametrize(("limits", "doubt"), [("0 0.4", "hinge really 0.4°"), ("0 90", None)])
def test_a_hinge_that_hardly_turns_is_questioned(tmp_path, limits, doubt):
    door = f'<body><joint name="hinge" range="{limits}"/><geom size="0.1"/></body>'
    text = f'<mujoco><worldbody><body><geom size="0.1"/>{door}</body></worldbody></mujoco>'
    doubts = [note for note in load_asset(written(tmp_path, "a.xml", text)).losses if note.startswith("Is the")]
    assert [doubt in each for each in doubts] == ([True] if doubt else [])


def test_an_absurd_density_is_questioned(tmp_path):
    text = '<mujoco><worldbody><body><geom type="box" size="0.02 0.02 0.02" mass="64"/></body></worldbody></mujoco>'
    assert "really 64 kg? At this size that is 1e+06 kg/m³" in " ".join(
        load_asset(written(tmp_path, "a.xml", text)).losses
    )


def test_missing_link_masses_are_listed_and_can_be_corrected(tmp_path):
    embodiment, notes, _ = robot_of(tmp_path, MODELS / "no_inertials.urdf")
    inertials = embodiment.assembly.inertials
    assert list(inertials) == [f"l{number}" for number in range(1, 7)]
    assert "no mass for 6 links" in notes and "l2 0.848" in notes
    assembly = embodiment.assembly.model_copy(
        update={"inertials": {"l2": inertials["l2"].model_copy(update={"mass": 2})}}
    )
    corrected = simulated_robot(tmp_path / "robot", embodiment.model_copy(update={"assembly": assembly}))
    assert corrected.compile().body("l2").mass == 2


def test_an_impossible_inertia_of_a_link_is_balanced(tmp_path):
    embodiment, notes, model = robot_of(tmp_path, MODELS / "impossible_inertia.urdf")
    assert list(embodiment.assembly.inertials) == ["l5"] and "A balanced inertia is proposed" in notes
    assert sorted(model.body("l5").inertia) == pytest.approx([0.004, 0.004, 0.008], rel=2e-3)


@pytest.mark.parametrize("nested", [False, True])
def test_furniture_in_a_robots_file_is_left_out(tmp_path, nested):
    bench = '<body name="bench" pos="0.3 0 0.35"><geom type="box" size="0.6 0.4 0.35"/>'
    if nested:
        text = ARM.replace('<body name="base">', f'{bench}<body name="base" pos="-0.1 0 0.35">')
        text = text.replace("</worldbody>", "</body></worldbody>")
    else:
        text = ARM.replace('<body name="base">', f'{bench}</body><body name="base" pos="0.2 0 0.7">')
    _, notes, model = robot_of(tmp_path, written(tmp_path, "arm.xml", text))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert "The static bodies bench are left out" in notes and not model.body("bench").geomnum
    assert data.body("base").xpos == pytest.approx([0, 0, 0], abs=1e-4)


def test_links_that_overlap_by_design_never_collide_but_the_jaws_do(tmp_path):
    text = ARM.replace('<geom size="0.03" fromto="0 0 0 0 0 0.04"/>', '<geom size="0.03" fromto="0 0 0 0 0 0.1"/>')
    embodiment, notes, _ = robot_of(tmp_path, written(tmp_path, "arm.xml", text.replace("0 0.045", "0 0.025")))
    assert set(embodiment.assembly.overlapping) == {("wrist", "left_finger"), ("wrist", "right_finger")}
    assert "wrist and left_finger by" in notes
    assert not robot_of(tmp_path / "plain", written(tmp_path, "plain.xml", ARM))[0].assembly.overlapping


def test_a_wrist_is_not_taken_for_a_jaw(tmp_path):
    with pytest.raises(InputError, match=r"no gripper was found.*--gripper FILE"):
        robot_of(tmp_path, written(tmp_path, "arm.xml", BARE_ARM))


@pytest.mark.parametrize("turn", ["0 0 0", "0 90 0"])
@pytest.mark.parametrize(("site", "height"), [("", 0.03), ('<site name="attachment_site" pos="0 0 0.04"/>', 0.04)])
def test_a_gripper_is_mounted_pointing_away_from_the_arm(tmp_path, turn, site, height):
    arm = written(tmp_path, "arm.xml", BARE_ARM.replace('<joint name="wrist_roll"', f'{site}<joint name="wrist_roll"'))
    embodiment, _, model = robot_of(tmp_path, arm, written(tmp_path, "hand.xml", GRIPPER.format(turn=turn)))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert embodiment.gripper.max_width == pytest.approx(0.08, abs=0.001)
    assert data.site(TOOL).xpos - data.body("palm").xpos == pytest.approx([0, 0, height + 0.075], abs=0.001)


def test_a_second_gripper_is_refused(tmp_path):
    with pytest.raises(InputError, match="has jaws of its own"):
        robot_of(tmp_path, written(tmp_path, "arm.xml", ARM), written(tmp_path, "a.xml", GRIPPER.format(turn="0 0 0")))
