"""`init`, `attest` and `demo` after a kill, and beside one another."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from envassay.commands import demo
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.gates.lineage import lineage
from envassay.manifests.errors import InputError
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

WHILE_DRAFTING = ("open", r"embodiment\.yaml")
WHILE_ATTESTING = ("open", r"attestation\.json")
WHILE_MOVING = ("os.rename", r"/request\.yaml$")
BETWEEN_RENAMES = ("os.rename", r"/new$")


def signalled(name, moment, *arguments, **options):
    command = [sys.executable, Path(__file__).with_name("killed.py"), name, *moment, *arguments]
    return subprocess.Popen(list(map(str, command)), text=True, **options)


def kill(moment, *arguments):
    assert signalled("SIGKILL", moment, *arguments).wait() == -signal.SIGKILL


def is_sound(folder):
    project = open_project(folder)
    Runner(project, InProcess()).advance([graph.BY_NAME["intake"]])
    return lineage.judge(project.ledger, None).verdict == "pass"


def hidden(folder):
    return {path.name for path in folder.glob(".*")} - {".gitignore", ".gitattributes"}


@pytest.fixture
def folder(shared, tmp_path):
    return shutil.copytree(shared("attested", lambda folder: create_example(folder, "pick")), tmp_path / "p")


@pytest.mark.slow
@pytest.mark.parametrize("moment", [WHILE_DRAFTING, WHILE_ATTESTING, WHILE_MOVING], ids=lambda moment: moment[1])
def test_a_killed_init_is_simply_run_again(tmp_path, moment):
    kill(moment, "init", tmp_path / "p", "--example", "pick")
    create_example(tmp_path / "p", "pick")
    assert not hidden(tmp_path / "p")
    assert is_sound(tmp_path / "p")


@pytest.mark.long
@pytest.mark.parametrize("name", ["notes.txt", "measurements.yaml", "robot/notes.txt"])
def test_what_the_user_wrote_after_a_killed_init_stays(shared, tmp_path, name):
    killed = shared("killed-init", lambda folder: kill(WHILE_MOVING, "init", folder, "--example", "pick"))
    folder = shutil.copytree(killed, tmp_path / "p")
    (folder / name).write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        create_example(folder, "pick")
    assert (folder / name).read_text() == "mine"


@pytest.mark.long
def test_a_refused_init_leaves_the_users_empty_folder(tmp_path, envassay):
    (tmp_path / "mine").mkdir()
    (tmp_path / "arm.xml").write_text("<mujoco/>")
    envassay("init", tmp_path / "mine", "--asset", tmp_path / "absent.stl", "--robot", tmp_path / "arm.xml", expect=2)
    assert list((tmp_path / "mine").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("moment", [WHILE_ATTESTING, WHILE_MOVING], ids=lambda moment: moment[1])
def test_a_killed_demo_gets_as_far_as_its_run_the_next_time(tmp_path, monkeypatch, moment):
    class Reached(Exception):
        pass

    def run(*_, **__):
        raise Reached

    kill(moment, "demo", tmp_path / "p")
    monkeypatch.setattr(demo, "run", run)
    with pytest.raises(Reached):
        demo.run_demo(tmp_path / "p", ["mujoco"])
    assert is_sound(tmp_path / "p")


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment", [WHILE_ATTESTING, BETWEEN_RENAMES, ("os.rename", r"safety\.yaml")], ids=lambda moment: moment[1]
)
def test_a_killed_attest_is_simply_run_again(folder, moment):
    (folder / "asset/notes.txt").write_text("mine")
    update_yaml(folder / "measurements.yaml", {"mass.value": 0.1})
    kill(moment, "attest", folder, "--by", "Ada")
    attest_project(folder, "Ada")
    assert (folder / "asset/notes.txt").read_text() == "mine"
    assert not hidden(folder)
    assert is_sound(folder)


@pytest.mark.long
def test_an_asset_set_aside_by_a_kill_is_kept_if_the_user_has_restored_another(folder, tmp_path):
    committed = shutil.copytree(folder / "asset", tmp_path / "committed")
    (folder / "asset/notes.txt").write_text("mine")
    kill(BETWEEN_RENAMES, "attest", folder, "--by", "Ada")
    committed.rename(folder / "asset")
    attest_project(folder, "Ada")
    assert list(folder.glob(".*/old/notes.txt"))


@pytest.mark.slow
def test_a_second_attest_waits_for_the_first(folder):
    first = signalled("SIGSTOP", BETWEEN_RENAMES, "attest", folder, "--by", "Ada")
    try:
        os.waitpid(first.pid, os.WUNTRACED)
        command = [sys.executable, "-m", "envassay", "attest", folder, "--by", "Grace"]
        second = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        said = second.stderr.readline()
    finally:
        first.send_signal(signal.SIGCONT)
    second.communicate()
    assert "waiting for another command" in said
    assert (first.wait(), second.returncode) == (0, 0)
    assert "Grace" in (folder / "asset/evidence/attestation.json").read_text()
    assert is_sound(folder)


@pytest.mark.long
def test_a_project_is_not_opened_in_the_middle_of_an_attest(folder):
    attest = signalled("SIGSTOP", BETWEEN_RENAMES, "attest", folder, "--by", "Ada")
    with ThreadPoolExecutor() as pool:
        try:
            os.waitpid(attest.pid, os.WUNTRACED)
            opened = pool.submit(is_sound, folder)
            wait([opened], timeout=1)  # its chance to stumble on the missing asset
        finally:
            attest.send_signal(signal.SIGCONT)
        assert opened.result()
    assert attest.wait() == 0
