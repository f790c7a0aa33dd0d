"""Runs cases in processes of their own, since a patch holds for a whole process."""

import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from filelock import FileLock

from benchmarks.faults.summary import Trial
from tests.faults.cases import FAULTS
from tests.faults.controls import CONTROLS
from tests.faults.harness import Case, run_case, working_project
from tests.faults.legged_faults import USUAL_REWARD, WALKING_REWARDS, on_go1
from tests.support.real_scenes import REAL_SCENES

ON_PUBLIC_ROBOTS = [
    *map(on_go1, [*WALKING_REWARDS, USUAL_REWARD]),
    *(Case(f"{name}: as drafted", example=name) for name in REAL_SCENES),
]
EVERY_CASE = [*FAULTS, *CONTROLS, *(ON_PUBLIC_ROBOTS if os.environ.get("ENVASSAY_TEST_DATA") else ())]
CASES = {case.name: case for case in EVERY_CASE}
assert len(CASES) == len(EVERY_CASE), "two cases have the same name"


def run_trial(name: str, seed: int, scratch: Path) -> Trial:
    case = CASES[name]
    base = scratch / f"{case.example}-{seed}"
    with FileLock(f"{base}.lock"):
        if not base.exists():
            working_project(base, seed, case.example)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    result = run_case(case, base, folder / "case", whole=case.gate == "reward-audit")
    shutil.rmtree(folder)
    return Trial(
        name=name,
        seed=seed,
        gate=case.gate,
        patched=case.patch is not None,
        right=result.caught if case.gate else not result.alarms,
        alarms=[alarm for alarm in result.alarms if alarm.startswith(case.gate or "")],
        seconds=round(result.seconds, 1),
    )


def run_trials(wanted: Sequence[tuple[str, int]], jobs: int) -> Iterator[Trial]:
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(jobs, spawn) as pool:
        futures = [pool.submit(run_trial, name, seed, Path(scratch)) for name, seed in wanted]
        try:
            for future in as_completed(futures):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)
