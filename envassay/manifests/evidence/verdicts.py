"""What gates conclude."""

from typing import Literal

from envassay.manifests.record import Backend, Record

Verdict = Literal["pass", "fail", "inconclusive", "not_checked", "not_applicable"]


RemarkKind = Literal["unmeasured", "inapplicable", "doubt", "detail"]


class Remark(Record):
    """What a probe knows about one of a gate's checks, or about all of them, beside the number."""

    gate: str
    check: str
    kind: RemarkKind
    text: str


class Finding(Record):
    """One comparison. `message` says what was measured when it passes, and what is wrong when it does not."""

    check: str
    message: str
    measured: float | str
    limit: float | str
    unit: str = ""
    fix: str
    verdict: Literal["pass", "fail", "inconclusive"]
    about: tuple[str, ...] = ()
    """The channels, bodies or quantities that it is about, for a finding that can be declared as intended."""
    intended: str = ""
    """The reason that was declared for it. Its limit is not met, and it passes."""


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

    @property
    def intended(self) -> list[Finding]:
        """The findings that pass only because they were declared."""
        return [finding for finding in self.passed if finding.intended]
