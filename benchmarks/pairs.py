"""python -m benchmarks.pairs [--data DIR] [--only TEXT ...]: every robot and object in the test data."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from envassay.commands.check import check
from envassay.commands.refine import refine
from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.evidence.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from tests.support.real_pairs import OBJECTS, ROBOTS, attest, draft

RATED_FORCES = {"Panda": 70}


@dataclass(frozen=True)
class Row:
    robot: str
    asset: str
    refined: str
    oracle: str
    blocks: list[GateResult]

    def __str__(self) -> str:
        failed = [gate for gate in self.blocks if gate.verdict == "fail"] or self.blocks[:1]
        reasons = [f"`{g.id}`: {' '.join(f.message for f in g.findings[:2]) or g.reason}" for g in failed]
        cells = (self.robot, self.asset, self.refined, self.oracle, "blocked" if self.blocks else "passed")
        return f"| {' | '.join(cells)} | {' '.join(reasons)} |"


def judged(project: Path) -> tuple[str, list[GateResult]]:
    """The oracle's successes, and the gates of `check` that block. A failure spares the slow exploit search."""
    opened = open_project(project)
    Runner(opened, InProcess()).advance([stage for stage in graph.CHECK if stage.name != "reward-plan"])
    gates = judge_all(opened.ledger, "check")
    if not any(gate.verdict == "fail" for gate in gates):
        gates = list(check(open_project(project)).gates)
    scripted = opened.ledger.find(ScriptedEpisodes, "mujoco")
    oracle = scripted and scripted.policy("oracle")
    return f"{oracle.successes}/{oracle.episodes}" if oracle else "", [gate for gate in gates if not gate.promotes]


def run_pair(data: Path, robot: str, asset: str) -> Iterator[Row]:
    """With the model's own grip, and again at the rated force where one is published."""
    with tempfile.TemporaryDirectory() as name:
        project = draft(Path(name), data, robot, asset, task="open" if asset == "hinged_cabinet" else "pick")
        revised = refine(open_project(project)).revised
        counts = {o: sum(body.pieces for body in revised if body.owner == o) for o in ("asset", "robot")}
        refined = ", ".join(f"{label} {n}" for label, n in zip(("object", "jaws"), counts.values(), strict=True) if n)
        attest(project)
        yield Row(robot, asset, refined, *judged(project))
        if force := RATED_FORCES.get(robot):
            attest(project, force)
            yield Row(f"{robot}, {force} N", asset, refined, *judged(project))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = os.environ.get("ENVASSAY_TEST_DATA")
    parser.add_argument("--data", type=Path, default=known, required=not known, help="or set ENVASSAY_TEST_DATA")
    parser.add_argument("--only", nargs="+", default=[""], help="pairs whose 'ROBOT OBJECT' holds one of these texts")
    arguments = parser.parse_args()
    print("| Robot | Object | Pieces from `refine` | Oracle | Outcome | Reason |\n|---|---|---|---|---|---|")
    for robot, asset in product(ROBOTS, OBJECTS):
        if any(text in f"{robot} {asset}" for text in arguments.only):
            for row in run_pair(arguments.data, robot, asset):
                print(row, flush=True)


if __name__ == "__main__":
    main()
