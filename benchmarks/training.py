"""python -m benchmarks.training: curricula against uniform sampling, and adaptive against robust, on a fixed budget."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.evidence.learning import Evaluation, TrainedPolicy
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from tests.support.sensing import NOISE, sensing

STAGES = (
    *graph.BUILD,
    graph.BY_NAME["variants"],
    graph.BY_NAME["identifiability"],
    *graph.TRAIN,
    graph.BY_NAME["evaluate"],
    graph.BY_NAME["statistics"],
)


WIDE = {"randomisation": {"scale": [0.8, 1.2], "drive_stiffness": [0.8, 1.2], "latency": [0, 0.01]}}
WIDE |= {"training": {"steps": 60_000, "stop_at": 2}}
HIDDEN = {"randomisation": {"drive_damping": [0.6, 1.8], "latency": [0, 0.03]}} | sensing(**NOISE, joint_effort=0.05)
HIDDEN |= {"training": {"steps": 80_000, "stop_at": 2}}
METHODS = {
    "uniform": WIDE,
    **{tier: WIDE | {"curriculum": {"tier": tier}} for tier in ("static", "replay", "editing")},
    **{mode: HIDDEN | {"adaptation": mode} for mode in ("robust", "adaptive")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=list(METHODS), choices=METHODS)
    arguments = parser.parse_args()
    print("| Method | IQM | 95% interval | Successes by seed, of 128 | Seconds a seed | Encoder's variance left |")
    print("|---|---|---|---|---|---|")
    for method in arguments.only:
        with tempfile.TemporaryDirectory() as name:
            create_example(folder := Path(name, "project"), "pick")
            runtime = {"runtime.seeds": list(range(arguments.seeds)), "runtime.backends": ["mujoco"]}
            update_yaml(folder / "request.yaml", METHODS[method] | runtime)
            started = time.monotonic()
            project = open_project(folder)
            Runner(project, InProcess()).advance(STAGES)
        figures = project.ledger.require(Evaluation)
        policies = project.ledger.every(TrainedPolicy).values()
        errors = (
            f"{axis} {statistics.median(policy.encoder_errors[axis] for policy in policies):.0%}"
            for axis in project.ledger.require(Identifiability).adapted
        )
        cells = [method, f"{figures.iqm:.2f}", "{:.2f} to {:.2f}".format(*figures.interval)]
        cells += [", ".join(str(rate.successes) for rate in figures.by_seed.values())]
        cells += [f"{(time.monotonic() - started) / arguments.seeds:.0f}", ", ".join(errors)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
