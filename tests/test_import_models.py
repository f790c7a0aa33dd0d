import shutil

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image
from trimesh import creation

from envassay.assets.importers.load import load_asset
from envassay.assets.importers.model_file import compile_spec, copy_model, geom_mesh, open_spec, urdf_speed_limits
from envassay.manifests.errors import InputError

BOUNDS = np.array([[0.01, 0.02, 0.03], [0.05, 0.12, 0.05]])
BOX = '<geom type="box" size=".1 .2 .3" {}/>'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def brick(path, scale=1, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    creation.box(bounds=BOUNDS * scale).export(path, **options)


def mjcf(path, world, head=""):
    return write(path, f"<mujoco>{head}<worldbody>{world}</worldbody></mujoco>")


def urdf(path, *meshes, rest=""):
    parts = "".join(f'<{tag}><geometry><mesh filename="{name}"/></geometry></{tag}>' for tag, name in meshes)
    return write(path, f'<robot name="r"><link name="base">{parts}</link>{rest}</robot>')


def compiled(path, within=None):
    return compile_spec(open_spec(path, within), path)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_an_articulated_mjcf_asset(tmp_path):
    world = f"""<light/><geom type="plane" size="1 1 1"/>
        <body name="the base" pos="1 0 0" euler="0 0 90">{BOX.format('mass="3"')}
          <body name="lid" pos="0 0 .5">{BOX.format("")}
            <joint name="j" pos=".1 0 0" axis="1 0 0" range="0 90" ref="90" stiffness="2" springref="45" damping=".5"/>
        </body></body>"""
    model = load_asset(mjcf(tmp_path / "a.mjcf", world, '<actuator><motor joint="j"/></actuator>'))
    (base, lid) = model.links
    (joint,) = model.joints
    assert (base.name, base.inertial.mass, lid.inertial) == ("the_base", 3, None)
    assert base.inertial.inertia == pytest.approx(np.diag([0.1, 0.13, 0.05]))
    assert np.allclose([base.visuals[0].extents, lid.colliders[0].extents], [[0.4, 0.2, 0.6], [0.6, 0.2, 0.4]])
    assert np.allclose([joint.anchor, joint.axis], [[1, 0.1, 0.5], [0, 1, 0]])
    assert joint.range == pytest.approx((0, np.pi / 2))
    assert (joint.drive.stiffness, joint.drive.damping, joint.drive.target) == pytest.approx((2, 0.5, np.pi / 4))
    assert all(word in " ".join(model.losses) for word in ("floor", "Lights", "Actuators"))


def test_visuals_and_colliders_stay_apart_and_default_density_adds_no_mass(tmp_path):
    geoms = BOX.format('mass="2"') + '<geom size=".2" contype="0" conaffinity="0"/>'
    path = mjcf(tmp_path / "a.xml", f"<body><freejoint/>{geoms}</body>")
    (link,) = load_asset(path, "cm").links
    assert np.allclose([mesh.extents for mesh in link.visuals + link.colliders], [[0.004] * 3, [0.002, 0.004, 0.006]])
    assert link.inertial.mass == 2 and link.inertial.inertia[2, 2] == pytest.approx(2 * 0.05e-4 / 3)


@pytest.mark.parametrize(
    ("inside", "head", "reason"),
    [
        (BOX.format('mass="0"'), "", "body b: its mass must be positive"),
        ('<joint name="j" type="ball"/><geom size=".1"/>', "", "joint j: a ball joint"),
        ('<joint/><joint type="slide"/><geom size=".1"/>', "", "body b: has several joints"),
        ('<geom size=".1" colour="red"/>', "", "element 'geom', line 1: .*colour"),
        ("", '<asset><mesh file="gone.stl"/></asset>', "mesh gone.stl: the file is missing"),
        ("", '<include file="a.xml"/>', "includes itself"),
        ("", '<extension><plugin plugin="mujoco.pid"/></extension>', "plugins are not supported"),
        ("<geom", "", "line 1: is truncated"),
    ],
)
def test_bad_models_are_refused_without_litter(tmp_path, monkeypatch, capfd, inside, head, reason):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"a.xml: .*{reason}"):
        load_asset(mjcf(tmp_path / "a.xml", f'<body name="b">{inside}</body>', head))
    assert files(tmp_path) == ["a.xml"] and capfd.readouterr() == ("", "")


def test_geom_mesh_is_in_the_frame_of_the_body(tmp_path):
    brick(tmp_path / "m.stl")
    geoms = """<geom type="mesh" mesh="m" pos="0 0 1" euler="0 0 90"/>
        <geom type="capsule" size=".01" fromto="0 0 0 .2 0 0"/><geom type="cylinder" size=".01 .1" euler="90 0 0"/>
        <geom type="ellipsoid" size=".1 .2 .3"/>"""
    model = compiled(
        mjcf(tmp_path / "a.xml", f'<body pos="5 5 5">{geoms}</body>', '<asset><mesh file="m.stl"/></asset>')
    )
    meshes = [geom_mesh(model, geom) for geom in range(4)]
    highest = [[-0.02, 0.05, 1.05], [0.21, 0.01, 0.01], [0.01, 0.1, 0.01], [0.1, 0.2, 0.3]]
    assert np.allclose([mesh.bounds[1] for mesh in meshes], highest) and all(mesh.is_volume for mesh in meshes)


def test_a_urdf_keeps_fixed_links_mimics_and_limits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shape = '<geometry><box size=".1 .1 .1"/></geometry>'
    link = f'<visual name="twice">{shape}</visual><collision name="twice">{shape}</collision>'
    limit = '<limit lower="-1" upper="2" effort="3" velocity="4"/>'
    mimic = '<mimic joint="left" multiplier="-2" offset="0.1"/>'
    rest = "".join(
        f'<link name="{name}">{link}</link><joint name="{name}" type="{kind}"><parent link="base"/>'
        f'<child link="{name}"/>{extra}</joint>'
        for name, kind, extra in (("tool", "fixed", ""), ("left", "revolute", limit), ("right", "revolute", mimic))
    )
    path = urdf(tmp_path / "r.urdf", rest=rest)
    model = compiled(path)
    assert model.body("tool").geomnum == 2 and list(model.geom_contype) == [0, 1] * 3
    assert model.neq == 1 and list(model.eq_data[0, :2]) == [0.1, -2]
    assert (model.eq_obj1id[0], model.eq_obj2id[0]) == (model.joint("right").id, model.joint("left").id)
    assert list(model.jnt_actfrcrange[model.joint("left").id]) == [-3, 3] and urdf_speed_limits(path) == {"left": 4}
    asset = load_asset(path)
    assert [(link.name, link.inertial) for link in asset.links] == [("base", None), ("left", None), ("right", None)]
    assert "mimic" in " ".join(asset.losses) and files(tmp_path) == ["r.urdf"]


def test_urdf_meshes_are_found_read_whole_and_copied(tmp_path):
    package = tmp_path / "source/arm-main"
    brick(package / "visual/m.stl", file_type="stl_ascii")
    brick(package / "collision/m.stl", 2)
    brick(package / "unused.stl")
    trimesh.Scene([creation.box(bounds=BOUNDS), creation.box(bounds=BOUNDS * 3)]).export(package / "two.obj")
    path = urdf(
        package / "urdf/r.urdf",
        ("visual", "package://arm/visual/m.stl"),
        ("visual", "package://arm/skin.dae"),
        ("visual", "two.obj"),
        ("collision", f"file://{package}/collision/m.stl"),
        ("collision", "../collision/m.stl"),
        ("collision", "visual/m.stl"),
    )
    write(package / "urdf/LICENSE", "terms")
    assert "skin.dae" in " ".join(load_asset(path).losses)
    with pytest.raises(InputError, match="link base"):
        open_spec(path, within=path.parent)
    copy = copy_model(path, tmp_path / "copy")
    shutil.rmtree(package)
    assert files(copy.parent) == ["LICENSE", "external/2/m.stl", "external/m.stl", "external/two.obj", "r.urdf"]
    model = compiled(copy, copy.parent)
    assert [geom_mesh(model, geom).bounds[1, 1] / 0.12 for geom in range(5)] == pytest.approx([1, 3, 2, 2, 1])


def test_unusable_urdfs(tmp_path):
    with pytest.raises(InputError, match=r"link base, collision mesh m\.fbx: .*convert it"):
        open_spec(urdf(tmp_path / "r.urdf", ("collision", "m.fbx")))
    with pytest.raises(InputError, match="expand it first"):
        open_spec(urdf(tmp_path / "r.urdf", ("collision", "${folder}/m.stl")))
    with pytest.raises(InputError, match="expand it first"):
        load_asset(urdf(tmp_path / "r.urdf.xacro"))
    brick(tmp_path / "arm/m.stl")
    meshes = ("visual", "package://arm/m.stl"), ("visual", "package://hand/m.stl")
    with pytest.raises(InputError, match=r"package://hand/m\.stl: the file is missing"):
        open_spec(urdf(tmp_path / "arm/r.urdf", *meshes))


def test_an_mjcf_that_reaches_outside_its_folder_is_refused_and_can_be_copied(tmp_path):
    source = tmp_path / "source"
    brick(source / "meshes/m.stl")
    brick(source / "model/parts/beside.stl", 2)
    Image.new("RGB", (2, 2)).save(source / "t.png")
    write(source / "model/parts/assets.xml", '<mujoco><asset><mesh file="beside.stl"/></asset></mujoco>')
    mjcf(source / "hand.xml", '<body name="b"><geom size=".5"/></body>')
    head = """<!-- a -- b --><compiler meshdir="../meshes" texturedir=".."/><include file="parts/assets.xml"/>
        <asset><mesh file="m.stl"/><texture type="2d" file="t.png"/><model name="h" file="../hand.xml"/></asset>"""
    world = '<geom type="mesh" mesh="m"/><geom type="mesh" mesh="beside"/><attach model="h" body="b" prefix="h"/>'
    path = mjcf(source / "model/a.xml", world, head)
    with pytest.raises(InputError, match=r"mesh \.\./meshes/m\.stl: lies outside"):
        open_spec(path, within=path.parent)
    copy = copy_model(path, tmp_path / "copy")
    shutil.rmtree(source)
    model = compiled(copy, copy.parent)
    assert [geom_mesh(model, geom).bounds[1, 1] for geom in range(3)] == pytest.approx([0.12, 0.24, 0.5])
    assert model.ntex == 1 and len(files(copy.parent)) == 6


def test_the_so101_is_the_same_arm_from_mjcf_and_urdf(data):
    jaws = []
    for suffix in ("xml", "urdf"):
        model = compiled(data / f"robots/so101/so101_new_calib.{suffix}", data / "robots/so101")
        state = mujoco.MjData(model)
        state.qpos[:] = [0.3, -0.4, 0.5, 0.2, -0.6, 0.7]
        mujoco.mj_kinematics(model, state)
        jaw = model.jnt_bodyid[-1]
        (geom,) = np.flatnonzero((model.geom_bodyid == jaw) & (model.geom_contype > 0))
        jaws.append(state.xpos[jaw] + state.xmat[jaw].reshape(3, 3) @ geom_mesh(model, geom).centroid)
    assert jaws[0] == pytest.approx(jaws[1], abs=1e-4)
    assert len(urdf_speed_limits(data / "robots/so101/so101_new_calib.urdf")) == 6


@pytest.mark.long
def test_the_so101_as_an_articulated_asset(data):
    model = load_asset(data / "robots/so101/so101_new_calib.urdf")
    assert (len(model.links), len(model.joints)) == (7, 6)
    assert (model.links[0].name, model.links[0].inertial.mass) == ("base_link", pytest.approx(0.147))


def test_a_self_contained_robot_is_copied_unchanged(data, tmp_path):
    path = data / "robots/franka_emika_panda/panda.xml"
    copy = copy_model(path, tmp_path)
    assert copy.read_bytes() == path.read_bytes() and (tmp_path / "LICENSE").is_file()
    assert compiled(copy, tmp_path).nu == 8 and urdf_speed_limits(copy) == {}
