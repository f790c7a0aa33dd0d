"""The pictures that are drawn without OpenGL, videos, and the replays of external environments."""

import shutil
import subprocess
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image

from envassay.assets.geometry.paint import Paint
from envassay.cards.blocks import in_words
from envassay.films.framing import frame
from envassay.films.looks import MOST_FACES, external_looks, packed_looks, unpacked_looks
from envassay.films.painter import Painter, lens_for
from envassay.films.poses import external_poses
from envassay.films.raster import Lens, camera_axes, rasterise
from envassay.subjects.external.bridge.shapes import shapes_of
from tests.conftest import copy_of
from tests.support.browser import check_layout, opened

EXTERNAL = Path(__file__).with_name("external")
SCENE = """<mujoco><worldbody>
  <geom type="plane" size="0 0 1"/><site pos="0 0.6 0.3" size="0.1" rgba="0 1 0 1"/>
  <body pos="0 0 0.4" euler="20 30 40"><freejoint/><geom type="box" size="0.1 0.2 0.3" rgba="1 0 0 1"/></body>
  <body pos="0.3 0.2 0.3"><freejoint/><geom type="box" size="0.3 0.05 0.1"/><geom size="1" rgba="0 0 1 0"/></body>
</worldbody></mujoco>"""


@pytest.fixture
def staged():
    model = mujoco.MjModel.from_xml_string(SCENE)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    painter = Painter(unpacked_looks(external_looks(shapes_of(model))))
    poses = external_poses(np.hstack([data.xpos, data.xquat]).reshape(1, -1), painter.owners)
    return model, data, painter, poses


def test_each_pixel_shows_what_a_ray_of_mujoco_meets(staged):
    model, data, painter, poses = staged
    axes = camera_axes(2.5, 0.5)
    lens = Lens(np.array([0, 0, 0.3]) - 2 * axes[2], axes, 0.8, (40, 30))
    is_site = np.array([paint.colour == (0, 1, 0) for paint in painter.paints])[painter.paint_of_face]
    assert is_site.any()
    seen = rasterise(painter.placed(poses[0])[painter.faces[~is_site]], lens)
    assert len(seen.pixels) == 40 * 30
    focal = 15 / np.tan(0.4)
    for pixel, depth in zip(seen.pixels, seen.depths, strict=True):
        ray = np.array([(pixel % 40 + 0.5 - 20) / focal, (pixel // 40 + 0.5 - 15) / focal, 1]) @ axes
        hit = mujoco.mj_ray(model, data, lens.eye, ray, None, 1, -1, np.zeros(1, np.int32))
        assert depth == pytest.approx(hit, rel=1e-4)


@pytest.mark.parametrize("travel", [0.2, 30])
def test_whatever_moves_stays_in_the_picture(staged, travel):
    _, _, painter, poses = staged
    poses = np.repeat(poses, 200, 0)
    movers = np.isin(painter.owners, ["1", "2"])
    poses[:, movers, 0] += np.linspace(0, travel, 200)[:, None]
    view, (targets,) = frame(painter, [poses])
    for pose, target in zip(poses, targets, strict=True):
        projected = lens_for(view, target, (400, 300)).project(painter.placed(pose, movers[painter.owner_of_vertex]))
        places = projected[:, :2] / projected[:, 2:]
        assert (places >= 0).all() and (places <= (400, 300)).all() and np.ptp(places, axis=0).max() > 100


def test_a_fine_mesh_is_made_coarse_and_keeps_its_shape():
    ball = trimesh.creation.icosphere(7, 0.5)
    (paint,) = unpacked_looks(packed_looks({"ball": [Paint(ball.vertices, ball.faces, (1, 0, 0))]}))["ball"]
    assert len(ball.faces) > 4 * MOST_FACES > 4 * len(paint.faces) > MOST_FACES
    assert np.linalg.norm(paint.vertices, axis=1) == pytest.approx(0.5, abs=0.002)


def test_settings_are_written_as_words():
    assert in_words({"spread": {"x": 0.1}, "top_speed": [1, 0.123456], "on": True}) == (
        "spread (x 0.1), top_speed 1 and 0.1235, on yes"
    )


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".GIF", ".mp4"])
def test_a_video_shows_a_cheat_beside_the_reference(blocked, envassay, tmp_path, suffix):
    if suffix == ".mp4" and not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not on the path")
    video = tmp_path / f"exploit{suffix}"
    folder = copy_of(blocked[0], tmp_path / "copy")
    listed = envassay("replay", folder, "--list", "--json").json["episodes"]
    quick = next(name for name, outcomes in listed.items() if outcomes[0] == "failure")
    envassay("replay", folder, quick, "--video", video, MUJOCO_GL="disable")
    if suffix == ".mp4":
        subprocess.run(["ffmpeg", "-v", "error", "-i", video, tmp_path / "read.gif"], check=True)
        video = tmp_path / "read.gif"
    film = Image.open(video)
    first = np.array(film.convert("RGB"), float)
    film.seek(film.n_frames // 2)
    assert film.width > 2 * film.height and np.abs(np.array(film.convert("RGB")) - first).mean() > 0.5


@pytest.mark.long
def test_a_video_of_another_format_is_refused_at_once(envassay):
    assert ".gif, .webp, .mp4" in envassay("preview", "nowhere", "--video", "plan.avi", expect=2).stderr


@pytest.mark.slow
def test_the_audit_of_a_mujoco_environment_replays_its_exploit(envassay, browser, tmp_path):
    options = ["--policy", f"{EXTERNAL / 'planted_mujoco.py'}:towards_the_goal", "--resets", 64, "--steps", 200]
    options += ["--out", tmp_path, "--video", tmp_path / "exploit.gif"]
    envassay("audit", f"{EXTERNAL / 'planted_mujoco.py'}:PaysForWaiting", *options, expect=1)
    assert Image.open(tmp_path / "exploit.gif").n_frames > 2
    check_layout(browser, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        page.wait_for_selector("canvas")
        assert page.locator("canvas").count() == 2 and "The exploit" in page.inner_text(".titles")
