"""The audit as a user meets it: the command, its bad inputs, the bridge and the rules of its verdicts."""

import io
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from typer.testing import CliRunner

from envassay.cli.main import app
from envassay.commands.audit import audit_status, judge_audit, run_audit
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.simulation import Unearned
from envassay.manifests.evidence.survey import Audit, AuditEvidence, AuditRequest
from envassay.manifests.evidence.verdicts import Remark
from envassay.subjects.external.bridge import wire
from envassay.subjects.external.bridge.spaces import Channels, action_map, each_array

PLANTED = Path(__file__).parent / "external" / "planted.py"
QUICK = ("--resets", 64, "--steps", 100)
BROKEN = """
from planted import Reach

class Unsteppable(Reach):
    def step(self, action):
        raise RuntimeError("no motor")

class OldGym(Reach):
    def step(self, action):
        return super().step(action)[:4]

class Markup(Reach):
    def _observe(self):
        return {"<script>": super()._observe(), "<b>dead": 0.5}

def wrong_size(observation):
    return [0, 0, 0]
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(BROKEN)
    (tmp_path / "planted.py").write_text(PLANTED.read_text())
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.long
def test_cartpole_has_no_finding_and_is_incomplete(envassay, tmp_path):
    result = envassay("audit", "CartPole-v1", *QUICK, "--json", "--out", tmp_path).json
    gates = {gate["id"]: gate for gate in result["gates"]}
    assert (result["status"], result["release"]) == ("incomplete", None)
    assert not any(gate["findings"] for gate in gates.values())
    assert [id for id in gates if gates[id]["verdict"] == "pass"] == ["episode-integrity", "observations", "sim-health"]
    assert "--objective" in gates["reward-audit"]["reason"]
    assert "does not use MuJoCo" in gates["reset-feasibility"]["reason"]
    assert Audit.model_validate_json((tmp_path / "audit.json").read_bytes()).format_version == 1
    assert "Incomplete" in Path(result["report"]).read_text(encoding="utf-8")


def test_strict_refuses_an_incomplete_audit(tmp_path):
    arguments = ("audit", f"{PLANTED}:Reach", *QUICK, "--strict", "--out", tmp_path)
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == 1
    assert "Status: incomplete" in done.stdout and "Not checked in runtime-binding" in done.stdout


def test_names_from_the_environment_stay_text(mine):
    done = run_audit(AuditRequest(target="mine:Markup", resets=64, steps=100), mine / "out")
    page = done.report.read_text(encoding="utf-8")
    assert done.audit.status == "blocked"
    assert "&lt;b&gt;dead" in page and "<script>" not in page and "<b>" not in page


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"target": "NoSuch-v0"}, "cannot be built"),
        ({"target": "mine:nothing"}, "nothing named"),
        ({"target": "builtins:dict"}, "no environment"),
        ({"target": "mine:Unsteppable"}, "cannot be stepped: it raised RuntimeError: no motor"),
        ({"target": "mine:OldGym"}, "as in Gymnasium"),
        ({"target": "mine:Reach", "policy": "weights.pt"}, "module:callable"),
        ({"target": "mine:Reach", "policy": "mine:wrong_size"}, "fits the action space"),
        ({"target": "mine:Reach", "success_key": "won"}, "they hold is_success"),
    ],
)
def test_bad_input_is_an_error_and_leaves_no_report(mine, request_, words):
    (mine / "report.html").write_text("of an earlier audit")
    with pytest.raises(InputError, match=words):
        run_audit(AuditRequest(resets=64, steps=100, **request_), mine)
    assert not (mine / "report.html").exists()


def test_an_interpreter_that_cannot_serve_is_an_error(tmp_path):
    bare = tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o700)
    for python, words in ((tmp_path / "absent", "cannot be run"), (bare, "No module named 'numpy'")):
        with pytest.raises(InputError, match=words):
            run_audit(AuditRequest(target="CartPole-v1"), tmp_path, str(python))


def test_the_bridge_imports_only_numpy():
    probe = "import sys; before = set(sys.modules); import bridge.serve; print(*(set(sys.modules) - before))"
    folder = Path(wire.__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, env=os.environ | {"PYTHONPATH": str(folder)}
    )
    packages = {name.split(".")[0] for name in done.stdout.decode().split() if not name.startswith("_")}
    assert packages - set(sys.stdlib_module_names) - {"cython_runtime"} == {"bridge", "numpy"}


def test_the_wire_carries_numbers_and_refuses_objects():
    wire.send(stream := io.BytesIO(), {"seed": None, "values": np.array([[1.5, math.nan]], np.float32)})
    message = wire.receive(io.BytesIO(stream.getvalue()))
    np.testing.assert_array_equal(message["values"], np.array([[1.5, math.nan]], np.float32), strict=True)
    with pytest.raises(EOFError):
        wire.receive(io.BytesIO(stream.getvalue()[:-1]))
    header = json.dumps([{}, [["x", "|O", [1]]]]).encode()
    with pytest.raises(ValueError, match="not an array of numbers"):
        wire.receive(io.BytesIO(wire.LENGTH.pack(len(header)) + header + bytes(8)))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(np.float32([-2, 1, 0]), np.float32([4, 3, np.inf])),
        spaces.Discrete(5, start=-1),
        spaces.MultiDiscrete([2, 7]),
        spaces.MultiBinary(3),
        spaces.Dict(move=spaces.Box(-1, 1, (2, 2)), rest=spaces.Tuple([spaces.Discrete(3)])),
    ],
    ids=lambda space: type(space).__name__,
)
def test_any_action_survives_the_unit_range(space):
    space.seed(0)
    mapped = action_map(space)
    for action in (space.sample() for _ in range(20)):
        again = each_array(mapped.decode(mapped.encode(action, 1)), lambda batch: batch[0])
        np.testing.assert_allclose(spaces.flatten(space, again), spaces.flatten(space, action), atol=1e-6)
    assert each_array(mapped.decode(np.zeros((1, mapped.size))), lambda batch: batch[0]) in space


def test_one_changed_pixel_shows():
    image = np.zeros((84, 84, 3), np.uint8)
    channels = Channels(image, None, None)
    before = channels(image, 1)
    image[40, 41, 2] = 1
    assert (channels(image, 1) != before).sum() == 1


def test_what_was_not_measured_never_passes():
    request = AuditRequest(target="any")
    nothing = judge_audit(request, AuditEvidence())
    assert ({result.verdict for result in nothing}, audit_status(nothing)) == ({"not_checked"}, "incomplete")

    def verdict(when_idle, *remarks):
        made = [Remark(gate="success-audit", check=check, kind=kind, text="why") for check, kind in remarks]
        evidence = AuditEvidence(unearned=Unearned(episodes=9, at_reset=0, when_idle=when_idle), remarks=made)
        return next(result.verdict for result in judge_audit(request, evidence) if result.id == "success-audit")

    assert (verdict(0), verdict(1)) == ("pass", "fail")
    assert (verdict(0, ("at-reset", "unmeasured")), verdict(1, ("at-reset", "unmeasured"))) == ("not_checked", "fail")
    assert verdict(1, ("idle", "doubt")) == "inconclusive"
