"""Each tutorial's commands, as they are written, and the output that it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from ruamel.yaml import YAML

from envassay.cli.output import EXIT_CODES
from envassay.drafting.documents import update_yaml

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"
FENCED = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")
ELISION = "…"


class Block(NamedTuple):
    language: str
    file: str
    text: str


def blocks(page):
    return [Block(*found) for found in FENCED.findall((TUTORIALS / page).read_text(encoding="utf-8"))]


def missing_lines(shown, printed):
    """List the lines of a tutorial's output that were not printed. Figures may differ, and … stands for any text."""
    lines = [NUMBER.sub("#", " ".join(line.split())) for line in printed.splitlines()]
    missing = []
    for line in shown.splitlines():
        parts = NUMBER.sub("#", " ".join(line.split())).split(ELISION)
        pattern = ".*".join(re.escape(part.strip()) for part in parts)
        if not any(re.fullmatch(pattern, candidate) for candidate in lines):
            missing.append(line)
    return missing


def run(commands, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-e", "-c", commands],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    printed = done.stderr + done.stdout
    print(f"$ {commands}{printed}")
    status = re.search(r"^Status: (\w+)$", shown, re.MULTILINE)
    assert done.returncode == EXIT_CODES.get(status and status[1], 0)
    assert missing_lines(shown, printed) == []


def cost(page):
    return pytest.mark.long if page.name == "environment.md" else pytest.mark.slow


@pytest.mark.parametrize("page", [pytest.param(page.name, marks=cost(page)) for page in sorted(TUTORIALS.glob("*.md"))])
def test_a_tutorial_leads_to_a_release(page, tmp_path):
    steps = blocks(page)
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if step.language == "sh":
            run(step.text, following.text if following and following.language == "text" else "", tmp_path)
        elif step.language == "yaml":
            update_yaml(tmp_path / step.file, YAML(typ="safe").load(step.text))
        elif step.language != "text":
            (tmp_path / step.file).write_text(step.text, encoding="utf-8")
    assert len(list(tmp_path.glob("*/out/releases/*"))) == 1


def test_output_that_was_not_printed_is_noticed():
    printed = "fail   reward-audit\n    stall: It earns 12.5 to 3. Seed 0."
    shown = "fail reward-audit\n  stall: It earns 7 to 1.25. …\npass reward-audit\n  cycle: …"
    assert missing_lines(shown, printed) == ["pass reward-audit", "  cycle: …"]
