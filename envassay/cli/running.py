"""Commands that run stages."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from envassay.cli.options import AsJson, Backends, Expect, Folder, Rerun, backend_names
from envassay.cli.output import finish

if TYPE_CHECKING:
    from envassay.pipeline.project import Project


def _open(folder: Path, backend: Backends, expect: str | None = None) -> "Project":
    from envassay.pipeline.commands import require_inputs
    from envassay.pipeline.project import open_project

    project = open_project(folder, backend_names(backend))
    require_inputs(project, expect)
    return project


def check(folder: Folder, backend: Backends = None, rerun: Rerun = None, as_json: AsJson = False) -> None:
    """Run every gate that needs no training."""
    from envassay.pipeline import commands

    finish(commands.check(_open(folder, backend), rerun or ()), as_json)


def run(folder: Folder, backend: Backends = None, rerun: Rerun = None, as_json: AsJson = False) -> None:
    """Check, train and evaluate as a Prefect flow, up to review."""
    from envassay.pipeline import commands

    finish(commands.run(_open(folder, backend), rerun or ()), as_json)


def smoke(folder: Folder, backend: Backends = None, expect: Expect = None, as_json: AsJson = False) -> None:
    """Step the environment with zero actions and then with random ones."""
    from envassay.pipeline import quick_checks

    finish(quick_checks.smoke(_open(folder, backend, expect)), as_json)


def train(
    folder: Folder, backend: Backends = None, rerun: Rerun = None, expect: Expect = None, as_json: AsJson = False
) -> None:
    """Train every seed, once the gates of `check` pass."""
    from envassay.pipeline import commands

    finish(commands.train(_open(folder, backend, expect), False, rerun or ()), as_json)


def evaluate(
    folder: Folder, backend: Backends = None, rerun: Rerun = None, expect: Expect = None, as_json: AsJson = False
) -> None:
    """Evaluate the trained policies on held-out variants, training first if needed."""
    from envassay.pipeline import commands

    finish(commands.train(_open(folder, backend, expect), True, rerun or ()), as_json)


def propose(
    folder: Folder,
    proposer: Annotated[str, Option(metavar="COMMAND", help="Reads a JSON request and writes a JSON reply.")],
    rounds: Annotated[int, Option(min=1, max=100, help="The most proposals to ask for.")] = 3,
    timeout: Annotated[float, Option(min=0.1, help="Seconds that the proposer may take for one.")] = 120,
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Ask a command of yours for rewards, and probe each until one passes."""
    from envassay.manifests.errors import InputError
    from envassay.pipeline import propose as loop

    try:
        command = shlex.split(proposer)
    except ValueError as error:
        raise InputError("--proposer", None, str(error)) from None
    if not command:
        raise InputError("--proposer", None, "is empty")
    finish(loop.propose(folder, backend_names(backend), command, rounds, timeout), as_json)
