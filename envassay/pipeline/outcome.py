"""What a command that judges a project returns, and prints with `--json`."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from envassay.gates.reward_findings import CLOSE_CALL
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
    follows: dict[str, str] = Field(default_factory=dict)
    """For each gate that may block only because another does, that other gate."""


def all_promote(results: Sequence[GateResult]) -> bool:
    return all(result.promotes for result in results)


def may_train(results: Sequence[GateResult]) -> bool:
    """Say whether nothing stands in the way but close calls, which only training can settle."""
    for result in results:
        only_close = result.findings and all(finding.check == CLOSE_CALL for finding in result.findings)
        if not (result.promotes or (only_close and not result.reason)):
            return False
    return True


def status_before_training(results: Sequence[GateResult]) -> Status:
    if all_promote(results):
        return "passed"
    return "incomplete" if may_train(results) else "blocked"
