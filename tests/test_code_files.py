"""What a project's own code opens and imports is keyed and shipped, or refused. Nothing else of the project is."""

import json
import os
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib import invalidate_caches

import pytest

from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.inputs.design import InputDigest, RewardDesign
from envassay.manifests.inputs.terms import Term
from envassay.manifests.record import canonical_json, file_sha256, sha256
from envassay.manifests.signing.signers import load_key
from envassay.manifests.store.catalogue import cited_files
from envassay.mdp.user_code import UserCode
from envassay.pipeline import graph
from envassay.pipeline.project import open_project, require_inputs
from envassay.pipeline.runner import InProcess, Runner
from envassay.pipeline.user_code import libraries
from envassay.pipeline.user_code.code_files import find_code
from envassay.pipeline.user_code.watched_code import watched_code
from envassay.release.review import decide
from tests.support.short_project import run_in_process

REWARDS = {"rewards": {"success": {"term": "success", "weight": 10}, "mine": {"term": "mine:pay", "weight": 1}}}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def call(folder, **params):
    """Run `mine:value` as a stage would."""
    code = find_code(folder, [Term(term="mine:value", params=params)])
    with watched_code("test"):
        loaded = UserCode(code.files)
        return loaded.guard(lambda: loaded.load("mine:value", "term")(**params), "term")()


def score(folder):
    project = open_project(folder)
    runner = Runner(project, InProcess())
    runner.advance([*graph.BUILD, graph.BY_NAME["scripted"], graph.BY_NAME["reward-scores"]])
    return project, runner.runs["reward-scores:mujoco"].reused


def test_a_data_file_is_keyed_and_shipped(edited):
    source = """
        import json
        from pathlib import Path
        SCALE = json.loads((Path(__file__).parent / "config" / "pay.json").read_text())["height"]
        def pay(state):
            return SCALE * state.object_lift
    """
    folder = edited(REWARDS, source)
    write(folder, {"config/pay.json": '{"height": 0.01}', "config/token.json": "secret"})
    before, _ = score(folder)
    assert score(folder)[1]
    write(folder, {"config/pay.json": '{"height": 100}'})
    after, reused = score(folder)
    assert not reused
    most = [project.ledger.require(RewardScores, "mujoco").terms[1].high for project in (before, after)]
    assert most[1] == pytest.approx(most[0] * 10_000, rel=1e-3)
    shipped = [path for path in cited_files(after.ledger) if path.startswith("project/config/")]
    assert shipped == ["project/config/pay.json"]


@pytest.mark.long
def test_check_refuses_a_helper_from_outside_the_project(edited, envassay, tmp_path):
    write(tmp_path / "lab", {"lab_rewards.py": "SCALE = 0.01"})
    folder = edited(REWARDS, "import lab_rewards\ndef pay(state): return lab_rewards.SCALE * state.object_lift")
    path = os.pathsep.join([str(tmp_path / "lab"), os.environ.get("PYTHONPATH", "")])
    refused = envassay("check", folder, expect=2, PYTHONPATH=path)
    assert "mine.py: line 2: imports lab_rewards" in refused.stderr and "Copy it into the project" in refused.stderr


OUTSIDE = {
    "an absolute path": ("def value(): return open('{outside}/x.json').read()", "reads .*x.json"),
    "the working folder": ("def value(): return open('x.json').read()", "reads .*x.json"),
    "numpy": ("import numpy\ndef value(): return numpy.loadtxt('{outside}/x.json')", "reads .*x.json"),
    "a swallowed error": (
        "def value():\n try: return open('{outside}/x.json').read()\n except OSError: return 0",
        "line 2: reads",
    ),
    "a thread": (
        "import threading\nfrom contextlib import suppress\n"
        "def read():\n with suppress(OSError): open('{outside}/x.json')\n"
        "def value(): t = threading.Thread(target=read); t.start(); t.join()",
        "reads .*x.json",
    ),
    "a computed name": (
        "from pathlib import Path\ndef value(): return (Path(__file__).parent / f'{{chr(120)}}.json').read_text()",
        "reads x.json, which is not in the project or not named",
    ),
    "a hidden file": (
        "from pathlib import Path\ndef value(): return (Path(__file__).parent / '.env').read_text()",
        "reads .env",
    ),
    "sys.path": ("import sys\nsys.path.append('{outside}')\nimport far\ndef value(): pass", "imports far"),
    "import_module": (
        "import sys, importlib\nsys.path.append('{outside}')\ndef value(): importlib.import_module('far')",
        "imports .*far.py",
    ),
    "runpy": ("import runpy\ndef value(): runpy.run_path('{outside}/far.py')", "imports .*far.py"),
    "compiled code": ("def value(): return '{outside}/w.safetensors'", "names .*w.safetensors"),
    "another program": ("import subprocess\ndef value(): subprocess.run(['true'])", "starts another program"),
    "writing to itself": ("def value(): open(__file__, 'a')", "writes to mine.py"),
}


@pytest.mark.parametrize(("source", "message"), OUTSIDE.values(), ids=OUTSIDE)
def test_what_no_release_would_hold_is_refused(tmp_path, monkeypatch, source, message):
    project = tmp_path / "project"
    outside = tmp_path / "outside"
    write(outside, {"x.json": "1", "far.py": "", "w.safetensors": ""})
    write(project, {"mine.py": source.format(outside=outside), "x.json": "1", ".env": "secret"})
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(InputError, match=message) as refusal:
        call(project)
    assert refusal.value.file == "mine.py"


def test_sound_code_may_import_libraries_warn_and_write_a_log(tmp_path, monkeypatch):
    source = """
        import tempfile, warnings
        from pathlib import Path
        def value(table):
            import networkx, pint, scipy.interpolate
            from safetensors.numpy import load_file
            pint.UnitRegistry()
            warnings.showwarning("careful", UserWarning, "mine.py", 2)
            warnings.formatwarning("careful", UserWarning, "mine.py", 2)
            with open("log.txt", "a") as log, tempfile.TemporaryFile():
                log.write("called")
            return load_file(Path(__file__).parent / table)["w"].tolist()
    """
    import numpy
    from safetensors.numpy import save_file

    write(tmp_path, {"mine.py": source})
    save_file({"w": numpy.ones(2)}, tmp_path / "w.safetensors")
    monkeypatch.chdir(tmp_path)
    assert call(tmp_path, table="w.safetensors") == [1, 1]
    assert (tmp_path / "log.txt").read_text() == "called"


def test_only_the_modules_that_are_imported_count(tmp_path):
    main = """
        from typing import TYPE_CHECKING
        from lab import gains
        import bare.deep as deep
        if TYPE_CHECKING:
            import typed
        def value():
            from late import LATE
            return gains.GAIN + deep.DEEP + LATE
        if __name__ == "__main__":
            import upload
    """
    used = {
        "mine.py": main,
        "lab/__init__.py": "",
        "lab/gains.py": "from .base import BASE\nfrom . import more\nGAIN = BASE + more.MORE",
        "lab/base.py": "BASE = 1",
        "lab/more.py": "MORE = 2",
        "bare/deep.py": "DEEP = 4",
        "late.py": "LATE = 8",
    }
    write(tmp_path, used | dict.fromkeys(("typed.py", "upload.py", "lab/unused.py", "notes.py"), "TOKEN = 1"))
    assert set(find_code(tmp_path, [Term(term="mine:value")]).files) == set(used)
    assert call(tmp_path) == 15


def test_a_module_that_is_imported_by_a_string_counts(tmp_path):
    files = {
        "mine.py": "from lab import *\nimport lab\ndef value(): return listed.A + lab.pick('picked').B",
        "lab/__init__.py": "from importlib import import_module\n__all__ = ['listed']\n"
        "def pick(name): return import_module('.' + name, __name__)",
        "lab/listed.py": "A = 1",
        "lab/picked.py": "B = 2",
    }
    write(tmp_path, files)
    assert call(tmp_path) == 3


def test_the_modules_of_a_behaviours_own_terms_count(tmp_path):
    task = "REWARDS = {'near': 'terms/reach.py:near'}\nSEEN = [f'senses:{name}' for name in ('a', 'b')]"
    write(tmp_path, {"task.py": task, "terms/reach.py": "", "senses.py": "", "unused.py": ""})
    assert set(find_code(tmp_path, [Term(term="task:REACH")]).files) == {"task.py", "terms/reach.py", "senses.py"}


def test_an_installed_library_and_a_variable_are_keyed(tmp_path, monkeypatch):
    def identities(record_hash):
        site = tmp_path / "site"
        metadata = "Metadata-Version: 2.1\nName: lab-gains\nVersion: 1.0\n"
        record = f"lab_gains.py,sha256={record_hash},8\n"
        info = "lab_gains-1.0.dist-info"
        write(site, {"lab_gains.py": "GAIN = 1", f"{info}/METADATA": metadata, f"{info}/RECORD": record})
        monkeypatch.syspath_prepend(site)
        invalidate_caches()
        libraries._providers.cache_clear()
        libraries._installed_identity.cache_clear()
        return find_code(tmp_path, [Term(term="mine:value")]).outside

    write(tmp_path, {"mine.py": "import os, lab_gains\ndef value(): return lab_gains.GAIN + int(os.environ['BONUS'])"})
    monkeypatch.setenv("BONUS", "1")
    first = identities("aaaa")
    assert first["lab_gains"].startswith("lab-gains 1.0") and call(tmp_path) == 2
    monkeypatch.setenv("BONUS", "2")
    second = identities("bbbb")
    assert first["lab_gains"] != second["lab_gains"] and first["$BONUS"] != second["$BONUS"]


@pytest.mark.long
def test_an_unimported_file_changes_nothing_and_is_not_released(ran, key, envassay, tmp_path):
    write(ran, {"upload.py": "TOKEN = 'hunter2'", "scripts/plot.py": "def ("})
    release = decide(ran, load_key(key), "approve", "").release
    envassay("export", release, "--to", "mjlab", "--out", tmp_path / "package")
    shipped = [*(ran / "out/releases").rglob("*"), *(tmp_path / "package").rglob("*")]
    assert "my_terms.py" in {path.name for path in shipped}
    assert not [path for path in shipped if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_new_name_trains_nothing_again(ran, key):
    update_yaml(ran / "request.yaml", {"name": "renamed"})
    outcome = run_in_process(ran)
    assert {stage.name for stage in outcome.stages if not stage.reused} == {"wandb-plan", "contracts", "card"}
    assert "renamed-" in decide(ran, load_key(key), "approve", "").release


def test_a_contract_of_gate_set_1_still_admits_its_project(edited):
    """Its digest was over every Python file."""
    folder = edited(REWARDS, "def pay(state): return state.object_lift")
    project = open_project(folder)
    ledger = project.ledger
    python = {name: file_sha256(folder / name) for name in ("mine.py", "my_terms.py")}
    inputs = [ledger.request.stated_digest(), ledger["AssetFiles"].files, ledger["RobotFiles"].files, python, {}, {}]
    recorded = sha256(canonical_json([*inputs, None]))
    assert recorded != ledger.require(InputDigest).value and list(ledger.require(RewardDesign).code) == ["mine.py"]
    require_inputs(project, recorded)
    write(folder, {"mine.py": "def pay(state): return -state.object_lift"})
    with pytest.raises(RefusedError):
        require_inputs(open_project(folder), recorded)


@pytest.mark.long
def test_what_a_term_prints_stays_out_of_the_json(edited, envassay):
    source = """
        import ctypes, os, sys
        print("from the import")
        def pay(state):
            print("from print")
            sys.__stdout__.write("from the stream\\n")
            os.write(1, b"from the descriptor\\n")
            ctypes.CDLL(None).puts(b"from C")
            return state.object_lift
    """
    done = envassay("smoke", edited(REWARDS, source), "--json")
    assert json.loads(done.stdout)["status"] == "passed"
    assert all(f"from {where}" in done.stderr for where in ("the import", "print", "the stream", "the descriptor", "C"))


LOOP = "def value():\n while True:\n  try: sum(range(100))\n  except Exception: pass"


@pytest.mark.long
@pytest.mark.parametrize(
    "source", [LOOP, "import threading\ndef value(): threading.Event().wait()", "while True: pass"], ids=str.__len__
)
def test_a_term_that_never_returns_is_stopped(tmp_path, monkeypatch, source):
    monkeypatch.setenv("ENVASSAY_TERM_SECONDS", "1")
    write(tmp_path, {"mine.py": source})
    with pytest.raises(InputError, match=r"mine.py: line \d: .* has not returned for 1 s"):
        call(tmp_path)


@pytest.mark.long
def test_it_is_stopped_in_a_workers_thread_too(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVASSAY_TERM_SECONDS", "1")
    write(tmp_path, {"mine.py": LOOP})
    with ThreadPoolExecutor(1) as worker, pytest.raises(InputError, match="has not returned"):
        worker.submit(call, tmp_path).result()


@pytest.mark.long
def test_many_short_calls_are_not_one_long_one(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVASSAY_TERM_SECONDS", "1")
    code = UserCode({"mine.py": b"import time\ndef value(): time.sleep(0.01); return 1"})
    with watched_code("test"):
        assert sum(code.load("mine:value", "term")() for _ in range(300)) == 300
