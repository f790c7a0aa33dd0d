import contextlib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from trimesh import creation

from envassay.assets.importers.mesh import hull, uniform_inertial
from envassay.assets.importers.usd.read import read_usd
from envassay.assets.importers.usd.write import write_usd
from envassay.assets.model import AssetModel, Drive, Joint, Link
from envassay.manifests.errors import InputError

RIGID = 'prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI"]'
QUARTER_TURN = "(0.70710678, 0, 0, 0.70710678)"  # about z


def read(tmp_path, *prims, units="metersPerUnit = 1", arcs=""):
    header = f'#usda 1.0\n(\ndefaultPrim = "a"\nupAxis = "Z"\n{units}\n)\ndef Xform "a" ({arcs}) {{\n'
    (tmp_path / "a.usda").write_text(header + "\n".join(prims) + "\n}\n")
    return read_usd(tmp_path / "a.usda")


def body(name, lines="", at=(0, 0, 0), turn=0, size=1):
    return f"""def Xform "{name}" ({RIGID}) {{
        double3 xformOp:translate = {at}
        double xformOp:rotateZ = {turn}
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateZ"]
        {lines}
        def Cube "c" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {{\ndouble size = {size}\n}}
    }}"""


def joint(kind, first, second, lines="", name="j", drive="angular"):
    return f"""def Physics{kind}Joint "{name}" (prepend apiSchemas = ["PhysicsDriveAPI:{drive}"]) {{
        rel physics:body0 = {f"</a/{first}>" if first else "None"}
        rel physics:body1 = </a/{second}>
        {lines}
    }}"""


def test_mass_properties_follow_the_units_and_the_body(tmp_path):
    lines = "float physics:mass = 500\npoint3f physics:centerOfMass = (2, 0, 0)\n"
    lines += "float3 physics:diagonalInertia = (4000, 5000, 6000)"
    units = "metersPerUnit = 0.01\nkilogramsPerUnit = 0.001"
    inertial = read(tmp_path, body("b", lines, at=(0, 0, 7), turn=90, size=10), units=units).links[0].inertial
    assert inertial.mass == pytest.approx(0.5) and inertial.centre == pytest.approx([0, 0.02, 0.07])
    assert inertial.inertia == pytest.approx(np.diag([5e-4, 4e-4, 6e-4]))


def test_only_a_stated_mass_gives_an_inertial(tmp_path):
    inertial = read(tmp_path, body("b", "float physics:mass = 6", at=(1, 2, 3))).links[0].inertial
    assert inertial.centre == pytest.approx([1, 2, 3]) and inertial.inertia == pytest.approx(np.eye(3))
    model = read(tmp_path, body("b", "float physics:density = 900"))
    assert model.links[0].inertial is None and "Densities" in " ".join(model.losses)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("float physics:mass = 0", r"/a/b\.physics:mass: must be positive"),
        ("float physics:mass = -1", r"/a/b\.physics:mass: must be positive"),
        ("float physics:mass = 1\nfloat3 physics:diagonalInertia = (.1, .1, .3)", "diagonalInertia: impossible"),
        ("float physics:mass = 1\nfloat3 physics:diagonalInertia = (900, 900, 900)", "/a/b: impossible inertia"),
        ("float physics:mass = 1\npoint3f physics:centerOfMass = (50, 0, 0)", "/a/b: impossible centre"),
    ],
)
def test_impossible_mass_properties(tmp_path, lines, reason):
    with contextlib.suppress(InputError):
        proposed = read(tmp_path, body("b", lines))
        assert "impossible" in reason and "is proposed" in " ".join(proposed.losses)
    (written,) = tmp_path.glob("*.usda")
    with pytest.raises(InputError, match=reason):  # nothing in a package is mended
        read_usd(written, within=tmp_path)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_hinge_with_local_frames_limits_and_a_drive(tmp_path, reverse):
    base, lid = "10" if reverse else "01"
    lines = f"""uniform token physics:axis = "X"
        point3f physics:localPos{base} = (10, 5, 0)
        quatf physics:localRot{base} = {QUARTER_TURN}
        point3f physics:localPos{lid} = (5, 0, 0)
        float physics:lowerLimit = -30
        float physics:upperLimit = 90
        float drive:angular:physics:stiffness = 100
        float drive:angular:physics:maxForce = 20000
        float drive:angular:physics:targetPosition = 45"""
    hinge = joint("Revolute", *(("lid", "base") if reverse else ("base", "lid")), lines)
    bodies = body("base", size=9), body("lid", at=(10, 0, 0), turn=90)
    (found,) = read(tmp_path, *bodies, hinge, units="metersPerUnit = 0.01").joints
    assert (found.kind, found.parent, found.child) == ("hinge", "base", "lid")
    assert found.anchor == pytest.approx([0.1, 0.05, 0])
    assert found.axis == pytest.approx([0, -1 if reverse else 1, 0], abs=1e-6)
    assert found.range == pytest.approx((-np.pi / 6, np.pi / 2))
    drive = found.drive
    assert (drive.stiffness, drive.max_force, drive.target) == pytest.approx((0.01 * 180 / np.pi, 2, np.pi / 4))


def test_a_joint_authored_open_is_closed_with_all_that_it_carries(tmp_path):
    hinge = joint("Revolute", "base", "door", 'uniform token physics:axis = "Z"\npoint3f physics:localPos1 = (-2,0,0)')
    slide = joint("Prismatic", "door", "bolt", "point3f physics:localPos0 = (1, 0, 0)", "s", "linear")
    bodies = body("base"), body("door", at=(0, 2, 0), turn=90), body("bolt", at=(0, 3.5, 0), turn=90)
    model = read(tmp_path, *bodies, hinge, slide)
    assert np.allclose([link.colliders[0].center_mass for link in model.links], [[0, 0, 0], [2, 0, 0], [3, 0, 0]])
    assert np.allclose([model.joints[1].anchor, model.joints[1].axis], [[3, 0, 0], [1, 0, 0]])
    assert "authored at 90°" in " ".join(model.losses)


def test_fixed_bodies_merge_and_the_world_picks_the_root(tmp_path):
    bodies = body("lid"), body("x", "float physics:mass = 1"), body("y", "float physics:mass = 3", at=(4, 0, 0))
    weld = joint("Fixed", "x", "y", "point3f physics:localPos0 = (4, 0, 0)", "weld")
    model = read(tmp_path, *bodies, weld, joint("Fixed", None, "x", name="ground"), joint("Revolute", "lid", "x"))
    assert [(link.name, len(link.colliders)) for link in model.links] == [("x", 2), ("lid", 1)]
    inertial = model.links[0].inertial
    assert inertial.mass == 4 and inertial.centre == pytest.approx([3, 0, 0])
    assert np.diag(inertial.inertia) == pytest.approx(np.array([0, 12, 12]) + 4 / 6)


@pytest.mark.parametrize(
    ("joints", "reason"),
    [
        ([joint("Spherical", "x", "y")], "/a/j: a PhysicsSphericalJoint"),
        ([joint("Revolute", "x", "y"), joint("Revolute", "x", "y", name="k")], "/a/k: closes a loop"),
        ([joint("Revolute", "x", "z")], r"/a/j\.physics:body1"),
        ([joint("Revolute", "x", "y", "point3f physics:localPos0 = (0, 0.1, 0)")], "/a/j: its two frames are 100 mm"),
        ([joint("Revolute", "x", "y", "float physics:lowerLimit = 0")], "two finite limits"),
        ([], "/a/y: no joint connects it"),
    ],
)
def test_joints_that_cannot_be_carried_are_refused(tmp_path, joints, reason):
    with pytest.raises(InputError, match=reason):
        read(tmp_path, body("x"), body("y"), *joints)


def test_a_total_mass_is_never_added_to_the_links(tmp_path):
    links = body("x", "float physics:mass = 3"), body("y"), joint("Revolute", "x", "y")
    model = read(tmp_path, "float physics:mass = 5", *links, arcs=RIGID)
    assert [link.inertial.mass for link in model.links] == [3, 2]
    model = read(tmp_path, "float physics:mass = 5", links[0], arcs=RIGID)
    assert model.links[0].inertial.mass == 5 and "the total is used" in model.losses[-1]


def test_the_upstream_cabinet(data):
    folder = data / "upstream/hinged_cabinet/assets/hinged_cabinet"
    model = read_usd(folder / "hinged_cabinet.usda", within=folder)
    links = [(link.name, link.inertial.mass, len(link.colliders)) for link in model.links]
    assert links == [("Carcass", 6, 3), ("Door", 1, 2), ("Drawer", 1, 2)]
    door, drawer = model.joints
    assert (door.parent, door.child, drawer.kind, drawer.child) == ("Carcass", "Door", "slide", "Drawer")
    assert np.allclose([door.anchor, door.axis, drawer.axis], [[-0.165, 0.2, 0.14], [0, 0, 1], [1, 0, 0]])
    assert np.allclose([door.range, drawer.range], [[np.radians(-100), 0], [-0.2, 0]])
    assert (door.drive.damping, drawer.drive.damping) == pytest.approx((0.01 * 180 / np.pi, 5))


def part(name, seed, mass=None):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(rng=seed).as_matrix()
    pose[:3, 3] = np.array([0.1, -0.2, 0.3]) * seed
    shape = creation.icosphere(2).apply_scale([0.02, 0.04, 0.07]).apply_transform(pose)
    link = Link(name, (shape,), (hull(shape), hull(creation.box([0.01, 0.02, 0.03], pose))))
    return Link(name, link.visuals, link.colliders, uniform_inertial(link, mass) if mass else None)


HINGE = Joint("z", "hinge", "base", "Joints", np.ones(3), np.array([-0.6, 0, 0.8]), (-1, 0.5), Drive(2, 0.3, 4, 0.2))
SLIDE = Joint("a", "slide", "Joints", "bolt", np.zeros(3), np.array([0, -1.0, 0]), None, Drive(0, 7))


@pytest.mark.parametrize(
    ("links", "joints"),
    [([("body", 1, 0.3)], ()), ([("base", 1, 2.0), ("Joints", 2), ("bolt", 3, 0.1)], (HINGE, SLIDE))],
)
def test_a_written_asset_reads_back_the_same(tmp_path, links, joints):
    model = AssetModel("thing", tuple(part(*link) for link in links), joints)
    write_usd(model, tmp_path / "a.usda")
    write_usd(model, tmp_path / "b.usda")
    assert (tmp_path / "a.usda").read_bytes() == (tmp_path / "b.usda").read_bytes()
    again = read_usd(tmp_path / "a.usda")
    assert (again.name, again.losses) == ("thing", ())
    for link, found in zip(model.links, again.links, strict=True):
        assert (found.name, found.inertial is None) == (link.name, link.inertial is None)
        for mesh, copy in zip(link.visuals + link.colliders, found.visuals + found.colliders, strict=True):
            assert np.allclose(mesh.vertices, copy.vertices) and copy.volume == pytest.approx(mesh.volume, rel=1e-4)
        for field in ("mass", "centre", "inertia") if link.inertial else ():
            assert getattr(found.inertial, field) == pytest.approx(getattr(link.inertial, field), rel=1e-4)
    for each, found in zip(joints, again.joints, strict=True):
        assert (found.name, found.kind, found.parent, found.child) == (each.name, each.kind, each.parent, each.child)
        assert np.allclose([found.anchor, found.axis], [each.anchor, each.axis], atol=1e-6)
        assert found.range == pytest.approx(each.range) and vars(found.drive) == pytest.approx(vars(each.drive))
