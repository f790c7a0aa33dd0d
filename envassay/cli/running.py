"""Commands that run stages."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from envassay.cli.junit import with_junit
from envassay.cli.options import (
    Activation,
    AsJson,
    Backends,
    Dask,
    Expect,
    Folder,
    Junit,
    Rerun,
    Server,
    Video,
    backend_names,
)
from envassay.cli.output import finish, print_error, print_outcome
from envassay.cli.parsing import refuse_unused

if TYPE_CHECKING:
    from envassay.pipeline.outcome import Outcome
    from envassay.pipeline.project import Project
    from envassay.pipeline.runner import Executor


def _open(folder: Path, backend: Backends, expect: str | None = None) -> "Project":
    from envassay.pipeline.project import open_project, require_inputs

    project = open_project(folder, backend_names(backend))
    require_inputs(project, expect)
    return project


def check(
    folder: Folder,
    watch: Annotated[bool, Option("--watch", help="Check again whenever a file is saved, until Ctrl-C.")] = False,
    backend: Backends = None,
    rerun: Rerun = None,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Look for faults in the reward, the physics and the resets, without training."""
    from envassay.commands.check import check as check_project
    from envassay.pipeline.side_by_side import SideBySide

    with SideBySide() as executor:
        if watch:
            refuse_unused({"--rerun": rerun, "--junit": junit}, "with --watch")
            _watch(folder, backend, executor, as_json)
        finish(with_junit(junit, lambda: check_project(_open(folder, backend), rerun or (), executor)), as_json)


def _watch(folder: Path, backend: Backends, executor: "Executor", as_json: bool) -> None:
    from envassay.commands.watch import watch

    for result in watch(folder, backend_names(backend), executor):
        if isinstance(result, Exception):
            print_error(str(result), "incomplete", as_json)
        else:
            print_outcome(result, as_json)
        sys.stdout.flush()


def preview(folder: Folder, video: Video = None, backend: Backends = None, as_json: AsJson = False) -> None:
    """Show the behaviour that the reward pays most for, as a planner finds it."""
    from envassay.commands.preview import preview as preview_project

    finish(preview_project(_open(folder, backend), video), as_json)


def run(
    folder: Folder,
    backend: Backends = None,
    rerun: Rerun = None,
    dask: Dask = None,
    server: Server = None,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Check the environment, train and evaluate several seeds, and then wait for a reviewer."""
    from envassay.commands.run import run as run_project
    from envassay.manifests.inputs.flows import TaskRunner
    from envassay.manifests.inputs.reading import validate
    from envassay.pipeline.prefect.cluster import on_cluster
    from envassay.pipeline.prefect.launch import OwnFlow

    def command() -> "Outcome":
        where = validate("the command line", {"dask": dask}, TaskRunner)
        project = _open(folder, backend)
        return run_project(on_cluster(project, dask) if dask else project, rerun or (), OwnFlow(where, server))

    finish(with_junit(junit, command), as_json)


def smoke(folder: Folder, backend: Backends = None, expect: Expect = None, as_json: AsJson = False) -> None:
    """See that the environment runs, with zero actions and then with random ones."""
    from envassay.commands import quick_checks

    finish(quick_checks.smoke(_open(folder, backend, expect)), as_json)


def train(
    folder: Folder, backend: Backends = None, rerun: Rerun = None, expect: Expect = None, as_json: AsJson = False
) -> None:
    """Train one policy for each seed, if `check` passes."""
    from envassay.commands.train import train as train_project

    finish(train_project(_open(folder, backend, expect), False, rerun or ()), as_json)


def evaluate(
    folder: Folder,
    policy: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Evaluate this policy instead: ONNX, safetensors, a checkpoint of skrl, RSL-RL or "
            "Stable-Baselines3, or module:callable in the project.",
        ),
    ] = None,
    activation: Annotated[
        Activation | None, Option(help="The policy's activation function, if its file does not say. By default elu.")
    ] = None,
    normaliser: Annotated[
        Path | None,
        Option(metavar="FILE", help="A Stable-Baselines3 policy's VecNormalize. By default the one beside it."),
    ] = None,
    backend: Backends = None,
    rerun: Rerun = None,
    expect: Expect = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate the policies under conditions that training never drew. It trains first if it has to."""
    from envassay.commands.train import train as train_project

    if policy:
        refuse_unused({"--rerun": rerun}, "with --policy")
    else:
        refuse_unused({"--activation": activation, "--normaliser": normaliser}, "without --policy")
    project = _open(folder, backend, expect)
    if policy:
        from envassay.commands.own_policy import evaluate_policy

        finish(evaluate_policy(project, policy, (activation or Activation.elu).value, normaliser), as_json)
    finish(train_project(project, True, rerun or ()), as_json)


def posterior(
    folder: Folder,
    logs: Annotated[list[Path] | None, Argument(metavar="LOG...", help="Rollouts, as CSV or NPZ.")] = None,
    example: Annotated[Path | None, Option(metavar="FILE", help="Write a simulated log to show the format.")] = None,
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Estimate mass, friction and other parameters from a robot's logs, and suggest ranges to randomise over."""
    from envassay.manifests.errors import InputError

    if bool(logs) == bool(example):
        raise InputError("LOG", None, "give either log files or --example FILE")
    from envassay.commands import posterior as inference
    from envassay.pipeline.outcome import Outcome

    if example:
        inference.write_example(_open(folder, backend), example)
        finish(Outcome(status="passed", gates=[], notes=[f"Wrote {example}, from simulation."]), as_json)
    finish(inference.infer(_open(folder, backend), logs or ()), as_json)


def propose(
    folder: Folder,
    proposer: Annotated[
        str | None, Option(metavar="COMMAND", help="Ask this command for rewards: it reads JSON and writes JSON.")
    ] = None,
    rounds: Annotated[int, Option(min=1, max=100, help="How many rewards to try at most.")] = 3,
    timeout: Annotated[
        float | None, Option(min=0.1, help="Seconds that the proposer may take to answer. By default 120.")
    ] = None,
    backend: Backends = None,
    as_json: AsJson = False,
) -> None:
    """Suggest reward weights that pass `check`, or try the rewards that a program of yours suggests."""
    from envassay.commands import propose as loop
    from envassay.commands.repair import repair
    from envassay.manifests.errors import InputError

    if proposer is None:
        refuse_unused({"--timeout": timeout}, "without --proposer")
        finish(repair(folder, backend_names(backend), rounds), as_json)
    try:
        command = shlex.split(proposer)
    except ValueError as error:
        raise InputError("--proposer", None, str(error)) from None
    if not command:
        raise InputError("--proposer", None, "is empty")
    finish(loop.propose(folder, backend_names(backend), command, rounds, timeout or 120), as_json)
