"""python -m benchmarks.pairs [--data DIR] [--only TEXT ...]: every robot and object in the test data."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import trimesh

from envassay.commands.check import check
from envassay.commands.refine import refine
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.evidence.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

ROBOTS = {
    "Panda": "robots/franka_emika_panda/panda.xml",
    "SO-101 MJCF": "robots/so101/so101_new_calib.xml",
    "SO-101 URDF": "robots/so101/so101_new_calib.urdf",
}
RATED_FORCES = {"Panda": 70}
OBJECTS = {
    "foam brick": ("objects/061_foam_brick.stl", 0.028),
    "soup can": ("objects/005_tomato_soup_can.stl", 0.349),
    "mug": ("objects/025_mug.stl", 0.118),
    "bowl": ("objects/024_bowl.stl", 0.147),
    "cracker box": ("objects/003_cracker_box.stl", 0.411),
    "grasp_block": ("upstream/grasp_block", 0.2),
    "grasp_block_after_load_check": ("upstream/grasp_block_after_load_check", 0.2),
    "hinged_cabinet": ("upstream/hinged_cabinet", 8.0),
    "30 mm cube": (None, 0.02),
}
"""Each with its listed mass in kilograms. The cube is generated, and its mass invented."""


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


def draft(
    folder: Path,
    data: Path,
    robot: str,
    asset: str,
    force: float | None = None,
    task: str = "pick",
    joint: str | None = None,
) -> Path:
    """`init`, measurements.yaml and `attest`, for a project inside `folder`."""
    (source, mass) = OBJECTS[asset]
    project = folder / "project"
    if source is None:
        trimesh.creation.box((0.03, 0.03, 0.03)).export(folder / "cube.stl")
    draft_project(project, data / source if source else folder / "cube.stl", data / ROBOTS[robot], task, joint=joint)
    update_yaml(project / "request.yaml", {"runtime.backends": ["mujoco"]})
    measurements = {
        "mass": {"value": mass, "range": [0.95 * mass, 1.05 * mass], "unit": "kg", "method": "assumed"},
        "friction": {"value": 0.9, "range": [0.7, 1.1], "method": "assumed"},
        "accept_proposals": True,
    }
    update_yaml(project / "measurements.yaml", measurements)
    attest(project, force)
    return project


def attest(project: Path, force: float | None = None) -> None:
    if force:
        rated = {"value": force, "unit": "N", "method": "manufacturer_specification"}
        update_yaml(project / "measurements.yaml", {"grip_force": rated})
    attest_project(project, "the benchmark")


def judged(project: Path) -> tuple[str, list[GateResult]]:
    """The oracle's successes, and the gates of `check` that block. A failure spares the slow exploit search."""
    opened = open_project(project)
    Runner(opened, InProcess()).advance([stage for stage in graph.CHECK if stage.name != "reward-search"])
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
