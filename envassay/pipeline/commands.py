"""The commands that run stages and judge them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from envassay.gates.gate import Phase
from envassay.gates.gate_set import judge_all
from envassay.gates.reconciliation import reconciliation
from envassay.manifests.design import InputDigest, Scene
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.learning import Evaluation
from envassay.manifests.release import Decision, PendingReview
from envassay.manifests.store import write_atomically
from envassay.manifests.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.decomposition_request import update_request
from envassay.pipeline.outcome import Outcome, Status, all_promote
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project
from envassay.pipeline.proposal_records import record_engineers_proposal
from envassay.pipeline.reports import write_report
from envassay.pipeline.runner import Executor, InProcess, Runner
from envassay.stages.stage import Stage

PENDING = "review/pending.json"


@contextmanager
def exclusive(project: Project) -> Iterator[None]:
    project.out.mkdir(exist_ok=True)
    lock = FileLock(project.out / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        Progress("envassay").say("waiting for another command on this project")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def require_inputs(project: Project, expected: str | None) -> None:
    found = project.ledger.require(InputDigest).value
    if expected not in (None, found):
        raise RefusedError(f"the project's inputs have the digest {found}, not the recorded {expected}")


def build(project: Project) -> None:
    """Up to the scene, whether or not the project passes its gates."""
    with exclusive(project):
        Runner(project, InProcess()).advance(graph.BUILD)
    if not project.ledger.find(Scene):
        findings = reconciliation.judge(project.ledger, None).findings
        raise InputError(project.folder, None, f"cannot be built: {' '.join(finding.message for finding in findings)}")


def check(project: Project, rerun: Collection[str] = ()) -> Outcome:
    runner = Runner(project, InProcess(), _known(rerun, graph.CHECK))
    with exclusive(project), _reporting_failure(project, "check", "check"):
        runner.advance(graph.CHECK)
        results = judge_all(project.ledger, "check")
        return _conclude(runner, "check", "passed" if all_promote(results) else "blocked", results)


def run(project: Project, rerun: Collection[str] = ()) -> Outcome:
    from envassay.pipeline.review import standing_decision

    ledger = project.ledger
    with exclusive(project), _reporting_failure(project, "run", "run"):
        (project.out / PENDING).unlink(missing_ok=True)
        runner = _flow(project, _known(rerun, graph.RUN), advance_to_review)
        _write_fitness(project)
        results = judge_all(ledger, "run")
        if not all_promote([result for result in results if result.id != "review"]):
            return _conclude(runner, "run", "blocked", results)
        pending = PendingReview(evidence=ledger.content_digest(), backends=ledger.backends, records=ledger.digests)
        release = standing_decision(project)
        status: Status = "released" if release else "rejected" if ledger.find(Decision) else "review_required"
        outcome = _conclude(runner, "run", status, judge_all(ledger, "run"))
        write_atomically(project.out / PENDING, pending.to_bytes())
        return outcome.model_copy(update={"release": release and str(release)})


def train(project: Project, evaluate: bool, rerun: Collection[str] = ()) -> Outcome:
    """Trains, and evaluates if asked, once the gates of `check` pass. It asks for no review."""
    groups, name = (graph.TRAIN, graph.EVALUATE) if evaluate else (graph.TRAIN,), "evaluate" if evaluate else "train"
    stages = [stage for group in groups for stage in group]
    with exclusive(project), _reporting_failure(project, name, "check"):
        runner = _flow(
            project, _known(rerun, [*graph.CHECK, *stages]), lambda runner: _advance_if_sound(runner, stages)
        )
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


def _flow(project: Project, rerun: Collection[str], body: Callable[[Runner], None]) -> Runner:
    """Starts the server and the flow only if some stage has to run."""
    runner = Runner(project, None, rerun)
    body(runner)
    if not runner.stale:
        return runner
    from envassay.pipeline.server import embedded_server

    def with_executor(executor: Executor) -> None:
        runner.executor = executor
        body(runner)

    Progress("prefect").say("starting the server")
    with embedded_server(project.out / "prefect") as api_url:
        from envassay.pipeline.flow import run_flow

        run_flow(api_url, with_executor)
    return runner


def _known(rerun: Collection[str], stages: Sequence[Stage]) -> Collection[str]:
    names = [stage.name for stage in stages]
    for name in rerun:
        if name.partition(":")[0] not in names:
            raise InputError(
                "--rerun", None, f"{name!r} is not a stage of this command; choose from {', '.join(names)}"
            )
    return rerun


def _write_fitness(project: Project) -> None:
    if project.ledger.find(Evaluation):
        from envassay.pipeline.fitness import fitness_files

        for path, data in fitness_files(project.ledger, datetime.now(UTC).replace(microsecond=0)).items():
            write_atomically(project.out / path, data)


@contextmanager
def _reporting_failure(project: Project, name: str, phase: Phase) -> Iterator[None]:
    """So that the last run's report is never mistaken for this one's."""
    try:
        yield
    except Exception as error:
        results = judge_all(project.ledger, phase)
        write_report(project, project.out / "reports" / f"{name}.html", "incomplete", results, str(error))
        raise


def _conclude(runner: Runner, name: str, status: Status, results: list[GateResult]) -> Outcome:
    project = runner.project
    report = write_report(project, project.out / "reports" / f"{name}.html", status, results)
    record_engineers_proposal(project, results)
    update_request(project)
    return Outcome(status=status, gates=results, stages=runner.runs.values(), report=str(report))
