"""The load check that `attest` runs, and the smoke test."""

from envassay.gates.gate import Gate, gate
from envassay.gates.lineage import lineage
from envassay.gates.reconciliation import reconciliation
from envassay.gates.runtime_binding import load_findings
from envassay.gates.sim_health import smoke_findings
from envassay.manifests.store.conditions import with_asset
from envassay.pipeline import graph
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome, all_promote
from envassay.pipeline.project import Project
from envassay.pipeline.runner import InProcess, Runner


def load_check(project: Project) -> Outcome:
    runner = Runner(project, InProcess())
    with exclusive(project.out):
        runner.advance(graph.LOAD)
    return _judge(runner, gate("load-check", on=with_asset)(load_findings))


def smoke(project: Project) -> Outcome:
    runner = Runner(project, InProcess(), rerun=["smoke"])
    with exclusive(project.out):
        runner.advance(graph.SMOKE)
    return _judge(runner, gate("smoke")(smoke_findings))


def _judge(runner: Runner, own: Gate) -> Outcome:
    ledger = runner.project.ledger
    results = [gate.judge(ledger, None) for gate in (lineage, reconciliation) if gate.applies(ledger)]
    results += [own.judge(ledger, backend) for backend in ledger.backends or (None,) if own.applies(ledger)]
    return Outcome(status="passed" if all_promote(results) else "blocked", gates=results, stages=runner.runs.values())
