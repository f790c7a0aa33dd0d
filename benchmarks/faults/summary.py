"""The benchmark's results, with the faults that a user can make apart from those that break envassay itself."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    """One case at one probe seed."""

    name: str
    seed: int
    gate: str | None
    """None for a sound control."""
    patched: bool
    right: bool
    """Whether a fault was caught, or a control passed."""
    alarms: list[str]
    seconds: float

    def __str__(self) -> str:
        if self.right:
            word = "caught" if self.gate else "passed"
        else:
            word = f"{'MISSED' if self.gate else 'FALSE ALARM'} {self.alarms}"
        return f"seed {self.seed}  {self.seconds:5.1f} s  {self.name}: {word}"


def summary(trials: Sequence[Trial]) -> str:
    faults = [trial for trial in trials if trial.gate]
    controls = [trial for trial in trials if not trial.gate]
    false_alarms = sum(not trial.right for trial in controls)
    parts = [
        _table("Faults in a user's files", [trial for trial in faults if not trial.patched]),
        _table("Faults that patch envassay itself", [trial for trial in faults if trial.patched]),
        f"False alarms: {false_alarms} in {len(controls)} runs of {_cases(controls)} controls.",
        *(str(trial) for trial in trials if not trial.right),
    ]
    return "\n" + "\n\n".join(parts)


def _table(title: str, trials: Sequence[Trial]) -> str:
    if not trials:
        return f"{title}: none was run."
    gates = dict.fromkeys(str(trial.gate) for trial in trials)
    rows = [_row(gate, [trial for trial in trials if trial.gate == gate]) for gate in gates]
    header = ["| Gate | Faults | Caught, over all seeds | Median time (s) | Longest (s) |", "|---|---|---|---|---|"]
    return "\n".join([f"{title}:", "", *header, *rows, _row("all", trials)])


def _row(label: str, trials: Sequence[Trial]) -> str:
    times = [trial.seconds for trial in trials]
    caught = f"{sum(trial.right for trial in trials)} of {len(trials)}"
    return f"| {label} | {_cases(trials)} | {caught} | {statistics.median(times):.1f} | {max(times):.1f} |"


def _cases(trials: Sequence[Trial]) -> int:
    return len({trial.name for trial in trials})
