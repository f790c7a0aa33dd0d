"""python -m benchmarks.unscripted [EXAMPLE...]: each example's reward audit, with its oracle and cheats withheld."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.evidence.simulation import PlannedReference
from envassay.manifests.evidence.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.tasks.catalogue import BEHAVIOURS
from tests.faults.cases import FAULTS
from tests.faults.harness import BUILD, Case, run_case

GATE = "reward-audit"


def audited(case: Case, base: Path) -> GateResult:
    with tempfile.TemporaryDirectory() as folder:
        result = run_case(replace(case, gate=GATE), base, Path(folder, "case"), whole=True)
    return next(gate for gate in result.gates if gate.id == GATE)


def row(example: str, base: Path) -> str:
    create_example(base, example)
    update_yaml(base / "request.yaml", {"oracle": "planner", "runtime.backends": ["mujoco"], "training": {}})
    project = open_project(base)
    Runner(project, InProcess()).advance(graph.named(*BUILD, "planned-reference", "planned-episodes"))
    planned = project.ledger.require(PlannedReference, "mujoco")
    starts = f"{planned.successes} of {planned.starts}"
    if not planned.successes:
        return f"| `{example}` | {starts} | | | |"

    own = audited(Case("its own reward"), base)
    faults = [case for case in FAULTS if case.gate == GATE and case.example == example]
    missed = []
    for case in faults:
        gate = audited(case, base)
        print(f"{case.name}: {gate.verdict} by {[finding.check for finding in gate.findings]}", file=sys.stderr)
        if gate.verdict != "fail":
            missed.append(case.name)
    caught = f"{len(faults) - len(missed)} of {len(faults)}"
    return f"| `{example}` | {starts} | {own.verdict} | {caught} | {'; '.join(missed)} |"


def main() -> None:
    print("| Example | Starts with a planned reference | Its own reward | Faults caught | Missed |")
    print("|---|---|---|---|---|")
    for example in sys.argv[1:] or BEHAVIOURS:
        with tempfile.TemporaryDirectory() as folder:
            print(row(example, Path(folder, example)), flush=True)


if __name__ == "__main__":
    main()
