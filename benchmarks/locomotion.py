"""python -m benchmarks.locomotion [WORD...]: audits Gymnasium's locomotion rewards with only an objective."""

import sys
import tempfile
import time
from pathlib import Path

from tests.external.locomotion import CASES, reward_audit


def main() -> None:
    print("| Environment | Arguments | Verdict | Findings | Best planned score | Seconds |\n|---|---|---|---|---|---|")
    for name, (target, kwargs) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            gate, evidence = reward_audit(name, Path(folder))
        seconds = time.monotonic() - started
        arguments = ", ".join(f"`{key}={value}`" for key, value in kwargs.items())
        findings = ", ".join(f"`{finding.check}`" for finding in gate.findings)
        score = max(episode.score for episode in evidence.planning.episodes)
        print(f"| `{target}` | {arguments} | {gate.verdict} | {findings} | {score:.2f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
