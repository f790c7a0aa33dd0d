"""The command that probes an environment which envassay did not build."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from envassay.cli.options import AsJson, ObjectiveTerm, PassMark, Video, keywords_of, objective_of
from envassay.cli.output import BLOCKED, finish, printable

if TYPE_CHECKING:
    from envassay.manifests.evidence.verdicts import GateResult

NO_VIDEO = "No video was written. It needs a MuJoCo model, and an exploit or a --policy to show."


def audit(
    target: Annotated[
        str,
        Argument(help="A Gymnasium id, module:factory, file.py:factory, mjlab:TASK, isaaclab:TASK or envpool:TASK."),
    ],
    python: Annotated[str | None, Option(metavar="EXE", help="The interpreter that has the environment.")] = None,
    policy: Annotated[
        str | None,
        Option(
            metavar="POLICY",
            help="A policy that does the task: MODULE:CALLABLE, or its file. Without one, a planner tries the task.",
        ),
    ] = None,
    objective: ObjectiveTerm = None,
    pass_mark: PassMark = None,
    declare: Annotated[
        Path | None, Option(metavar="FILE", help="A YAML file of thresholds, ranges and intended findings.")
    ] = None,
    kwargs: Annotated[str, Option(metavar="JSON", help="Keyword arguments for building the environment.")] = "{}",
    worlds: Annotated[
        int | None, Option(min=2, max=4096, help="Build a Gymnasium id as a vector of this many environments.")
    ] = None,
    success: Annotated[str | None, Option(metavar="KEY", help="The key in `info` that reports success.")] = None,
    gamma: Annotated[float, Option(min=0.5, max=0.9999, help="The discount factor that you train with.")] = 0.99,
    resets: Annotated[int, Option(min=64, max=100_000, help="How many resets to sample.")] = 256,
    steps: Annotated[
        int,
        Option(
            min=100,
            max=1_000_000,
            help="How many steps to play at least. The search grows with it.",
        ),
    ] = 4000,
    seed: Annotated[int, Option(min=0, max=2**19, help="The first seed.")] = 0,
    timeout: Annotated[float, Option(min=0.5, help="Seconds after which a reset or a step counts as hung.")] = 60,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write the report. By default under envassay-audit/.")
    ] = None,
    video: Video = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 unless every gate was measured and passes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Look for faults in an environment that you already have, and write a report."""
    from envassay.commands.audit import default_folder, run_audit
    from envassay.gates.reward_notes import audit_notes
    from envassay.manifests.errors import InputError
    from envassay.manifests.evidence.survey import AuditRequest
    from envassay.manifests.inputs.declarations import Declarations
    from envassay.manifests.inputs.reading import read_yaml
    from envassay.pipeline.outcome import Outcome
    from envassay.pipeline.progress import Progress
    from envassay.pipeline.runner import StageRun
    from envassay.release.caveats import intended_notes, loosened_notes

    for name, value in (("--gamma", gamma), ("--timeout", timeout)):
        if not value < float("inf"):
            raise InputError(name, None, "should be a finite number")
    request = AuditRequest(
        target=target,
        kwargs=keywords_of(kwargs),
        worlds=worlds,
        policy=policy,
        success_key=success,
        gamma=gamma,
        resets=resets,
        steps=steps,
        seed=seed,
        timeout=timeout,
        objective=objective_of(objective, pass_mark),
        declared=read_yaml(declare, Declarations) if declare else Declarations(),
    )
    progress = Progress("audit")
    progress.say(f"building {printable(target)}")
    done = run_audit(request, out or default_folder(request), python, progress.update, declare, video)
    about = done.audit.evidence.description
    gates = done.audit.gates
    outcome = Outcome(
        status=done.audit.status,
        gates=gates,
        stages=[StageRun(name=name, reused=False, seconds=s) for name, s in done.seconds.items()] if as_json else [],
        report=str(done.report.absolute()),
        notes=[
            *_unchecked(gates),
            *audit_notes(done.audit.evidence),
            *intended_notes(gates),
            *loosened_notes(request.declared.thresholds),
            *(about.notes if about else ()),
            *([f"Video: {video}" if done.has_video else NO_VIDEO] if video else []),
        ],
    )
    finish(outcome, as_json, BLOCKED if strict and outcome.status != "passed" else None)


def _unchecked(gates: tuple["GateResult", ...]) -> list[str]:
    """Give each reason once, after the gates that it holds for."""
    reasons: dict[str, list[str]] = {}
    for result in (result for result in gates if result.reason):
        reasons.setdefault(result.reason, []).append(result.id)
    return [f"Not checked in {', '.join(ids)}: {reason}" for reason, ids in reasons.items()]
