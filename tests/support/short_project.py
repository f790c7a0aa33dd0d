"""The pick example with its training cut short, and the means to interrupt it, for tests of how projects are run."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from envassay.commands.run import run
from envassay.commands.status import collect_stored
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.evidence.release import PendingReview
from envassay.manifests.signing.decisions import PENDING
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import Executor, InProcess

MARK = "ENVASSAY_TEST_MARK"
SHORT = {
    "runtime.backends": ["mujoco"],
    "runtime.seeds": [0, 1],
    "runtime.worlds": 16,
    "training": {"steps": 512},
    "evaluation": {"episodes_per_variant": 1},
    "thresholds": {"min_success_iqm": 0, "min_seeds": 2, "max_violation_rate": 1},
}


def short_project(folder: Path) -> Path:
    create_example(folder, "pick")
    update_yaml(folder / "request.yaml", SHORT)
    return folder


def evidence_digests(folder: Path) -> dict[str, str]:
    """Of every record that awaits review."""
    return PendingReview.model_validate_json((folder / "out" / PENDING).read_bytes()).records


def forget(folder: Path, *stages: str) -> list[str]:
    """Removes these stages' stored results, or without names every stage's. Returns their labels."""
    runner = collect_stored(open_project(folder))
    labels = [label for label in runner.runs if not stages or {label, label.partition(":")[0]} & set(stages)]
    for label in labels:
        (folder / "out/store/stages" / runner.prepared[label].key).unlink()
    return labels


def started_with(mark: str) -> list[psutil.Process]:
    """The living processes that inherited this value of MARK, wherever their parents went."""
    found = psutil.process_iter(["environ", "status"])
    return [p for p in found if (p.info["environ"] or {}).get(MARK) == mark and p.info["status"] != "zombie"]


def orphans(mark: str, seconds: float = 60) -> list[str]:
    deadline = time.monotonic() + seconds
    while (left := started_with(mark)) and time.monotonic() < deadline:
        time.sleep(0.2)
    return [" ".join(process.cmdline()) for process in left]


def start(*arguments: object, mark: str, **options: Any) -> subprocess.Popen[str]:
    """The command in a process group of its own, as a shell would start it."""
    command = [sys.executable, "-m", "envassay", *map(str, arguments)]
    environment = os.environ | {MARK: mark}
    environment.pop("ENVASSAY_TRACEBACK", None)
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job hands down ignoring it
    return subprocess.Popen(command, env=environment, text=True, process_group=0, preexec_fn=heed_ctrl_c, **options)


def run_in_process(folder: Path, rerun: Collection[str] = (), executor: Executor | None = None) -> Outcome:
    """`run` without a server."""
    return run(open_project(folder), rerun, lambda _, body: body(executor or InProcess()))
