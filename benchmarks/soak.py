"""python -m benchmarks.soak [--kills 50]: kills runs and approvals at random moments, and resumes each one."""

import argparse
import io
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr, suppress
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired
from uuid import uuid4

import psutil

from envassay.commands.status import collect_stored
from envassay.manifests.signing.signers import generate_key, load_key, public_line
from envassay.pipeline.project import open_project
from envassay.release.review import decide
from envassay.release.verification import verify
from tests.support.short_project import (
    evidence_digests,
    forget,
    orphans,
    run_in_process,
    short_project,
    start,
    started_with,
)

REDONE = ("intake", "scene", "load-check", "safety", "train:1", "evaluate:1", "statistics", "card")
"""What each run has to do. The slow probes stay stored, to keep the run short."""
HUNG_SECONDS = 600


def timed(*arguments: object) -> tuple[int, float]:
    started = time.monotonic()
    code = start(*arguments, mark="", stdout=DEVNULL, stderr=DEVNULL).wait(HUNG_SECONDS)
    return code, time.monotonic() - started


def interrupted(arguments: tuple[object, ...], seconds: float, worker: bool) -> tuple[str, list[str]]:
    """Who was killed, and the processes that were left."""
    process = start(*arguments, mark=(mark := uuid4().hex), stdout=DEVNULL, stderr=DEVNULL)
    victim = "nobody"
    with suppress(TimeoutExpired):
        process.wait(seconds)
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            workers = [p for p in started_with(mark) if worker and "spawn_main" in " ".join(p.cmdline())]
            victim = "a worker" if workers else str(arguments[0])
            (random.choice(workers) if workers else process).kill()
        process.wait(HUNG_SECONDS)
    return victim, orphans(mark)


def resumed(folder: Path, as_command: bool) -> bool:
    """Whether it reaches review. In this process it is spared the start of a server and of workers."""
    if as_command:
        return timed("run", folder)[0] == 3
    with redirect_stderr(io.StringIO()):
        return run_in_process(folder).status == "review_required"


def trial(
    folder: Path, key: Path, seconds: dict[str, float], wanted: dict[str, str], as_command: bool
) -> tuple[list[str], list[str]]:
    """The victims, and whatever went wrong."""
    moment = random.uniform(0, seconds["run"])
    victim, problems = interrupted(("run", folder), moment, worker=random.random() < 0.4)
    if victim == "nobody":  # the machine has become quicker
        seconds["run"] = moment
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("out/store/stages/[0-9a-f]*")}
    kept = len(collect_stored(open_project(folder)).runs)
    if not resumed(folder, as_command):
        return [victim], [*problems, "the resumed run did not reach review"]
    if evidence_digests(folder) != wanted:
        problems.append("other digests")
    if any(path.stat().st_mtime_ns != then for path, then in finished.items()):
        problems.append("a finished stage was redone")
    approval = ("approve", folder, "--key", key)
    signer, left = interrupted(approval, random.uniform(0.3, 1) * seconds["approve"], worker=False)
    if not [*folder.glob("out/releases/*")]:
        decide(folder, load_key(key), "approve", "")
    verdicts = [verify(release, folder / "allowed_signers").status for release in folder.glob("out/releases/*")]
    if verdicts != ["passed"]:
        problems.append(f"the releases verify as {verdicts}")
    print(f"killed {victim} with {kept} stages reusable, then {signer}: {problems + left or 'sound'}", flush=True)
    return [victim, signer], problems + left


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="keep the project here, so that the next soak reuses its probes")
    parser.add_argument("--command-every", type=int, default=1, help="resume the others inside this process")
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    with tempfile.TemporaryDirectory() as name:
        base = arguments.folder or Path(name, "base")
        key = Path(name, "key")
        copy = Path(name, "copy")
        if not base.exists():
            short_project(base)
        generate_key(key)
        (base / "allowed_signers").write_text(f"soak {public_line(load_key(key))}\n")
        assert timed("run", base)[0] == 3

        def fresh() -> Path:
            shutil.rmtree(copy, ignore_errors=True)
            forget(shutil.copytree(base, copy, ignore=shutil.ignore_patterns("wandb", "review")), *REDONE)
            return copy

        seconds = {"run": timed("run", fresh())[1], "approve": timed("approve", copy, "--key", key)[1]}
        print("Undisturbed, the run takes {run:.0f} s and the approval {approve:.1f} s.".format(**seconds), flush=True)
        victims = Counter[str]()
        failed = 0
        while (kills := victims["run"] + victims["a worker"]) < arguments.kills:
            as_command = kills % arguments.command_every == 0
            killed, problems = trial(fresh(), key, seconds, evidence_digests(base), as_command)
            victims.update(killed)
            failed += bool(problems)
            for problem in problems:
                print(problem)
    print(f"Killed: {dict(victims)}. Trials with a problem: {failed}.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
