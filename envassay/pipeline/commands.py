"""The commands that run stages and judge them."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from envassay.gates.gate import Phase
from envassay.gates.gate_set import judge_all
from envassay.gates.reconciliation import reconciliation
from envassay.manifests.design import InputDigest, Scene
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.learning import Evaluation
from envassay.manifests.release import PendingReview
from envassay.manifests.store import write_atomically
from envassay.manifests.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.decomposition_request import update_request
from envassay.pipeline.history import record_run
from envassay.pipeline.launch import Launch, OwnFlow
from envassay.pipeline.outcome import Outcome, Status, all_promote
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project, first_format_digest
from envassay.pipeline.proposal_records import record_engineers_proposal
from envassay.pipeline.reports import write_report
from envassay.pipeline.review_files import PENDING
from envassay.pipeline.runner import Executor, InProcess, Runner
from envassay.pipeline.snapshots import staleness
from envassay.pipeline.work import label, scopes
from envassay.stages.stage import Stage


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        Progress("envassay").say("waiting for another command on this project")
        lock.acquire()
    try:
        for unfinished in out.glob(".release-*"):
            shutil.rmtree(unfinished)
        yield
    finally:
        lock.release()


def require_inputs(project: Project, expected: str | None) -> None:
    found = project.ledger.require(InputDigest).value
    if expected not in (None, found) and expected != first_format_digest(project):
        raise RefusedError(f"the project's inputs have the digest {found}, not the recorded {expected}")


def build(project: Project) -> None:
    """Up to the scene, whether or not the project passes its gates."""
    with exclusive(project.out):
        Runner(project, InProcess()).advance(graph.BUILD)
    if not project.ledger.find(Scene):
        findings = reconciliation.judge(project.ledger, None).findings
        raise InputError(project.folder, None, f"cannot be built: {' '.join(finding.message for finding in findings)}")


def check(project: Project, rerun: Collection[str] = ()) -> Outcome:
    runner = Runner(project, InProcess(), _known(project, rerun, graph.CHECK))
    with exclusive(project.out), _reporting_failure(project, "check", "check"):
        runner.advance(graph.CHECK)
        results = judge_all(project.ledger, "check")
        return _conclude(runner, "check", "passed" if all_promote(results) else "blocked", results)


def run(project: Project, rerun: Collection[str] = (), launch: Launch | None = None) -> Outcome:
    from envassay.pipeline.review import decision_notes, review_status

    ledger = project.ledger
    _known(project, rerun, graph.RUN)
    with exclusive(project.out), _reporting_failure(project, "run", "run"):
        (project.out / PENDING).unlink(missing_ok=True)
        runner = _flow(project, rerun, advance_to_review, launch)
        _write_fitness(project)
        results = judge_all(ledger, "run")
        if not all_promote([result for result in results if result.id != "review"]):
            return _conclude(runner, "run", "blocked", results)
        pending = PendingReview(
            evidence=ledger.content_digest(), backends=ledger.backends, records=ledger.digests, gpu=project.gpu
        )
        status, release = review_status(project)
        outcome = _conclude(runner, "run", status, judge_all(ledger, "run"))
        write_atomically(project.out / PENDING, pending.to_bytes())
        notes = (*outcome.notes, *decision_notes(ledger))
        return outcome.model_copy(update={"release": release and str(release), "notes": notes})


def train(project: Project, evaluate: bool, rerun: Collection[str] = ()) -> Outcome:
    """Trains, and evaluates if asked, once the gates of `check` pass. It asks for no review."""
    groups, name = (graph.TRAIN, graph.EVALUATE) if evaluate else (graph.TRAIN,), "evaluate" if evaluate else "train"
    stages = [stage for group in groups for stage in group]
    _known(project, rerun, [*graph.CHECK, *stages])
    with exclusive(project.out), _reporting_failure(project, name, "check"):
        runner = _flow(project, rerun, lambda runner: _advance_if_sound(runner, stages), None)
        _write_fitness(project)
        left_out = ("card", "review") if evaluate else ("feasibility", "evaluation", "card", "review")
        results = [result for result in judge_all(project.ledger, "run") if result.id not in left_out]
        return _conclude(runner, name, "passed" if all_promote(results) else "blocked", results)


def advance_to_review(runner: Runner) -> None:
    _advance_if_sound(runner, (*graph.TRAIN, *graph.EVALUATE))
    if runner.project.ledger.find(Evaluation):
        runner.advance(graph.CARD)


def _advance_if_sound(runner: Runner, stages: Sequence[Stage]) -> None:
    runner.advance(graph.CHECK)
    if all_promote(judge_all(runner.project.ledger, "check")):
        runner.advance(stages)


def _flow(project: Project, rerun: Collection[str], body: Callable[[Runner], None], launch: Launch | None) -> Runner:
    """Launches only if some stage has to run."""
    runner = Runner(project, None, rerun)
    body(runner)

    def with_executor(executor: Executor) -> None:
        runner.executor = executor
        body(runner)

    if runner.stale:
        (launch or OwnFlow())(project, with_executor)
    return runner


def _known(project: Project, rerun: Collection[str], stages: Sequence[Stage]) -> Collection[str]:
    names = [stage.name for stage in stages]
    labels = [label(stage.name, scope) for stage in stages for scope in scopes(stage, project.ledger)]
    for name in set(rerun) - {*names, *labels}:
        choices = [other for other in labels if other.partition(":")[0] == name.partition(":")[0]] or names
        raise InputError("--rerun", None, f"{name!r} is not a stage of this command; choose from {', '.join(choices)}")
    return rerun


def _write_fitness(project: Project) -> None:
    if project.ledger.find(Evaluation):
        from envassay.pipeline.fitness import fitness_files

        for path, data in fitness_files(project.ledger, datetime.now(UTC).replace(microsecond=0)).items():
            write_atomically(project.out / path, data)


@contextmanager
def _reporting_failure(project: Project, name: str, phase: Phase) -> Iterator[None]:
    """So that the last run's report is never mistaken for this one's."""
    report = project.out / "reports" / f"{name}.html"
    report.unlink(missing_ok=True)
    try:
        yield
    except Exception as error:
        with suppress(OSError):  # a full disk is the error to report
            write_report(project, report, "incomplete", judge_all(project.ledger, phase), str(error))
        raise


def _conclude(runner: Runner, name: str, status: Status, results: list[GateResult]) -> Outcome:
    project = runner.project
    report = write_report(project, project.out / "reports" / f"{name}.html", status, results)
    record_engineers_proposal(project, results)
    update_request(project)
    record_run(runner, name, status, results)
    notes = [] if status == "released" else filter(None, [staleness(project)])
    return Outcome(status=status, gates=results, stages=runner.runs.values(), report=str(report), notes=notes)
