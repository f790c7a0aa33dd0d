"""Runs a package in the framework's own interpreter, and judges what it recorded there."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path

from safetensors import numpy as numpy_files
from safetensors import torch as torch_files

from envassay.export.comparison import compare_models, compare_steps
from envassay.export.package import OWN_REQUIREMENTS, TaskPackage
from envassay.export.released import Released
from envassay.export.runtime.bundle import Bundle, NamedFiles
from envassay.export.runtime.command_line import MODEL, PROGRESS, REFUSAL, RUN, TRACE
from envassay.export.targets import FRAMEWORKS
from envassay.gates.export_agreement import EXPORT_GATES
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.export import ExportCheck, FrameworkRun, ModelComparison, Target
from envassay.manifests.evidence.verdicts import Verdict
from envassay.manifests.inputs.design import Oracle
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.objects import write_atomically

QUIET = {"WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false", "DO_NOT_TRACK": "1", "MUJOCO_GL": "disable"}
LAST_LINES = 12
WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "not_checked", "pass")


class FrameworkError(Exception):
    """The package could not be run in the framework."""


def package_digest(files: Mapping[str, bytes]) -> str:
    return sha256(canonical_json({path: sha256(content) for path, content in files.items()}))


def find_interpreter(given: str, target: Target) -> str:
    python = shutil.which(given)
    if python is None:
        raise InputError(
            "--check-with", None, f"{given} is not a program; give the python of the framework's environment"
        )
    python = os.path.abspath(python)  # noqa: PTH100 (resolving the link would leave the virtual environment)
    modules = [target, "safetensors", "pydantic", "scipy"]
    if target == "isaaclab":
        modules.append("mujoco_usd_converter")
    script = f"import importlib.util as u; print('lacks', *[m for m in {modules} if u.find_spec(m) is None])"
    try:
        answer = subprocess.run([python, "-P", "-c", script], capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
        words = answer.stdout.decode(errors="replace").split()
        lacking = words[words.index("lacks") + 1 :]
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise InputError("--check-with", None, f"{given} does not run as Python 3.11 or later") from None
    if lacking:
        needs = shlex.join((*FRAMEWORKS[target].requires, *OWN_REQUIREMENTS))
        raise InputError("--check-with", None, f"{given} lacks {', '.join(lacking)}; it needs {needs}")
    return python


def check_package(
    released: Released,
    package: TaskPackage,
    files: Mapping[str, bytes],
    python: str,
    episodes: int,
    say: Callable[[str], None],
) -> ExportCheck:
    """Run the package in the framework and judge it. A private copy of `files` runs, so the record is of just those."""
    with tempfile.TemporaryDirectory(prefix="envassay-export-") as name:
        folder = Path(name)
        for path, content in files.items():
            write_atomically(folder / path, content)
        _record(python, package.task.package, episodes, folder, say)
        bundle = Bundle(package.task, NamedFiles(folder / package.task.package / "generated", package.task.files))
        return judge_recording(released, bundle, folder, package_digest(files))


def judge_recording(released: Released, bundle: Bundle, folder: Path, digest: str) -> ExportCheck:
    if (folder / REFUSAL).exists():
        model = ModelComparison(properties=1, differences=[(folder / REFUSAL).read_text(encoding="utf-8")])
    else:
        model = compare_models(released, numpy_files.load_file(folder / MODEL))
    run = None
    steps = None
    if (folder / RUN).exists():
        run = read_json(folder / RUN, FrameworkRun)
        steps = compare_steps(released, bundle, torch_files.load_file(folder / TRACE), run.episodes)
    ledger = Ledger()
    framework = FRAMEWORKS[bundle.task.target]
    for record in (released.request, Oracle(trained=released.trained_oracle), model, steps, run):
        if record is not None:
            ledger.add(record)
    for seed, played in released.played.items():
        ledger.add(played, seed)
    gates = [gate.judge(ledger, None) for gate in EXPORT_GATES]
    verdict = min((result.verdict for result in gates), key=WORST_FIRST.index)
    runtimes = {framework.runtime: verdict} | dict.fromkeys(framework.other_runtimes, "not_checked")
    return ExportCheck(
        release=released.digest, package=digest, runtimes=runtimes, gates=gates, model=model, steps=steps, run=run
    )


def _record(python: str, package: str, episodes: int, folder: Path, say: Callable[[str], None]) -> None:
    # Without this process's PYTHONPATH, which would let the package find an envassay that its users do not have.
    environment = os.environ | QUIET | {"PYTHONPATH": str(folder), "PYTHONIOENCODING": "utf-8"}
    last_lines: deque[str] = deque(maxlen=LAST_LINES)
    with subprocess.Popen(
        [python, "-m", package, "record", str(folder), "--episodes", str(episodes)],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                last_lines.append(line)
                if line.startswith(PROGRESS):
                    say(line.removeprefix(PROGRESS).strip())
        except BaseException:
            process.kill()
            raise
    if process.returncode or not any((folder / name).exists() for name in (MODEL, REFUSAL)):
        output = "".join(last_lines)
        raise FrameworkError(f"the package ended with code {process.returncode} in the framework:\n{output}")
