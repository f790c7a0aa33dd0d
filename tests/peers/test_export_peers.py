"""Exported packages in the real frameworks. `make test-peers` builds their environments and runs this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from export_host import STROLL, as_if_released, unreviewed

from envassay.export.checking import QUIET, check_package
from envassay.export.destination import write_package
from envassay.export.package import build_package
from envassay.manifests.signing.signers import generate_key, load_key, public_line
from tests.support.workshop import JOINS, workshop_project

PEERS = Path(os.environ.get("ENVASSAY_PEERS", ".peers")).resolve()
ITERATIONS = 3
SHORT = {
    "mjlab": ["--gpu-ids", "None", "--env.scene.num-envs", "8", "--agent.max-iterations", str(ITERATIONS)],
    "isaaclab": ["--device", "cpu", "--num_envs", "8", "--max_iterations", str(ITERATIONS)],
}
CHECKPOINT = {"mjlab": f"model_{ITERATIONS - 1}.pt", "isaaclab": f"agent_{ITERATIONS * 16}.pt"}

pytestmark = [pytest.mark.peers, pytest.mark.parametrize("target", ["mjlab", "isaaclab"])]


@pytest.fixture
def python(target):
    path = PEERS / target / "bin/python"
    assert path.exists(), f"{path} is missing; run `make test-peers`"
    return str(path)


@pytest.fixture
def release(name, envassay, tmp_path):
    """It takes minutes, so it is kept beside the environments."""
    project = PEERS / "projects" / name
    if not list(project.glob("out/releases/*")):
        if not project.exists():
            envassay("init", project, "--example", name)
        generate_key(tmp_path / "key")
        (project / "allowed_signers").write_text(f"tests@example.com {public_line(load_key(tmp_path / 'key'))}\n")
        envassay("run", project, expect=3)
        envassay("approve", project, "--key", tmp_path / "key")
    return next(project.glob("out/releases/*"))


@pytest.mark.parametrize("name", ["pick", "open", "stack", "walk"])
def test_an_example_passes_the_comparison(name, release, target, python, envassay):
    out = PEERS / "exports" / f"{name}-{target}"  # kept, with the record of its check
    result = envassay("export", release, "--to", target, "--out", out, "--check-with", python, "--json").json
    assert result["status"] == "passed" and [gate["verdict"] for gate in result["gates"]] == ["pass"] * 4
    assert result["runtimes"].get("isaaclab/physx") == ("not_checked" if target == "isaaclab" else None)


@pytest.mark.parametrize("name", ["pick", "open", "walk"])
def test_an_installed_example_trains_by_its_contract(release, target, python, envassay, tmp_path):
    archive = tmp_path / "package.zip"
    site = tmp_path / "site"
    envassay("export", release, "--to", target, "--out", archive)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, archive], check=True)
    shutil.unpack_archive(archive, tmp_path / "source")
    commands = json.loads(next(tmp_path.glob("source/*/export-manifest.json")).read_text())["commands"]

    def run(contract, *arguments):
        program, *words = commands[contract]["argv"]
        command = [Path(python).with_name(program), *words, *arguments]
        environment = os.environ | QUIET | {"PYTHONPATH": str(site)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, input="")
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    run("train-seed-1", *SHORT[target])
    (checkpoint,) = tmp_path.glob(f"logs/**/{CHECKPOINT[target]}")
    if release.name.startswith("pick"):
        assert json.loads(run("smoke", "--worlds", "4"))["episodes_ended"] >= 4
        (outcomes,) = json.loads(run("evaluate", "--policy", checkpoint))["outcomes"]
        assert sum(outcomes.values()) == 128 and outcomes.get("success", 0) < 64


def checked(released, target, python, folder):
    package = build_package(released, target, substeps=1)
    return check_package(released, package, write_package(package, folder / "package"), python, 1, print)


def test_a_walk_on_a_height_field_agrees_through_its_pushes(target, python, tmp_path):
    check = checked(unreviewed(tmp_path / "project", "walk", STROLL), target, python, tmp_path)
    assert [gate.verdict for gate in check.gates] == ["pass"] * 4 and "the pushed base" in check.steps.gaps


def test_a_hand_agrees(target, python, tmp_path):
    released = unreviewed(tmp_path / "project", "spin", {"runtime.episode_seconds": 1})
    model, terms, physics, _ = checked(released, target, python, tmp_path).gates
    assert (model.verdict, physics.verdict) == ("pass", "pass")
    assert [finding.check for finding in terms.findings] == ["successes"]  # its policy only stands still


def test_a_whole_scene_agrees_with_its_own_sensors(target, python, tmp_path):
    joins = JOINS if target == "mjlab" else ""
    project = workshop_project(tmp_path, joins, {"thresholds": {"min_success_iqm": 0}})
    check = checked(as_if_released(project), target, python, tmp_path)
    assert [gate.verdict for gate in check.gates] == ["pass"] * 4
    assert "acceleration" in check.steps.sensor_errors and "the sensor gyro" in check.steps.errors


def test_every_kind_of_term_agrees_and_a_changed_task_does_not(target, python, tmp_path):
    released = unreviewed(tmp_path / "project")
    package = build_package(released, target, substeps=1)
    files = write_package(package, tmp_path / "package")
    reward = {"mjlab": 'cfg.rewards["near_by"]', "isaaclab": "cfg.rewards.near_by"}[target]
    files[f"{package.task.package}/custom.py"] += f"\ndef customise_env(cfg):\n    {reward}.weight = 2.1\n".encode()
    check = check_package(released, package, files, python, 1, print)
    assert [finding.check for gate in check.gates for finding in gate.findings] == ["reward"]
    assert [gate.verdict for gate in check.gates] == ["pass", "fail", "pass", "pass"]
