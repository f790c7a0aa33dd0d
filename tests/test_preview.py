"""`preview` shows what a reward pays most for."""

from pathlib import Path

import pytest
from PIL import Image

from tests.faults.harness import Case, plant
from tests.faults.reward_faults import SHAPED, term
from tests.support.browser import check_layout


@pytest.mark.parametrize(
    ("rewards", "score"),
    [
        pytest.param(SHAPED | {"hold": term("hold", 1)}, 1, marks=pytest.mark.long),
        pytest.param(SHAPED | {"up": term("height", 2)}, 0, marks=pytest.mark.slow),
    ],
)
def test_a_built_project(base, envassay, browser, tmp_path, rewards, score):
    project = plant(Case("edited", request={"rewards": rewards}), base, tmp_path / "project")
    shown = envassay("preview", project, "--video", tmp_path / "plan.webp", "--json").json
    assert (shown["score"], list(shown["income"])) == (score, list(rewards))
    assert max(shown["income"], key=shown["income"].get) == ("success" if score else "up")
    assert "What each term pays at each step" in Path(shown["report"]).read_text()
    assert Image.open(tmp_path / "plan.webp").n_frames > 10
    check_layout(browser, Path(shown["report"]))


@pytest.mark.long
def test_an_external_project(envassay, tmp_path):
    target = f"{Path(__file__).parent / 'external/carry.py'}:Carry"
    envassay("init", tmp_path / "project", "--environment", target, "--kwargs", '{"stall": 30}')
    shown = envassay("preview", tmp_path / "project", "--json").json
    assert (shown["score"], max(shown["income"], key=shown["income"].get)) == (0, "reward_stall")
    assert "misses the objective" in Path(shown["report"]).read_text()
