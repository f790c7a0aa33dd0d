"""A run leaves no server or worker behind, however it ends."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds child processes through /proc")


def children(pid):
    return [child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_killed_run_takes_its_server_and_workers_along(project):
    command = [sys.executable, "-m", "envassay", "run", project]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert any("reward-scores:mujoco] started" in line for line in run.stderr)
        started = children(run.pid)
        assert any("server_process" in Path(f"/proc/{pid}/cmdline").read_text() for pid in started)
        run.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any(map(alive, started)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(started) >= 2 and not any(map(alive, started))
