"""Drafts and attests a project for a robot and an object of the test data."""

from pathlib import Path
from typing import NamedTuple

import trimesh

from envassay.commands.check import check
from envassay.commands.redraft import prove_with_measurements
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import Complete, draft_project, ignore
from envassay.gates.causes import by_cause
from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.outcome import all_promote
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

ROBOTS = {
    "Panda": "robots/franka_emika_panda/panda.xml",
    "SO-101 MJCF": "robots/so101/so101_new_calib.xml",
    "SO-101 URDF": "robots/so101/so101_new_calib.urdf",
    "UR5e": "robots/universal_robots_ur5e/ur5e.xml",
    "xArm7": "robots/ufactory_xarm7/xarm7.xml",
}
GRIPPERS = {"UR5e": "robots/robotiq_2f85/2f85.xml"}
GOBLET = Path(__file__).parents[1] / "models" / "goblet.xml"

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
    "goblet": (GOBLET, 0.2),
}
"""Each with its listed mass in kilograms. The cube and the goblet are invented, and so are their masses."""


class Pair(NamedTuple):
    arm: Path
    gripper: Path | None
    asset: Path
    mass: float


def draft(
    folder: Path,
    data: Path,
    robot: str,
    asset: str,
    force: float | None = None,
    task: str = "pick",
    joint: str | None = None,
    complete: Complete = ignore,
) -> Path:
    """`init`, measurements.yaml and `attest`, for a project inside `folder`."""
    gripper = data / GRIPPERS[robot] if robot in GRIPPERS else None
    pair = Pair(data / ROBOTS[robot], gripper, asset_file(folder, data, asset), OBJECTS[asset][1])
    return draft_pair(folder, pair, force, task, joint, complete)


def asset_file(folder: Path, data: Path, asset: str) -> Path:
    source, _ = OBJECTS[asset]
    if source:
        return data / source
    trimesh.creation.box((0.03, 0.03, 0.03)).export(folder / "cube.stl")
    return folder / "cube.stl"


def draft_pair(folder: Path, pair: Pair, force: float | None, task: str, joint: str | None, complete: Complete) -> Path:
    project = folder / "project"
    draft_project(project, pair.asset, pair.arm, task, joint=joint, complete=complete, gripper=pair.gripper)
    update_yaml(project / "request.yaml", {"runtime.backends": ["mujoco"]})
    measurements = {
        "mass": {"value": pair.mass, "range": [0.95 * pair.mass, 1.05 * pair.mass], "unit": "kg", "method": "assumed"},
        "friction": {"value": 0.9, "range": [0.7, 1.1], "method": "assumed"},
        "accept_proposals": True,
    }
    update_yaml(project / "measurements.yaml", measurements)
    attest(project, force)
    return project


def blocking_gates(project: Path, searches: bool) -> list[GateResult]:
    """Give the gates of `check` that block, with the root cause first.

    The slow search for exploits runs only if it `searches` and nothing else blocks. Without it the reward audit is
    left out, unless it fails on the scripted cheats alone.
    """
    opened = open_project(project)
    Runner(opened, InProcess()).advance([stage for stage in graph.CHECK if stage.name != "reward-plan"])
    gates = [gate for gate in judge_all(opened.ledger, "check") if gate.id != "reward-audit" or gate.verdict == "fail"]
    if searches and all_promote(gates):
        gates = list(check(open_project(project)).gates)
    blocking = [gate for gate in by_cause(gates).results if not gate.promotes]
    return sorted(blocking, key=lambda gate: not gate.findings)


def attest(project: Path, force: float | None = None) -> None:
    if force:
        rated = {"value": force, "unit": "N", "method": "manufacturer_specification"}
        update_yaml(project / "measurements.yaml", {"grip_force": rated})
    attest_project(project, "the benchmark")
    prove_with_measurements(project)
