"""What gates conclude."""

from typing import Literal

from envassay.manifests.record import Backend, Record

Verdict = Literal["pass", "fail", "inconclusive", "not_checked", "not_applicable"]


class Finding(Record):
    """One comparison. `message` says what was measured when it passes, and what is wrong when it does not."""

    check: str
    message: str
    measured: float | str
    limit: float | str
    unit: str = ""
    fix: str
    verdict: Literal["pass", "fail", "inconclusive"]


class GateResult(Record):
    id: str
    backend: Backend | None
    verdict: Verdict
    reason: str = ""
    """Why the gate was not checked or does not apply."""
    findings: tuple[Finding, ...] = ()
    passed: tuple[Finding, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.id}:{self.backend}" if self.backend else self.id

    @property
    def promotes(self) -> bool:
        return self.verdict in ("pass", "not_applicable")
