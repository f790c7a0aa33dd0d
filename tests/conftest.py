import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the other libraries load onnxruntime without it
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Tests call probes directly, so they need the setting that the pipeline gives every stage."""
    from envassay.sim.torch_settings import isolated_torch

    with isolated_torch():
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of outside test data; docs/architecture.md says how to rebuild it."""
    folder = os.environ.get("ENVASSAY_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ENVASSAY_TEST_DATA does not name a folder of outside test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that `make` fills once for all of pytest's workers. Copy it before changing it."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    root = Path(os.environ.get("ENVASSAY_TEST_FIXTURES", root))  # CI's two runs of pytest share one

    def get(name, make):
        folder = root / "shared" / name
        done = root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.parent.mkdir(exist_ok=True)
                make(folder)
                done.touch()
        return folder

    return get


@pytest.fixture(scope="session")
def example(shared):
    """By name, an example with its scripted episodes recorded."""
    from tests.faults.harness import working_project

    return lambda name: shared(name, lambda folder: working_project(folder, example=name))


@pytest.fixture(scope="session")
def base(example):
    return example("pick")


@pytest.fixture
def edited(example, tmp_path):
    """A copy of an example with request keys set and Python source beside it as mine.py."""
    from tests.faults.harness import Case, plant

    def edit(request, source="", name="pick"):
        folder = plant(
            Case("edited", request=request), example(name), tmp_path / f"copy{len(list(tmp_path.iterdir()))}"
        )
        (folder / "mine.py").write_text(f"import torch\n{textwrap.dedent(source)}")
        return folder

    return edit


@pytest.fixture
def advanced(edited):
    """The records of an edited example after a gate's stages, and that gate's result."""
    from envassay.gates.gate_set import judge_all
    from envassay.pipeline import graph
    from envassay.pipeline.project import open_project
    from envassay.pipeline.runner import InProcess, Runner
    from tests.faults.harness import STAGES_OF

    def advance(gate, request, name="pick", also=()):
        opened = open_project(edited(request, name=name))
        Runner(opened, InProcess()).advance([graph.BY_NAME[stage] for stage in (*STAGES_OF[gate], *also)])
        return opened, next(result for result in judge_all(opened.ledger, "run") if result.id == gate)

    return advance


@pytest.fixture
def project(base, tmp_path):
    from tests.faults.harness import Case, plant

    return plant(Case("a copy"), base, tmp_path / "project")


@pytest.fixture(scope="session")
def blueprint(base):
    from envassay.manifests.inputs.design import Scene
    from envassay.pipeline import graph
    from envassay.pipeline.project import open_project
    from envassay.pipeline.runner import Runner
    from envassay.tasks.blueprint import Blueprint

    opened = open_project(base)
    Runner(opened, None).advance(graph.CHECK)
    return Blueprint(opened.store, opened.ledger.require(Scene), "mujoco", 0.97)


@pytest.fixture(scope="session")
def envassay():
    """Runs the command as a user would, and checks its exit code."""

    def run(*arguments, expect=0, cwd=None, **environment):
        command = [sys.executable, "-m", "envassay", *map(str, arguments)]
        clean = {name: value for name, value in os.environ.items() if name != "ENVASSAY_TRACEBACK"}
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=clean | environment)
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        done.json = json.loads(done.stdout) if "--json" in arguments else None
        return done

    return run


def copy_of(project, target):
    return shutil.copytree(project, target, ignore=shutil.ignore_patterns("wandb", "prefect"))


@pytest.fixture(scope="session")
def key(shared):
    from envassay.manifests.signing.signers import generate_key

    return shared("keys", lambda folder: (folder.mkdir(), generate_key(folder / "reviewer"))) / "reviewer"


@pytest.fixture(scope="session")
def waiting(shared, base, key, envassay):
    """One real run through Prefect, skrl and W&B that awaits review, and what it printed."""
    from envassay.manifests.signing.signers import load_key, public_line
    from tests.faults.harness import Case, plant
    from tests.support.short_project import SHORT

    name = "<script>alert(1)</script> | *pick* [a](http://example.com)"
    rewards = {
        "success": {"term": "success", "weight": 10},
        "lift": {"term": "my_terms:rise", "weight": 5, "unit": "m"},
    }

    def run(folder):
        plant(Case("short", request=SHORT | {"name": name, "rewards": rewards}), base, folder)
        (folder / "allowed_signers").write_text(f"reviewer@example.com {public_line(load_key(key))}\n")
        (folder / "printed.json").write_text(envassay("run", folder, "--json", expect=3).stdout)

    folder = shared("waiting", run)
    return folder, json.loads((folder / "printed.json").read_text())


@pytest.fixture
def ran(waiting, tmp_path):
    return copy_of(waiting[0], tmp_path / "moved")


@pytest.fixture(scope="session")
def released(shared, waiting, key, envassay):
    def approve(folder):
        assert envassay("approve", copy_of(waiting[0], folder), "--key", key, "--json").json["status"] == "released"

    (release,) = (shared("released", approve) / "out/releases").iterdir()
    return release


@pytest.fixture
def after_release(released, tmp_path):
    return copy_of(released.parents[2], tmp_path / "released")


@pytest.fixture
def browser():
    from tests.support.browser import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def blocked(shared, base, envassay):
    """A project whose reward pays for stalling, and what its `check` printed."""
    from tests.faults.harness import Case, plant
    from tests.faults.reward_faults import SUCCESS, term

    def check(folder):
        plant(Case("stall", request={"rewards": SUCCESS | {"<b>high</b>": term("height", 1)}}), base, folder)
        (folder / "printed.json").write_text(envassay("check", folder, "--json", expect=1).stdout)

    folder = shared("blocked", check)
    return folder, json.loads((folder / "printed.json").read_text())
