"""The gate that docs/architecture.md adds in four files works on a built and on an external project."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.short_project import short_project

ROOT = Path(__file__).parents[1]
DEAF = """
from planted import Reach


class Deaf(Reach):
    def step(self, action):
        return super().step(action * [1, 0])
"""


@pytest.fixture
def verdict(envassay, tmp_path):
    """Give the new gate's verdict on a project, from a copy of the package that has the manual's files."""
    shutil.copytree(ROOT / "envassay", tmp_path / "envassay")
    samples = re.findall(r"```python\n# (envassay/\S+)\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    assert len(samples) == 4
    for name, source in samples:
        (tmp_path / name).write_text(source)

    def judge(project, expect):
        result = envassay("check", project, "--json", expect=expect, cwd=tmp_path, PYTHONPATH=str(tmp_path)).json
        return next(gate["verdict"] for gate in result["gates"] if gate["id"] == "action-effects")

    return judge


@pytest.mark.slow
@pytest.mark.parametrize(("target", "wanted"), [("planted:Reach", "pass"), ("deaf:Deaf", "fail")])
def test_on_an_external_project(verdict, envassay, tmp_path, target, wanted):
    shutil.copy(ROOT / "tests/external/planted.py", tmp_path)
    (tmp_path / "deaf.py").write_text(DEAF)
    envassay("init", "project", "--environment", target, cwd=tmp_path)
    assert verdict("project", expect=int(wanted == "fail")) == wanted


@pytest.mark.slow
def test_on_a_built_project(verdict, tmp_path):
    assert verdict(short_project(tmp_path / "project"), expect=0) == "pass"
