"""python -m benchmarks.audits [WORD...]: audits the public environments whose names hold a word, or all of them."""

import os
import re
import sys
import time
from collections import Counter
from pathlib import Path

from tests.external.cases import CASES
from tests.external.environments import python_of


def main() -> None:
    print("| Environment | Gates passed, of 8 | Findings | Seconds | CPU seconds |\n|---|---|---|---|---|")
    for name, case in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        if not python_of(case.peer).exists():
            print(f"| {name} | | not run: there is no {python_of(case.peer)} | | |")
            continue
        started = time.monotonic()
        before = os.times()
        result = case.audit(Path("envassay-audit", re.sub(r"\W+", "-", name)))
        seconds = time.monotonic() - started
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        checks = Counter(
            f"`{finding['check']}`" + ("" if finding["verdict"] == "fail" else " (inconclusive)")
            for gate in result["gates"]
            for finding in gate["findings"]
        )
        found = ", ".join(f"{check} ×{count}" if count > 1 else check for check, count in checks.items())
        passed = sum(gate["verdict"] == "pass" for gate in result["gates"])
        print(f"| {name} | {passed} | {result.get('error', found or 'none')} | {seconds:.0f} | {cpu:.0f} |", flush=True)


if __name__ == "__main__":
    main()
