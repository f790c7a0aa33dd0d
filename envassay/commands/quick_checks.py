"""The load check that `attest` runs, and the smoke test."""

from envassay.gates.gate import Gate
from envassay.gates.lineage import lineage
from envassay.gates.reconciliation import reconciliation
from envassay.gates.runtime_binding import load_findings
from envassay.gates.sim_health import smoke_findings
from envassay.pipeline import graph
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome, all_promote
from envassay.pipeline.project import Project
from envassay.pipeline.runner import InProcess, Runner


def load_check(project: Project) -> Outcome:
    runner = Runner(project, InProcess())
    with exclusive(project.out):
        runner.advance(graph.LOAD)
    return _judge(runner, Gate("load-check", load_findings, per_backend=True, phase="check", since=0))


def smoke(project: Project) -> Outcome:
    runner = Runner(project, InProcess(), rerun=["smoke"])
    with exclusive(project.out):
        runner.advance(graph.SMOKE)
    return _judge(runner, Gate("smoke", smoke_findings, per_backend=True, phase="check", since=0))


def _judge(runner: Runner, own: Gate) -> Outcome:
    ledger = runner.project.ledger
    results = [lineage.judge(ledger, None), reconciliation.judge(ledger, None)]
    results += [own.judge(ledger, backend) for backend in ledger.backends]
    return Outcome(status="passed" if all_promote(results) else "blocked", gates=results, stages=runner.runs.values())
