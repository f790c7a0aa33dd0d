"""However a run ends, it leaves no process, no wrong result and no partial release, and the next one resumes."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE
from uuid import uuid4

import pytest

from envassay.commands.status import collect_stored
from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import RefusedError
from envassay.manifests.signing.signers import load_key
from envassay.pipeline.locks import exclusive
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess
from envassay.release.review import decide
from envassay.release.verification import verify
from tests import dying_worker
from tests.support.short_project import evidence_digests, forget, orphans, run_in_process, start, started_with


@pytest.mark.parametrize(
    "ending", ["kill", *(pytest.param(each, marks=pytest.mark.slow) for each in ("ctrl-c", "worker"))]
)
@pytest.mark.long
def test_an_interrupted_run_leaves_nothing_behind_and_resumes(ran, ending):
    wanted = evidence_digests(ran)
    mark = uuid4().hex
    forget(ran, "context-prior", "resets")
    with start("run", ran, "--json", mark=mark, stdout=PIPE, stderr=PIPE) as run:
        assert any("[resets:mujoco] started" in line for line in run.stderr)
        family = {process: " ".join(process.cmdline()) for process in started_with(mark)}
        assert any("server_process" in command for command in family.values())
        if ending == "ctrl-c":
            os.killpg(run.pid, signal.SIGINT)
        for victim in {"kill": [run], "worker": [p for p in family if "spawn_main" in family[p]]}.get(ending, ()):
            victim.kill()
        printed = run.stdout.read()
        errors = run.stderr.read()
    assert run.returncode == {"kill": -9, "ctrl-c": 130, "worker": 4}[ending] and orphans(mark) == []
    if ending != "kill":
        assert json.loads(printed)["status"] == "incomplete" and "Traceback" not in errors
    assert not (ran / "out/review/pending.json").exists()
    assert [stage.name for stage in run_in_process(ran).stages if not stage.reused] == ["resets:mujoco"]
    assert evidence_digests(ran) == wanted


@pytest.mark.long
def test_two_runs_at_once_take_turns(ran):
    wanted = evidence_digests(ran)
    with exclusive(ran / "out"):
        other = start("run", ran, mark="", stdout=PIPE, stderr=PIPE)
        assert "waiting for another command" in other.stderr.readline()
        assert evidence_digests(ran) == wanted
    other.communicate()
    assert other.returncode == 3 and evidence_digests(ran) == wanted


def test_an_edit_during_a_run_reaches_no_stage_and_voids_the_review(ran, key):
    class Editing(InProcess):
        def next_finished(self):
            (ran / "asset/assets/block/block.usda").write_text("not USD")
            update_yaml(ran / "request.yaml", {"success.lift": 0.01})
            return super().next_finished()

    wanted = evidence_digests(ran)
    forget(ran, "intake", "scene")
    assert run_in_process(ran, executor=Editing()).status == "review_required" and evidence_digests(ran) == wanted
    with pytest.raises(RefusedError, match="evidence changed"):
        decide(ran, load_key(key), "approve", "")


@pytest.mark.parametrize("damage", ["truncated", "another stage's"])
def test_a_damaged_entry_is_run_again(ran, damage):
    works = collect_stored(open_project(ran)).prepared
    own, other = (ran / "out/store/stages" / works[f"evaluate:{seed}"].key for seed in (0, 1))
    own.write_bytes(own.read_bytes()[:40] if damage == "truncated" else other.read_bytes())
    assert collect_stored(open_project(ran)).stale == ["evaluate:0"]


@pytest.mark.parametrize("room", [0, 1, 3, 12, 60])
def test_a_full_disk_leaves_no_partial_result(ran, key, monkeypatch, room):
    """`room` is how many files can still be written."""
    wanted = evidence_digests(ran)
    write = Path.write_bytes
    written = []
    forget(ran, "context-prior", "card")

    def filling(path, data):
        written.append(path)
        write(path, data if len(written) <= room else data[: len(data) // 2])
        if len(written) > room:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", filling)
        run_in_process(ran)
        decide(ran, load_key(key), "approve", "")
    assert not [*ran.rglob("rl-environment-manifest*"), *ran.rglob("*.partial"), *ran.glob("out/releases/*")]
    assert run_in_process(ran).status == "review_required" and evidence_digests(ran) == wanted
    assert verify(Path(decide(ran, load_key(key), "approve", "").release), ran / "allowed_signers").status == "passed"


@pytest.mark.long
def test_a_run_ends_though_its_worker_died_holding_a_lock(tmp_path):
    command = [sys.executable, dying_worker.__file__, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1 and "BrokenProcessPool" in done.stderr
