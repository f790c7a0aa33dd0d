"""python -m benchmarks.posterior [--trials 20]: how often the 90% interval covers values that were hidden in a log."""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.sim.torch_settings import isolated_torch
from tests.support.rollout_logs import trial

SCENES = {"pick": {}, "push": {}, "open": {"asset_joint_friction": [0, 4], "drive_stiffness": [0.8, 1.2]}}


@isolated_torch()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--only", nargs="+", default=list(SCENES), choices=SCENES)
    arguments = parser.parse_args()
    print(
        "| Example | Axis | Covered | Width over the prior's: median, largest | Reported as | Check passed | Seconds |"
    )
    print("|---|---|---|---|---|---|---|")
    for example in arguments.only:
        with tempfile.TemporaryDirectory() as name:
            create_example(folder := Path(name, "project"), example)
            update_yaml(folder / "request.yaml", {"randomisation": SCENES[example], "runtime.backends": ["mujoco"]})
            started = time.monotonic()
            trials = [trial(folder, seed) for seed in range(arguments.trials)]
        seconds = (time.monotonic() - started) / len(trials)
        passed = sum(r.status == "passed" for _, r in trials)
        for found in zip(*(result.posterior.axes for _, result in trials), strict=True):
            truths = [hidden[found[0].name] for hidden, _ in trials]
            widths = [axis.width_share for axis in found]
            covered = sum(a.interval[0] <= truth <= a.interval[1] for a, truth in zip(found, truths, strict=True))
            words = ", ".join(f"{word} {count}" for word, count in Counter(a.finding for a in found).most_common())
            cells = (example, found[0].name, f"{covered} of {len(trials)}")
            cells += (f"{statistics.median(widths):.2f}, {max(widths):.2f}", words, str(passed), f"{seconds:.0f}")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
