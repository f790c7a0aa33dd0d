"""python -m benchmarks.coverage [--trials N]: how often each 95% interval of the evaluation holds the true value."""

import argparse

from tests.support.coverage import (
    POPULATIONS,
    measure,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| The seeds' true rates | Interval over seeds | The same, with shared hard starts | The IQM's bootstrap |")
    print("|---|---|---|---|")
    for name, population in POPULATIONS.items():
        independent = measure(population, trials)
        shared = measure(population, trials, shared_starts=True)
        print(f"| {name} | {independent.over_seeds:.0%} | {shared.over_seeds:.0%} | {independent.bootstrap:.0%} |")


if __name__ == "__main__":
    main()
