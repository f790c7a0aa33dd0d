"""python -m benchmarks.check_times: how long `envassay check` takes on the pick example, as a user runs it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.faults.reward_faults import SHAPED
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example


def timed(label: str, folder: Path) -> None:
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "envassay", "check", folder], capture_output=True, check=True)
    print(f"| {label} | {time.monotonic() - started:.1f} |", flush=True)


def main() -> None:
    print("| `check` | Seconds |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        create_example(folder := Path(name, "project"), "pick")
        timed("From nothing", folder)
        update_yaml(folder / "request.yaml", {"rewards": SHAPED})
        timed("After a reward edit", folder)
        timed("Unchanged", folder)


if __name__ == "__main__":
    main()
