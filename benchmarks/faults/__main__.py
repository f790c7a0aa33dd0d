"""python -m benchmarks.faults: exits with 1 on a missed fault or a false alarm."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.faults.summary import Trial, summary
from benchmarks.faults.trials import CASES, run_trials
from envassay.manifests.record import canonical_json, file_sha256, sha256
from envassay.pipeline.work import cores, software_digest
from tests import faults


def code_digest() -> str:
    folders = (Path(__file__).parent, Path(faults.__file__).parent)
    own = [file_sha256(path) for folder in folders for path in sorted(folder.glob("*.py"))]
    return sha256(canonical_json([software_digest(), own]))[:12]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name or gate holds one of these texts")
    parser.add_argument("--jobs", type=int, default=cores(), help="cases to run side by side")
    parser.add_argument("--keep", type=Path, help="a folder for results, from which a run of the same code resumes")
    arguments = parser.parse_args()
    names = [
        name
        for name, case in CASES.items()
        if any(text in f"{name} {case.gate or 'control'}" for text in arguments.only)
    ]
    wanted = [(name, seed) for seed in arguments.seeds for name in names]

    with tempfile.TemporaryDirectory() as temporary:
        log = (arguments.keep or Path(temporary)) / f"{code_digest()}.jsonl"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()
        kept = [Trial(**json.loads(line)) for line in log.read_text().splitlines()]
        trials = {(trial.name, trial.seed): trial for trial in kept}
        for trial in run_trials([key for key in wanted if key not in trials], arguments.jobs):
            trials[trial.name, trial.seed] = trial
            with log.open("a") as file:
                print(json.dumps(vars(trial)), file=file)
            print(trial, flush=True)

    chosen = [trials[key] for key in wanted]
    print(summary(chosen))
    return int(not all(trial.right for trial in chosen))


if __name__ == "__main__":
    sys.exit(main())
