"""What `check`, `run`, `train` and `evaluate` share: running their stages, and reporting the verdicts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from envassay.gates.causes import by_cause
from envassay.gates.gate import Phase
from envassay.gates.gate_set import judge_all, waiting_gates
from envassay.gates.reward_notes import reward_notes
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.decomposition_request import update_request
from envassay.pipeline.history import record_run
from envassay.pipeline.outcome import Outcome, Status
from envassay.pipeline.prefect.launch import Launch, OwnFlow
from envassay.pipeline.project import Project
from envassay.pipeline.proposal_records import record_engineers_proposal
from envassay.pipeline.reports import write_report
from envassay.pipeline.runner import Executor, Runner
from envassay.pipeline.snapshots import staleness
from envassay.pipeline.standing import mark_running, report_path, update_index
from envassay.pipeline.work import label, scopes
from envassay.release.caveats import intended_notes
from envassay.stages.stage import Stage


def known_stages(project: Project, rerun: Collection[str], stages: Sequence[Stage]) -> Collection[str]:
    names = [stage.name for stage in stages if stage.on(project.ledger)]
    labels = [label(stage.name, scope) for stage in stages for scope in scopes(stage, project.ledger)]
    unknown = sorted(set(rerun) - {*names, *labels})
    if unknown:
        name = unknown[0]
        choices = [other for other in labels if other.partition(":")[0] == name.partition(":")[0]] or names
        raise InputError("--rerun", None, f"{name!r} is not a stage of this command; choose from {', '.join(choices)}")
    return rerun


def advance_in_flow(
    project: Project, name: str, rerun: Collection[str], body: Callable[[Runner], None], launch: Launch | None
) -> Runner:
    """Advance the stages, and only if some have to run, replace the last report and launch a flow."""
    runner = Runner(project, None, rerun)
    body(runner)

    def with_executor(executor: Executor) -> None:
        runner.executor = executor
        body(runner)

    if runner.stale:
        mark_running(project, name)
        (launch or OwnFlow())(project, with_executor)
    return runner


def write_fitness(project: Project) -> None:
    if project.ledger.find(Evaluation) and project.ledger.find(AssetEvidence):
        from envassay.upstream.fitness import fitness_files

        for path, data in fitness_files(project.ledger, datetime.now(UTC).replace(microsecond=0)).items():
            write_atomically(project.out / path, data)


@contextmanager
def reporting_failure(project: Project, name: str, phase: Phase) -> Iterator[None]:
    """Write a report even if the command breaks, so that the last run's is never mistaken for this one's."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        with suppress(OSError):  # a full disk is the error to report
            message = str(error) or "The command was cancelled."
            write_report(project, report_path(project, name), "incomplete", judge_all(project.ledger, phase), message)
            update_index(project, name, "incomplete", error=message)
        raise


def conclude(
    runner: Runner, name: str, status: Status, results: list[GateResult], release: Path | None = None
) -> Outcome:
    project = runner.project
    report = write_report(project, report_path(project, name), status, results, release=release)
    record_engineers_proposal(project, results)
    update_request(project)
    record_run(runner, name, status, results)
    notes = intended_notes(results)
    judged = {result.id for result in results}
    if waiting := [id for id in waiting_gates(project.ledger) if id not in judged]:
        notes.append(f"{', '.join(waiting)} {'waits' if len(waiting) == 1 else 'wait'} for a trained policy.")
    if status == "incomplete":
        notes.append("The reward is too close to call. Training may go ahead, and will settle it.")
    stale = None if release else staleness(project)
    if release:
        notes = []  # the release's caveats say the same
    elif stale:
        notes.append(stale)
    update_index(project, name, status, results, stale=stale or "")
    notes += reward_notes(project.ledger)
    ordered, follows = by_cause(results)
    stages = runner.runs.values()
    return Outcome(status=status, gates=ordered, stages=stages, report=str(report), notes=notes, follows=follows)
