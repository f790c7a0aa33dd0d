"""python -m benchmarks.commands [EXAMPLE]: commands as a user runs them, by the clock. The machine must be idle."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from envassay.drafting.example import create_example
from envassay.manifests.signing.signers import generate_key, load_key, public_line
from envassay.pipeline import graph


def timed(*arguments: object, cores: int = 2) -> tuple[float, dict]:
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    command = [sys.executable, "-m", "envassay", *map(str, arguments), "--json"]
    started = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=pin)
    if done.returncode not in (0, 3):
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started, json.loads(done.stdout)


def cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def spent(outcome: dict, stages: tuple) -> float:
    names = {stage.name for stage in stages}
    return sum(stage["seconds"] for stage in outcome["stages"] if stage["name"].partition(":")[0] in names)


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", nargs="?", default="pick")
    with tempfile.TemporaryDirectory() as name:
        create_example(project := Path(name, "project"), parser.parse_args().example)
        generate_key(key := Path(name, "key"))
        (project / "allowed_signers").write_text(f"benchmark@example.com {public_line(load_key(key))}\n")
        copies = [shutil.copytree(project, Path(name, copy)) for copy in ("check", "one")]

        row("`check` from nothing", f"{timed('check', copies[0])[0]:.1f} s")
        one, alone = timed("run", copies[1], cores=1)
        before = cpu_seconds()
        two = timed("run", project)[0]
        busy = cpu_seconds() - before
        checking = spent(alone, graph.CHECK)
        guarded = spent(alone, (*graph.TRAIN, *graph.EVALUATE))
        row(
            "Its stages against training and evaluation",
            f"{checking:.0f} s of {guarded:.0f} s, {checking / guarded:.2f}",
        )
        row("`run` on two cores against one", f"{two:.0f} s against {one:.0f} s, {one / two:.2f}×")
        row("Cores that the second run kept busy", f"{busy / two:.2f}")

        release = timed("approve", project, "--key", key)[1]["release"]
        for command, folder in (("verify", release), ("status", project), ("check", project)):
            row(f"`{command}`, unchanged", f"{statistics.median(timed(command, folder)[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
