"""The cameras of `scene.cameras` see visual meshes, colours and textures, and a distractor that is a body."""

import io
import math

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from envassay.api.projects import built
from envassay.assets.importers.load import load_asset
from envassay.assets.model import UNPAINTED
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import ObservationDesign, Scene
from envassay.mdp.canvas import Canvas, Poses, compile_shapes
from envassay.probes.built.variants import staged
from envassay.tasks.blueprint import Blueprint
from tests.faults.distribution_faults import OWN_BODY

pytestmark = pytest.mark.xdist_group("cameras")
QUARTERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], np.uint8)
"""A texture, from its top left."""
CORNERS = [(-0.05, -0.05), (0.05, -0.05), (0.05, 0.05), (-0.05, 0.05)]
UV = [(0, 0), (1, 0), (1, 1), (0, 1)]
TILE_OBJ = "\n".join(
    [
        "mtllib tile.mtl\nusemtl picture",
        *(f"v {x} {y} 0.02" for x, y in CORNERS),
        "v 0 0 0",
        *(f"vt {u} {v}" for u, v in UV),
        "f 1/1 2/2 3/3\nf 1/1 3/3 4/4\nf 2/1 1/1 5/1\nf 3/1 2/1 5/1\nf 4/1 3/1 5/1\nf 1/1 4/1 5/1\n",
    ]
)
TILE_MJCF = """<mujoco><asset><texture name="t" type="2d" file="tile.png"/><material name="m" texture="t"/>
<mesh name="tile" file="tile.obj"/></asset><worldbody><body><freejoint/>{}</body></worldbody></mujoco>"""
TILE_USD = f"""#usda 1.0
(defaultPrim = "Tile"; metersPerUnit = 1; upAxis = "Z")
def Xform "Tile" {{
  def Mesh "Shape" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
    point3f[] points = {[*((x, y, 0.02) for x, y in CORNERS), (0, 0, 0)]}
    int[] faceVertexCounts = [4, 3, 3, 3, 3]
    int[] faceVertexIndices = [0, 1, 2, 3, 1, 0, 4, 2, 1, 4, 3, 2, 4, 0, 3, 4]
    texCoord2f[] primvars:st = {[*UV, *[(0, 0)] * 12]} (interpolation = "faceVarying")
    rel material:binding = </Tile/Look>
  }}
  def Material "Look" {{
    token outputs:surface.connect = </Tile/Look/Surface.outputs:surface>
    def Shader "Surface" {{
      uniform token info:id = "UsdPreviewSurface"
      color3f inputs:diffuseColor.connect = </Tile/Look/Picture.outputs:rgb>
      token outputs:surface
    }}
    def Shader "Picture" {{
      uniform token info:id = "UsdUVTexture"
      asset inputs:file = @./tile.png@
      float3 outputs:rgb
    }}
  }}
}}
"""


@pytest.fixture
def tiles(tmp_path):
    """One square with one texture, in each format."""
    Image.fromarray(QUARTERS).resize((32, 32), Image.NEAREST).save(tmp_path / "tile.png")
    (tmp_path / "tile.mtl").write_text("newmtl picture\nmap_Kd tile.png\n")
    (tmp_path / "tile.obj").write_text(TILE_OBJ)
    (tmp_path / "mesh.xml").write_text(TILE_MJCF.format('<geom type="mesh" mesh="tile" material="m"/>'))
    (tmp_path / "box.xml").write_text(TILE_MJCF.format('<geom type="box" size=".05 .05 .02" material="m"/>'))
    (tmp_path / "tile.usda").write_text(TILE_USD)
    y_up = trimesh.load(tmp_path / "tile.obj").apply_transform(
        trimesh.transformations.rotation_matrix(-math.pi / 2, (1, 0, 0))
    )
    y_up.visual.material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.open(tmp_path / "tile.png"))
    y_up.export(tmp_path / "tile.glb")
    return tmp_path


def from_above(paints):
    """Draw two pixels by two, with +y at the top."""
    canvas = Canvas(compile_shapes(paints), 1, (2, 2), 2 * math.atan(0.05), torch.device("cpu"))
    at_rest = Poses(torch.zeros(1, len(paints), 3), torch.tensor([1.0, 0, 0, 0]).expand(1, len(paints), 4))
    return canvas.draw(at_rest, Poses(torch.tensor([[0, 0, 1.02]]), torch.tensor([[0.0, 1, 0, 0]])))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tile.obj", "tile.glb", "mesh.xml", "box.xml", "tile.usda"])
def test_a_texture_is_seen_the_right_way_round_from_every_format(tiles, name):
    (paints,) = load_asset(tiles / name).paints(UNPAINTED).values()
    drawn = from_above(paints)
    assert (drawn.colour[0] > 0.5).tolist() == (QUARTERS > 0).tolist()
    assert drawn.depth.flatten().tolist() == pytest.approx([1] * 4, abs=1e-4)


def test_a_texture_outside_the_assets_folder_is_not_opened(tiles):
    (tiles / "inner").mkdir()
    (tiles / "inner/tile.usda").write_text(TILE_USD.replace("./tile.png", "../tile.png"))
    (tiles / "inner/tile.obj").write_text(TILE_OBJ)
    (tiles / "inner/tile.mtl").write_text("newmtl picture\nmap_Kd ../tile.png\n")
    for name in ("tile.usda", "tile.obj"):
        (paints,) = load_asset(tiles / "inner" / name).paints(UNPAINTED).values()
        assert not any(paint.texture and Image.open(io.BytesIO(paint.texture)).width == 32 for paint in paints)
    assert "whose texture is not at hand" in " ".join(load_asset(tiles / "inner/tile.usda").losses)


def blueprint_of(folder, backend="mujoco"):
    project = built(folder)
    return Blueprint(project.store, project.ledger.require(Scene), backend, 0.97), project.ledger.require(
        ObservationDesign
    )


@pytest.mark.long
def test_a_drafted_asset_keeps_its_texture_and_the_hole_that_its_hull_seals(tiles, base):
    ring = trimesh.creation.annulus(0.012, 0.025, 0.04)
    picture = Image.fromarray(QUARTERS[:1, 1:]).resize((4, 4))
    ring.visual = trimesh.visual.TextureVisuals(np.zeros((len(ring.vertices), 2)), image=picture)
    ring.export(tiles / "ring.obj")
    folder = tiles / "project"
    draft_project(folder, tiles / "ring.obj", base / "robot/arm.xml", "push")
    (folder / "measurements.yaml").write_text((base / "measurements.yaml").read_text())
    attest_project(folder, "a test")
    update_yaml(
        folder / "request.yaml",
        {"scene.cameras": {"near": {"body": "object", "pos": [0, 0, 0.06], "look_at": [0, 0, 0]}}},
    )
    env = blueprint_of(folder)[0].environment(1)
    env.reset(0)
    picture = env.pictures(31, 31, "near")
    on_the_ring = picture.segmentation[0] == env.constants.segments.index("object")
    assert not on_the_ring[15, 15]
    red, green, _ = picture.colour[0, on_the_ring].mean(0)
    assert green > 0.4 and red < 0.05


ABOVE = {"top": {"pos": [0.48, 0, 1.5], "look_at": [0.48, 0, 0], "fov": 0.3}, "wrist": {}}
SEEN = OWN_BODY | {
    "colour": {"term": "colour_image", "params": {"width": 12, "height": 8}},
    "depth": {"term": "depth_image", "params": {"camera": "top", "width": 12, "height": 8}},
    "masks": {"term": "segmentation_image", "params": {"width": 12, "height": 8, "entities": ["object", "ground"]}},
}
WATCHED = {"scene.cameras": ABOVE, "observations": {"policy": SEEN}}


@pytest.mark.long
def test_the_wrist_camera_agrees_with_the_rays_at_the_colliders(edited):
    blueprint, design = blueprint_of(edited(WATCHED))
    env = blueprint.environment(3, observations=blueprint.observations(design))
    env.reset(0)
    assert env.observations.shapes["policy", "masks"] == (8, 12, 2)
    assert torch.allclose(env.look(12, 8, "wrist")[0], env.look(12, 8)[0], atol=1e-4)


@pytest.mark.long
def test_both_backends_give_the_same_pictures(edited):
    folder = edited(WATCHED)
    seen = []
    for backend in ("mujoco", "mujoco-warp"):
        blueprint, design = blueprint_of(folder, backend)
        seen.append(blueprint.environment(2, observations=blueprint.observations(design)).reset(0)["critic"])
    assert torch.allclose(*seen, atol=0.01)


@pytest.mark.long
def test_the_distractor_is_a_body_that_is_seen_and_can_be_knocked(edited):
    blueprint, _ = blueprint_of(edited(WATCHED))
    middle = {axis.name: axis.value(0.5) for axis in blueprint.scene.axes}
    env = staged(blueprint, [middle | {"distractor": bearing} for bearing in (math.pi / 2, -math.pi / 2)], 0)
    picture = env.pictures(64, 64, "top")
    columns = [
        (own == env.constants.segments.index("distractor")).nonzero()[:, 1].float().mean()
        for own in picture.segmentation
    ]
    assert columns[0] < 20 and columns[1] > 44

    before = env.sim.read("xpos")[:, env.layout.distractor]
    velocities = env.sim.read("qvel")
    velocities[0, env.layout.model.body_dofadr[env.layout.object_body] + 1] = 1.5
    env.sim.write("qvel", velocities)
    for _ in range(4):
        env.step(torch.zeros(2, env.action_size))
    moved = (env.sim.read("xpos")[:, env.layout.distractor] - before).norm(dim=-1)
    assert moved[0] > 0.01 and moved[1] < 1e-3


@pytest.mark.long
def test_the_axes_of_appearance_and_size_show_in_the_picture(advanced):
    axes = {"hue": [-0.5, 0.5], "brightness": [0.7, 1.0], "distractor": [-3, 3], "scale": [0.8, 1.1]}
    opened, result = advanced("randomisation-realised", WATCHED | {"randomisation": axes})
    assert result.verdict == "pass", result.findings
    blueprint = Blueprint(opened.store, opened.ledger.require(Scene), "mujoco", 0.97)
    middle = {axis.name: axis.value(0.5) for axis in blueprint.scene.axes}
    env = staged(blueprint, [middle | {"scale": scale} for scale in (0.8, 1.1)], 0)
    small, large = (env.pictures(96, 96, "wrist").segmentation == env.constants.segments.index("object")).sum((1, 2))
    assert large > 1.8 * small


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scene.cameras": {"side": {}}}, "scene.cameras.side.*needs `pos` and `look_at`"),
        ({"scene.cameras": {"side": {"pos": [1, 0, 1]}}}, "scene.cameras.side.*both `pos` and `look_at`"),
        ({"scene.cameras": {"side": ABOVE["top"] | {"body": "hand"}}}, "scene.cameras.side.body.*palm"),
        ({"observations": {"policy": SEEN}}, "observations.policy.colour.*scene.cameras"),
    ],
)
def test_a_camera_that_cannot_be_placed_is_refused(edited, changes, message):
    with pytest.raises(InputError, match=message):
        blueprint, design = blueprint_of(edited(changes))
        blueprint.observed_parts(design)
