import subprocess
import sys

import numpy as np
import pytest
from pxr import Sdf, UsdUtils

from envassay.assets.importers.load import load_asset
from envassay.assets.importers.usd import shapes as usd_shapes
from envassay.assets.importers.usd.read import read_usd
from envassay.manifests.errors import InputError

SI = 'metersPerUnit = 1\nupAxis = "Z"'
CUBE = 'def Cube "c" {\n double size = 0.1\n}'


def stage(path, inside, metadata=SI, arcs=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#usda 1.0\n(\ndefaultPrim = "a"\n{metadata}\n)\ndef Xform "a" (\n{arcs}\n) {{\n{inside}\n}}\n')
    return path


def op(kind, numbers):
    return f'double3 xformOp:{kind} = {numbers}\nuniform token[] xformOpOrder = ["xformOp:{kind}"]\n'


def visuals(path):
    return read_usd(path).links[0].visuals


def test_units_and_up_axis(tmp_path):
    cube = f'def Cube "c" {{\n{op("translate", (10, 20, 30))}}}'
    path = stage(tmp_path / "a.usda", cube, 'metersPerUnit = 0.01\nupAxis = "Y"')
    assert visuals(path)[0].bounds == pytest.approx(np.array([[0.09, -0.31, 0.19], [0.11, -0.29, 0.21]]))
    assert load_asset(path, "in").links[0].visuals[0].extents == pytest.approx([0.0508] * 3)
    assert "centimetres" in " ".join(read_usd(stage(path, cube, "")).losses)
    with pytest.raises(InputError, match=r"0.002 m across.*2 m with m, 0.02 m with cm"):
        load_asset(stage(path, cube, "metersPerUnit = 0.001"))


@pytest.mark.parametrize(
    ("kind", "axis", "extents", "volume", "centre"),
    [
        ("Cylinder", "X", (0.3, 0.1, 0.1), 0.3, (0, 0, 0)),
        ("Capsule", "Y", (0.1, 0.4, 0.1), 0.3 + 0.2 / 3, (0, 0, 0)),
        ("Cone", "X", (0.3, 0.1, 0.1), 0.1, (-0.075, 0, 0)),
        ("Cone", "Y", (0.1, 0.3, 0.1), 0.1, (0, -0.075, 0)),
        ("Sphere", "Z", (0.1, 0.1, 0.1), 0.2 / 3, (0, 0, 0)),
    ],
)
def test_primitives(tmp_path, kind, axis, extents, volume, centre):
    shape = f'def {kind} "s" {{\ndouble radius = 0.05\ndouble height = 0.3\nuniform token axis = "{axis}"\n}}'
    (mesh,) = visuals(stage(tmp_path / "a.usda", shape))
    assert mesh.is_watertight and mesh.extents == pytest.approx(extents)
    assert mesh.volume == pytest.approx(np.pi * 0.05**2 * volume, rel=0.01)
    assert mesh.center_mass == pytest.approx(centre, abs=1e-6)


def test_a_mirrored_shape_still_faces_outwards(tmp_path):
    cone = f'def Cone "c" {{\n{op("scale", (0.1, 0.2, -0.4))}}}'
    (mesh,) = visuals(stage(tmp_path / "a.usda", cone))
    assert mesh.extents == pytest.approx([0.2, 0.4, 0.8]) and mesh.volume > 0
    assert mesh.center_mass[2] == pytest.approx(0.2)


def test_a_concave_left_handed_polygon(tmp_path):
    polygon = """def Mesh "m" {
        point3f[] points = [(2,0,0), (2,1,0), (1,1,0), (1,2,0), (0,2,0), (0,0,0)]
        int[] faceVertexCounts = [6]
        int[] faceVertexIndices = [0, 1, 2, 3, 4, 5]
        uniform token orientation = "leftHanded"
    }"""
    (mesh,) = visuals(stage(tmp_path / "a.usda", polygon))
    assert mesh.area == pytest.approx(3) and (mesh.triangles_cross[:, 2] <= 0).all()
    with pytest.raises(InputError, match=r"/a/m\.faceVertexIndices"):
        read_usd(stage(tmp_path / "a.usda", polygon.replace("4, 5]", "4, 6]")))


def test_instances_payloads_and_the_selected_variant(tmp_path):
    variants = f'variantSet "v" = {{\n"ball" {{\ndef Sphere "s" {{}}\n}}\n"box" {{\n{CUBE}\n}}\n}}'
    stage(tmp_path / "part.usda", variants, arcs='variants = {\nstring v = "box"\n}\nprepend variantSets = "v"')
    parts = "\n".join(
        f'def Xform "p{x}" (\ninstanceable = true\n{arc} = @./part.usda@\n) {{\n{op("translate", (x, 0, 0))}}}'
        for x, arc in ((1, "references"), (2, "payload"))
    )
    path = stage(tmp_path / "a.usda", parts)
    assert UsdUtils.CreateNewUsdzPackage(Sdf.AssetPath(str(path)), str(tmp_path / "a.usdz"))
    for file in (path, tmp_path / "a.usdz"):
        bounds = [mesh.bounds[:, 0] for mesh in read_usd(file, within=tmp_path).links[0].visuals]
        assert np.allclose(bounds, [[0.95, 1.05], [1.95, 2.05]])


def test_a_point_instancer(tmp_path, monkeypatch):
    instancer = f"""def PointInstancer "i" {{
        {op("translate", (0, 0, 1))}
        rel prototypes = [</a/i/kept/c>]
        int[] protoIndices = [0, 0, 0]
        point3f[] positions = [(1, 0, 0), (5, 5, 5), (0, 2, 0)]
        float3[] scales = [(1, 1, 1), (1, 1, 1), (3, 1, 1)]
        int64[] invisibleIds = [1]
        over "kept" {{
            def Cube "c" {{\n{op("translate", (0.1, 0, 0))}}}
        }}
    }}"""
    path = stage(tmp_path / "a.usda", instancer)
    assert np.allclose([mesh.center_mass for mesh in visuals(path)], [[1.1, 0, 1], [0.3, 2, 1]])
    monkeypatch.setattr(usd_shapes, "MAX_PRIMS", 4)
    with pytest.raises(InputError, match="limit of 4 prims"):
        read_usd(path)


@pytest.mark.parametrize("hide", ['purpose = "proxy"', 'purpose = "guide"', 'visibility = "invisible"'])
def test_hidden_colliders_are_not_visuals(tmp_path, hide):
    collider = 'def Cube "k" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {\ndouble size = 0.3\n}'
    (link,) = read_usd(stage(tmp_path / "a.usda", f'{CUBE}\ndef Xform "x" {{\ntoken {hide}\n{collider}\n}}')).links
    assert [mesh.extents[0] for mesh in (*link.visuals, *link.colliders)] == pytest.approx([0.1, 0.3])


def test_losses_are_reported(tmp_path):
    tetrahedron = """def Mesh "m" (prepend apiSchemas = ["PhysicsCollisionAPI", "PhysicsMeshCollisionAPI"]) {
        point3f[] points = [(0,0,0), (1,0,0), (0,1,0), (0,0,1)]
        int[] faceVertexCounts = [3, 3, 3, 3]
        int[] faceVertexIndices = [0,2,1, 0,1,3, 0,3,2, 1,2,3]
        uniform token physics:approximation = "convexDecomposition"
    }"""
    assert "/a/m (convexDecomposition)" in " ".join(read_usd(stage(tmp_path / "a.usda", tetrahedron)).losses)
    losses = " ".join(read_usd(stage(tmp_path / "b.usda", CUBE + '\ndef BasisCurves "wire" {}')).losses)
    assert "no collider" in losses and "/a/wire" in losses


@pytest.mark.parametrize(
    ("arcs", "reason"),
    [
        ("references = @./missing.usda@", r"a\.usda: /a: .*missing\.usda"),
        ("references = @missing.usda@", r"a\.usda: /a: .*missing\.usda"),
        ("payload = @./missing.usda@", r"a\.usda: /a: .*missing\.usda"),
        ("references = @./good.usda@</nothing>", r"a\.usda: /a: .*nothing"),
        ("references = @./loop.usda@", r"a\.usda: /a: .*[Cc]ycle"),
        ("references = @./cut.usda@", r"cut\.usda: is truncated"),
        ("references = @./cut.usdc@", r"cut\.usdc: is truncated"),
        ("references = @../outside.usda@", r"a\.usda: /a: @\.\./outside\.usda@ lies outside"),
        ("references = @./link.usda@", "lies outside"),
        ("references = @./sublayers.usda@", r"sublayers\.usda: subLayers: .*lies outside"),
    ],
)
def test_broken_composition_is_refused_quietly(tmp_path, capfd, arcs, reason):
    folder = tmp_path / "package"
    good = stage(folder / "good.usda", CUBE)
    (folder / "link.usda").symlink_to(stage(tmp_path / "outside.usda", CUBE))
    stage(folder / "sublayers.usda", "", "subLayers = [@../outside.usda@]")
    stage(folder / "loop.usda", "", arcs="references = @./a.usda@")
    (folder / "cut.usda").write_text(good.read_text()[:-9])
    Sdf.Layer.FindOrOpen(str(good)).Export(str(folder / "whole.usdc"))
    (folder / "cut.usdc").write_bytes((folder / "whole.usdc").read_bytes()[:-100])
    with pytest.raises(InputError, match=reason):
        read_usd(stage(folder / "a.usda", CUBE, arcs=arcs), within=folder)
    assert capfd.readouterr() == ("", "")


def test_a_layer_that_changed_is_read_again(tmp_path):
    part = stage(tmp_path / "part.usda", CUBE)
    path = stage(tmp_path / "a.usda", "", arcs="references = @./part.usda@")
    held = Sdf.Layer.FindOrOpen(str(part))
    stage(part, CUBE.replace("0.1", "0.2"))
    assert held and visuals(path)[0].extents == pytest.approx([0.2] * 3)
    part.unlink()
    with pytest.raises(InputError, match=r"part\.usda"):
        read_usd(path)


@pytest.mark.long
def test_reading_usd_imports_no_simulator():
    modules = "envassay.assets.importers.load, envassay.assets.importers.usd.read"
    code = f"import sys, {modules}; assert not {{'mujoco', 'torch'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
