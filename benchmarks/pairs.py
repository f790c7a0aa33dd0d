"""python -m benchmarks.pairs --keep DIR [--robosuite DIR] [--only TEXT ...]: public robots and objects, as drafted.

A pair whose row is already in DIR is not run again.
"""

import argparse
import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from envassay.commands.redraft import prove_draft
from envassay.commands.refine import refine
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.folders import read_request
from envassay.pipeline.project import open_project
from tests.support.real_pairs import GRIPPERS, OBJECTS, ROBOTS, Pair, asset_file, attest, blocking_gates, draft_pair

RATED_FORCES = {"Panda": 70, "iiwa 7 + Panda hand": 70}
FURTHER_ROBOTS = {
    "Sawyer + Rethink": ("sawyer", "grippers/rethink_gripper.xml"),
    "iiwa 7 + Panda hand": ("iiwa", "grippers/panda_gripper.xml"),
    "Gen3 + 2F-85": ("kinova3", None),
    "Jaco + 2F-85": ("jaco", None),
}
"""Arms of robosuite, each with a gripper of robosuite or else with the test data's."""
FURTHER_OBJECTS = {
    "bottle": 0.25,
    "bread": 0.03,
    "can": 0.2,
    "cereal": 0.3,
    "lemon": 0.08,
    "milk": 0.25,
    "round-nut": 0.1,
    "square-nut": 0.1,
    "plate-with-hole": 0.3,
    "door": 10.0,
}
"""Objects of robosuite, with invented masses in kilograms."""
FOR_FURTHER_ROBOTS = ("foam brick", "soup can", "mug")
FOR_FURTHER_OBJECTS = ("Panda", "xArm7")
OPENED = ("hinged_cabinet", "door")


class Case(NamedTuple):
    robot: str
    asset: str
    data: Path
    robosuite: Path | None
    keep: Path
    searches: bool


def cases(has_robosuite: bool) -> Iterator[tuple[str, str]]:
    if has_robosuite:
        yield from product(FURTHER_ROBOTS, FOR_FURTHER_ROBOTS)
        yield from product(FOR_FURTHER_OBJECTS, FURTHER_OBJECTS)
    yield from product(reversed(ROBOTS), OBJECTS)


def in_radians(assets: Path, copy: Path) -> Path:
    """Copy robosuite's models with the unit of angle that robosuite sets when it loads them, as `init` advises."""
    if not copy.exists():
        shutil.copytree(assets, copy)
        for file in copy.rglob("*.xml"):
            text = file.read_text(encoding="utf-8")
            if "<compiler" not in text:
                file.write_text(re.sub(r"<mujoco[^>]*>", r'\g<0><compiler angle="radian"/>', text), encoding="utf-8")
    return copy


def files_of(case: Case, folder: Path) -> Pair:
    robosuite = case.robosuite or Path()
    if case.robot in ROBOTS:
        arm = case.data / ROBOTS[case.robot]
        gripper = case.data / GRIPPERS[case.robot] if case.robot in GRIPPERS else None
    else:
        name, own = FURTHER_ROBOTS[case.robot]
        arm = robosuite / "robots" / name / "robot.xml"
        gripper = robosuite / own if own else case.data / GRIPPERS["UR5e"]
    if case.asset in OBJECTS:
        return Pair(arm, gripper, asset_file(folder, case.data, case.asset), OBJECTS[case.asset][1])
    return Pair(arm, gripper, robosuite / "objects" / f"{case.asset}.xml", FURTHER_OBJECTS[case.asset])


def outcome_of(case: Case, folder: Path) -> list[str]:
    task = "open" if case.asset in OPENED else "pick"
    try:
        project = draft_pair(folder, files_of(case, folder), RATED_FORCES.get(case.robot), task, None, prove_draft)
    except InputError as error:
        return ["", "", "refused", error.message]
    pieces = sum(body.pieces for body in refine(open_project(project)).revised)
    attest(project)
    blocks = blocking_gates(project, case.searches)
    cells = [read_request(project).scene.grasp or "the first", str(pieces or "")]
    if not blocks:
        return [*cells, "passed" if case.searches else "passed without the search", ""]
    first = next((f"{finding.message} {finding.fix}" for finding in blocks[0].findings), blocks[0].reason)
    return [*cells, "blocked", f"`{blocks[0].id}`: {first}"]


def row(case: Case) -> str:
    folder = case.keep / re.sub(r"\W+", "-", f"{case.robot} {case.asset}")
    kept = folder / "row.md"
    if not kept.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        kept.write_text(f"| {' | '.join((case.robot, case.asset, *outcome_of(case, folder)))} |", encoding="utf-8")
    return kept.read_text(encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = os.environ.get("ENVASSAY_TEST_DATA")
    parser.add_argument("--data", type=Path, default=known, required=not known, help="or set ENVASSAY_TEST_DATA")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the projects")
    parser.add_argument("--robosuite", type=Path, help="the folder robosuite/models/assets of its wheel")
    parser.add_argument("--only", nargs="+", default=[""], help="pairs whose 'ROBOT OBJECT' holds one of these texts")
    parser.add_argument("--without-search", action="store_true", help="skip the slow search for exploits")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    robosuite = in_radians(given.robosuite, given.keep / "robosuite") if given.robosuite else None
    chosen = [
        Case(robot, asset, given.data, robosuite, given.keep, not given.without_search)
        for robot, asset in cases(robosuite is not None)
        if any(text in f"{robot} {asset}" for text in given.only)
    ]
    print("| Robot | Object | Grasp | Pieces from `refine` | Outcome | First finding |\n|---|---|---|---|---|---|")
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for line in pool.map(row, chosen):
            print(line, flush=True)


if __name__ == "__main__":
    main()
