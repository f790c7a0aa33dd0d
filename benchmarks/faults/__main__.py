"""python -m benchmarks.faults [--seeds 0 1 2] [--only TEXT]: exits with 1 on a missed fault or a false alarm."""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.faults.cases import FAULTS
from benchmarks.faults.controls import CONTROLS
from benchmarks.faults.harness import run_case, working_project


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name or gate holds one of these texts")
    arguments = parser.parse_args()
    cases = [
        c for c in (*FAULTS, *CONTROLS) if any(text in f"{c.name} {c.gate or 'control'}" for text in arguments.only)
    ]
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        for seed in arguments.seeds:
            for case in cases:
                base = Path(name, f"{case.example}-{seed}")
                if not base.exists():
                    working_project(base, seed, case.example)
                result = run_case(case, base, Path(name, "case"))
                shutil.rmtree(Path(name, "case"))
                results[case.gate].append(result)
                if case.gate:
                    word = (
                        "caught" if result.caught else f"MISSED {[a for a in result.alarms if a.startswith(case.gate)]}"
                    )
                else:
                    word = f"FALSE ALARM {result.alarms}" if result.alarms else "passed"
                print(f"seed {seed}  {result.seconds:5.1f} s  {case.name}: {word}", flush=True)

    controls, seeds = results.pop(None, []), len(arguments.seeds)
    print("\n| Gate | Faults | Caught, over all seeds | Median time (s) | Longest (s) |\n|---|---|---|---|---|")
    faults = [result for runs in results.values() for result in runs]
    for gate, runs in [*results.items(), ("all", faults)] if faults else []:
        times, caught = [run.seconds for run in runs], sum(run.caught for run in runs)
        counts = f"{len(runs) // seeds} | {caught} of {len(runs)}"
        print(f"| {gate} | {counts} | {statistics.median(times):.1f} | {max(times):.1f} |")
    alarms = sum(bool(run.alarms) for run in controls)
    print(f"\nFalse alarms: {alarms} in {len(controls)} runs of {len(controls) // seeds} controls.")
    return int(alarms > 0 or not all(run.caught for run in faults))


if __name__ == "__main__":
    sys.exit(main())
