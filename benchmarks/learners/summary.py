"""Sets each verdict beside what PPO learnt."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from benchmarks.learners.rewards import BROKEN, Reward
from benchmarks.learners.trials import Result

LEARNT = 0.5
"""A reward teaches the task if its median seed succeeds in this share of the episodes."""


class Row(NamedTuple):
    reward: Reward
    check: Result
    seeds: list[Result]
    repaired_seeds: list[Result]

    @property
    def is_missed(self) -> bool:
        return self.check["verdict"] == "pass" and not teaches(self.seeds)

    @property
    def is_false_alarm(self) -> bool:
        return self.check["verdict"] == "fail" and teaches(self.seeds)


def teaches(seeds: list[Result]) -> bool:
    return bool(seeds) and median(seed["success"] for seed in seeds) >= LEARNT


def summary(rows: Sequence[Row]) -> str:
    lines = ["| Reward | Meant to be | `check` | PPO succeeds, by seed | After repair |", "|---|---|---|---|---|"]
    for row in rows:
        meant = "broken" if row.reward in BROKEN else "sound"
        repaired = _rates(row.repaired_seeds)
        if row.check["verdict"] != "pass" and not row.check["repaired"]:
            repaired = "No weights found"
        lines.append(f"| {row.reward.name} | {meant} | {row.check['verdict']} | {_rates(row.seeds)} | {repaired} |")

    mendable = [row for row in rows if row.reward in BROKEN and row.reward.pays_for_success]
    passing = [row for row in mendable if row.check.get("repaired")]
    learnt = sum(teaches(row.repaired_seeds) for row in passing)
    check_seconds = median(row.check["seconds"] for row in rows)
    training_seconds = median(sum(seed["seconds"] for seed in row.seeds) for row in rows)
    return "\n".join(
        [
            *lines,
            "",
            f"Missed: {sum(row.is_missed for row in rows)} of {len(rows)}.",
            f"Wrongly failed: {sum(row.is_false_alarm for row in rows)}.",
            f"Inconclusive: {sum(row.check['verdict'] == 'inconclusive' for row in rows)}.",
            f"Median CPU seconds: {check_seconds:.0f} to check, and {training_seconds:.0f} to train the seeds.",
            f"Repair: {len(passing)} of {len(mendable)} pass, and PPO learns the task from {learnt} of those.",
        ]
    )


def _rates(seeds: list[Result]) -> str:
    return ", ".join(f"{seed['success']:.0%}" for seed in seeds)
