"""`check`: runs the stages and gates that need no training."""

from collections.abc import Collection

from envassay.commands.judging import conclude, known_stages, reporting_failure
from envassay.gates.causes import by_cause
from envassay.gates.gate_set import judge_all
from envassay.pipeline import graph
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome, status_before_training
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project
from envassay.pipeline.runner import Executor, InProcess, Runner
from envassay.pipeline.standing import mark_running

EARLY = "first finding, which the remaining stages may still overturn"


def check(project: Project, rerun: Collection[str] = (), executor: Executor | None = None) -> Outcome:
    runner = Runner(project, executor or InProcess(), known_stages(project, rerun, graph.CHECK))
    with exclusive(project.out), reporting_failure(project, "check", "check"):
        mark_running(project, "check")
        runner.advance(graph.CHECK, _EarlyFinding(project))
        results = judge_all(project.ledger, "check")
        return conclude(runner, "check", status_before_training(results), results)


class _EarlyFinding:
    """This reports the first failure as soon as a stage shows one, so that an edit need not wait for the search."""

    def __init__(self, project: Project) -> None:
        self.ledger = project.ledger
        self.is_reported = False

    def __call__(self) -> None:
        if self.is_reported:
            return
        failed = [result for result in judge_all(self.ledger, "check") if result.verdict == "fail"]
        found = [(result.id, finding) for result in by_cause(failed).results for finding in result.findings]
        failures = [(gate, finding) for gate, finding in found if finding.verdict == "fail"]
        if failures:
            gate, finding = failures[0]
            Progress(gate).say(f"{EARLY}: {finding.message}")
            self.is_reported = True
