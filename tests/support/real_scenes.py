"""Drafts and attests projects on the public robots and scenes of the test data, as a new user would."""

import shutil
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project, draft_scene_project

SCENES = Path(__file__).parents[1] / "scenes"
FRICTION = {"value": 0.8, "range": [0.5, 1.1], "method": "assumed"}
DIE = {
    "mass": {"value": 0.08, "range": [0.06, 0.1], "unit": "kg", "method": "assumed"},
    "friction": {"value": 0.8, "range": [0.7, 0.9], "method": "assumed"},
}
MEETING = {
    "objective": {"term": "two_arms:meeting", "kind": "tracking", "pass_mark": 0.6},
    "rewards": {
        "meeting": {"term": "two_arms:meeting", "weight": 1},
        "action_rate": {"term": "action_rate", "weight": -0.01},
    },
}


def _attest(project: Path, **measurements: object) -> None:
    update_yaml(project / "measurements.yaml", {**measurements, "accept_proposals": True})
    attest_project(project, "the benchmark")


def go1(project: Path, data: Path) -> None:
    draft_project(project, None, data / "robots/unitree_go1/go1.xml", "walk")
    _attest(project, friction=FRICTION)


def cell(project: Path, data: Path, task: str, objects: tuple[str, ...]) -> None:
    with TemporaryDirectory() as folder:
        shutil.copytree(data / "robots/ufactory_xarm7", Path(folder, "ufactory_xarm7"))
        draft_scene_project(project, Path(shutil.copy(SCENES / "cell.xml", folder)), task, objects)
    _attest(project)


def allegro(project: Path, data: Path) -> None:
    die = Path(str(files("envassay.examples") / "die.xml"))
    draft_project(project, die, data / "robots/wonik_allegro/right_hand.xml", "spin")
    _attest(project, **DIE)


def aloha(project: Path, data: Path) -> None:
    draft_scene_project(project, data / "robots/aloha/scene.xml", "custom", ())
    shutil.copy(SCENES / "two_arms.py", project)
    update_yaml(project / "request.yaml", MEETING)
    _attest(project)


REAL_SCENES: dict[str, Callable[[Path, Path], None]] = {
    "go1": go1,
    "cell-bin": partial(cell, task="place", objects=("small_cube", "bin")),
    "cell-stack": partial(cell, task="stack", objects=()),
    "allegro": allegro,
    "aloha": aloha,
}
