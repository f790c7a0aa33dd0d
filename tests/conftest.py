import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of outside test data; docs/architecture.md says how to rebuild it."""
    folder = os.environ.get("ENVASSAY_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ENVASSAY_TEST_DATA does not name a folder of outside test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """The example with its scripted episodes recorded. Copy it before changing it."""
    from benchmarks.faults.harness import working_project

    return working_project(tmp_path_factory.mktemp("base") / "project")


@pytest.fixture
def project(base, tmp_path):
    from benchmarks.faults.harness import Case, plant

    return plant(Case("a copy"), base, tmp_path / "project")


@pytest.fixture(scope="session")
def blueprint(base):
    from envassay.manifests.design import Scene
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
