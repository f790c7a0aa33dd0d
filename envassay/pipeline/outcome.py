"""What a command that judges a project returns, and prints with `--json`."""

from typing import Literal

from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.record import Record
from envassay.pipeline.runner import StageRun

Status = Literal["passed", "incomplete", "blocked", "review_required", "released", "rejected"]


class Outcome(Record):
    status: Status
    gates: tuple[GateResult, ...]
    stages: tuple[StageRun, ...] = ()
    report: str | None = None
    release: str | None = None
    notes: tuple[str, ...] = ()


def all_promote(results: list[GateResult]) -> bool:
    return all(result.promotes for result in results)
