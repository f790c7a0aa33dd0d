import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from trimesh import Trimesh, creation

from envassay.assets.importers import limits as import_limits
from envassay.assets.importers.load import load_asset
from envassay.assets.importers.mesh import hull, uniform_inertial
from envassay.assets.model import Link
from envassay.manifests.errors import InputError


def brick(scale=1.0):
    return creation.box(bounds=np.array([[0.01, 0.02, 0.03], [0.05, 0.12, 0.05]]) * scale)


def gap(outer, inner):
    return trimesh.proximity.closest_point_naive(inner, outer.convex_hull.vertices)[1].max()


@pytest.mark.parametrize("name", ["a.stl", "a.STL", "a.obj", "a.Ply"])
def test_a_mesh_file_is_one_link_with_no_mass(tmp_path, name):
    brick().export(tmp_path / name)
    (link,) = load_asset(tmp_path / name).links
    for mesh in (*link.visuals, *link.colliders):
        assert mesh.bounds == pytest.approx(brick().bounds)
        assert mesh.is_watertight and mesh.volume == pytest.approx(brick().volume)
    assert link.inertial is None


def test_gltf_nodes_are_placed_and_y_becomes_z(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(brick(), node_name="parent", transform=trimesh.transformations.translation_matrix([0, 0.2, 0]))
    scene.add_geometry(brick(), parent_node_name="parent", transform=np.diag([-2.0, 1, 1, 1]))
    scene.export(tmp_path / "a.glb")
    (visual,) = load_asset(tmp_path / "a.glb").links[0].visuals
    assert visual.bounds == pytest.approx(np.array([[-0.1, -0.05, 0.22], [0.05, -0.03, 0.32]]))
    assert visual.volume == pytest.approx(3 * brick().volume)


def test_an_implausible_size_is_questioned_until_a_unit_is_given(tmp_path):
    brick(1000).export(tmp_path / "a.stl")
    with pytest.raises(InputError, match=r"100 m across.*--asset-unit.*1 m with cm, 0.1 m with mm, 2.54 m with in"):
        load_asset(tmp_path / "a.stl")
    assert load_asset(tmp_path / "a.stl", "mm").links[0].colliders[0].bounds == pytest.approx(brick().bounds)
    assert load_asset(tmp_path / "a.stl", "m").links[0].visuals[0].extents.max() == pytest.approx(100)
    with pytest.raises(InputError, match="must be one of"):
        load_asset(tmp_path / "a.stl", "ft")


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("stl", {"file_type": "stl"}),
        ("stl", {"file_type": "stl_ascii"}),
        ("ply", {"file_type": "ply"}),
        ("ply", {"file_type": "ply", "encoding": "ascii"}),
        ("glb", {"file_type": "glb"}),
    ],
)
def test_a_truncated_file_is_refused(tmp_path, suffix, options):
    content = brick().export(**options)
    (tmp_path / f"a.{suffix}").write_bytes((content.encode() if isinstance(content, str) else content)[:-40])
    with pytest.raises(InputError, match=rf"a\.{suffix}.*truncated"):
        load_asset(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.obj", "v 0 0 0\nv .1 0 0\nv 0 nan 0\nf 1 2 3\n", "finite"),
        ("a.obj", "v 0 0 0\nv .1 0 0\nv 0 .1 0\n", "no triangles"),
        ("a.step", "", "convert it"),
    ],
)
def test_unusable_files_are_refused(tmp_path, name, text, reason):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=reason):
        load_asset(tmp_path / name)


def test_size_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(import_limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        load_asset(tmp_path / "huge.stl")
    monkeypatch.setattr(import_limits, "MAX_FACES", 11)
    brick().export(tmp_path / "a.stl")
    with pytest.raises(InputError, match="limit of 11 triangles"):
        load_asset(tmp_path / "a.stl")


@pytest.mark.parametrize(("radii", "most"), [((0.004,) * 3, 64), ((0.03, 0.04, 0.05), 350), ((0.2, 0.2, 0.001), 300)])
def test_a_hull_has_few_vertices_and_stays_within_half_a_millimetre(radii, most):
    shape = creation.icosphere(3).apply_scale(radii)
    simple = hull(shape)
    assert len(simple.vertices) <= most and simple.is_volume and simple.is_convex
    assert gap(shape, simple) <= 0.5e-3
    assert len(hull(shape, max_vertices=20).vertices) <= 20


def test_a_flat_mesh_gets_a_thin_hull_and_a_possible_inertia():
    corners = Rotation.from_rotvec([0.3, 0.5, 0.1]).apply([[0, 0, 0], [0.1, 0, 0], [0, 0.2, 0]])
    sheet = Trimesh(corners, [[0, 1, 2]])
    assert hull(sheet).volume == pytest.approx(0.01 * 0.2e-3)
    inertial = uniform_inertial(Link("a", (sheet,), ()), 1.0)
    low, middle, high = np.linalg.eigvalsh(inertial.inertia)
    assert inertial.centre == pytest.approx(corners.mean(axis=0)) and low > 0 and high < low + middle


@pytest.mark.parametrize("missing_faces", [0, 1])
def test_a_closed_or_nearly_closed_surface_is_a_solid(missing_faces):
    box = brick().subdivide().apply_transform(trimesh.transformations.rotation_matrix(0.7, [1, 2, 3]))
    scan = Trimesh(box.vertices, box.faces[missing_faces:], process=False)
    inertial = uniform_inertial(Link("a", (scan,), ()), 2.0)
    assert inertial.centre == pytest.approx(box.center_mass)
    assert inertial.inertia == pytest.approx(box.moment_inertia * 2.0 / box.volume)


def test_a_wide_open_surface_is_a_shell():
    tube = creation.revolve([[0.05, -0.02], [0.05, 0.02]], sections=128)
    assert uniform_inertial(Link("a", (tube,), ()), 3.0).inertia[2, 2] == pytest.approx(3.0 * 0.05**2, rel=1e-3)


def test_the_open_scan_of_a_mug(data):
    (link,) = load_asset(data / "objects/025_mug.stl").links
    assert link.visuals[0].extents == pytest.approx([0.117, 0.093, 0.081], abs=1e-3)
    assert len(link.colliders[0].vertices) < 200 and gap(link.visuals[0], link.colliders[0]) <= 0.5e-3
    # Its thick base pulls the centre of mass below that of its hull.
    assert uniform_inertial(link, 0.118).centre[2] < link.colliders[0].center_mass[2] - 0.005
