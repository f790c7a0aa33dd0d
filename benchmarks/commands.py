"""python -m benchmarks.commands [ROW ...]: commands as a user runs them on the pick example, by the clock.

The machine must be idle. `check` needs the repository's history, from which it takes the code of gate set 1.
"""

import argparse
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from envassay.commands.check import EARLY
from envassay.commands.check import check as check_project
from envassay.commands.watch import WAITING
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.signing.signers import generate_key, load_key, public_line
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.work import Work
from envassay.sim.mujoco_batch import BatchSim
from tests.faults.reward_faults import SHAPED, term

GATE_SET_1 = "5c3e1e3"
ROUNDS = 3
SOUND_EDIT = SHAPED | {"lift": term("lift", 3)}
EXPLOITABLE_EDIT = SHAPED | {"high": term("height", 1)}
BUSY_LOOP = [sys.executable, "-c", "sum(number * number for number in range(40_000_000))"]


class Timed(NamedTuple):
    seconds: float
    outcome: dict
    to_first_finding: float | None


def timed(*arguments: object, cores: int = 2, source: Path | None = None) -> Timed:
    """Run a command of this checkout, or of the one in `source`."""
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    command = [sys.executable, "-m", "envassay", *map(str, arguments), "--json"]
    started = time.monotonic()
    found = None
    with (
        tempfile.TemporaryFile() as printed,
        subprocess.Popen(command, stdout=printed, stderr=subprocess.PIPE, cwd=source, preexec_fn=pin) as process,
    ):
        for line in process.stderr:
            if EARLY.encode() in line:
                found = time.monotonic() - started
        process.wait()
        seconds = time.monotonic() - started
        printed.seek(0)
        outcome = json.load(printed)
    if "error" in outcome:
        sys.exit(outcome["error"])
    return Timed(seconds, outcome, found)


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def gate_set_1(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", GATE_SET_1, "envassay"], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def check(folder: Path) -> None:
    older = gate_set_1(folder / "older")
    taken = defaultdict(list)
    for number in range(ROUNDS):
        timed("init", theirs := folder / f"theirs-{number}", "--example", "pick", source=older)
        taken["older"].append(timed("check", theirs, source=older).seconds)
        create_example(project := folder / f"ours-{number}", "pick")
        cold = timed("check", project)
        taken["cold"].append(cold.seconds)
        update_yaml(project / "request.yaml", {"rewards": SOUND_EDIT})
        taken["sound"].append(timed("check", project).seconds)
        update_yaml(project / "request.yaml", {"rewards": EXPLOITABLE_EDIT})
        exploitable = timed("check", project)
        taken["first"].append(exploitable.to_first_finding)
        taken["exploitable"].append(exploitable.seconds)
        for name, seconds in watched(project).items():
            taken[name].append(seconds)
    median = {name: statistics.median(seconds) for name, seconds in taken.items()}
    row(f"Cold `check` against {GATE_SET_1}", ratio(median["cold"], median["older"]))
    row("After a sound reward edit, against a cold one", ratio(median["sound"], median["cold"]))
    row("To the first finding after an exploitable edit", ratio(median["first"], median["cold"]))
    row("To the verdict after that edit", ratio(median["exploitable"], median["cold"]))
    row("With `--watch`, after a sound edit", ratio(median["watched sound"], median["cold"]))
    row("With `--watch`, to the first finding", ratio(median["watched first"], median["cold"]))
    stages = sorted(cold.outcome["stages"], key=lambda stage: -stage["seconds"])
    row("The slowest stages", ", ".join(f"{stage['name']} {stage['seconds']:.1f} s" for stage in stages[:6]))


def watched(project: Path) -> dict[str, float]:
    """Time the answers of a watch that has already checked one edit."""
    command = [sys.executable, "-m", "envassay", "check", project, "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watch:

        def seconds_until(text: str, rewards: dict | None = None) -> float:
            if rewards:
                update_yaml(project / "request.yaml", {"rewards": rewards})
            started = time.monotonic()
            next(line for line in watch.stderr if text in line)
            return time.monotonic() - started

        seconds_until(WAITING)
        seconds_until(WAITING, SHAPED | {"lift": term("lift", 2.5)})
        taken = {"watched sound": seconds_until(WAITING, SHAPED | {"lift": term("lift", 3.5)})}
        taken["watched first"] = seconds_until(EARLY, SHAPED | {"high": term("height", 1.5)})
        watch.terminate()
    return taken


def profile(folder: Path) -> None:
    """Say how much of a cold check is MuJoCo's own work, and how much of that an edit of the reward repeats."""
    create_example(project := folder / "project", "pick")
    in_engine = defaultdict(float)
    step = BatchSim.step
    run_stage = Work.run
    running = []

    def timed_step(*arguments: object, **keywords: object) -> object:
        started = time.perf_counter()
        result = step(*arguments, **keywords)
        in_engine[running[-1]] += time.perf_counter() - started
        return result

    def noted_stage(work: Work) -> float:
        running.append(work.stage_name)
        return run_stage(work)

    with patch.object(BatchSim, "step", timed_step), patch.object(Work, "run", noted_stage):
        check_project(open_project(project))
        cold = sum(in_engine.values())
        in_engine.clear()
        update_yaml(project / "request.yaml", {"rewards": SOUND_EDIT})
        check_project(open_project(project))
    row("MuJoCo's own time after a sound edit, against a cold `check`", ratio(sum(in_engine.values()), cold))
    imports = [clocked([sys.executable, "-c", "import torch, mujoco"]) for _ in range(ROUNDS)]
    row("Starting Python with torch and MuJoCo", f"{statistics.median(imports):.1f} s")


def clocked(command: list[str]) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - started


def ratio(seconds: float, others: float) -> str:
    return f"{seconds / others:.2f}: {seconds:.1f} s against {others:.1f} s"


def run(folder: Path) -> None:
    create_example(project := folder / "project", "pick")
    generate_key(key := folder / "key")
    (project / "allowed_signers").write_text(f"benchmark@example.com {public_line(load_key(key))}\n")
    one = timed("run", shutil.copytree(project, folder / "one"), cores=1)
    before = cpu_seconds()
    two = timed("run", project)
    busy = (cpu_seconds() - before) / two.seconds
    row("`run` on one core against two", ratio(one.seconds, two.seconds))
    row("Cores that the second run kept busy", f"{busy:.2f}")
    row("What two independent loops gain from two cores", f"{statistics.median(loop_gain() for _ in range(5)):.2f}")
    guarded = spent(one.outcome, (*graph.TRAIN, *graph.EVALUATE))
    row("The stages of `check` against training and evaluation", ratio(spent(one.outcome, graph.CHECK), guarded))

    release = timed("approve", project, "--key", key).outcome["release"]
    for command, target in (("verify", release), ("status", project), ("check", project)):
        row(f"`{command}`, unchanged", f"{statistics.median(timed(command, target).seconds for _ in range(3)):.1f} s")


def cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def loop_gain() -> float:
    """Measure the most that any program can gain here. It is below 2 where the cores share their hardware."""
    seconds = []
    for count in (1, 2):
        started = time.monotonic()
        for loop in [subprocess.Popen(BUSY_LOOP) for _ in range(count)]:
            loop.wait()
        seconds.append(time.monotonic() - started)
    return 2 * seconds[0] / seconds[1]


def spent(outcome: dict, stages: tuple) -> float:
    names = {stage.name for stage in stages}
    return sum(stage["seconds"] for stage in outcome["stages"] if stage["name"].partition(":")[0] in names)


def main() -> None:
    jobs = {job.__name__: job for job in (check, profile, run)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(jobs), help=", ".join(jobs))
    for name in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            jobs[name](Path(folder))


if __name__ == "__main__":
    main()
