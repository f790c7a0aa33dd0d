"""What a gate is.

Invariants:
- A gate is a pure function of records: it touches no simulator, file or clock.
- It passes only by making at least one comparison and meeting every one. A comparison with NaN is never met.
- A missing record gives `not_checked`, and a crash `inconclusive`. Neither promotes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NewType, get_args, get_type_hints

from envassay.manifests.evidence.verdicts import Finding, GateResult, Verdict
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Backend
from envassay.manifests.store.ledger import Ledger

Phase = Literal["check", "run"]
GateSet = NewType("GateSet", int)
"""The number of a set of rules. A gate that became stricter takes it as a parameter, to judge old releases."""
GATE_SET = GateSet(2)


class NotApplicable(Exception):
    """Raised by a gate, with the reason."""


class NotChecked(Exception):
    """Raised by a gate, with what is missing."""


@dataclass(frozen=True)
class Gate:
    id: str
    function: Callable[..., Iterable[Finding]]
    per_backend: bool
    phase: Phase
    since: int
    """The first gate set that has it."""

    def judge(self, ledger: Ledger, backend: Backend | None, gate_set: int = GATE_SET) -> GateResult:
        try:
            comparisons = list(self.function(*self._arguments(ledger, backend, gate_set)))
            if not comparisons:
                raise NotChecked("There was nothing to compare.")
        except NotApplicable as reason:
            return GateResult(id=self.id, backend=backend, verdict="not_applicable", reason=str(reason))
        except NotChecked as reason:
            return GateResult(id=self.id, backend=backend, verdict="not_checked", reason=str(reason))
        except Exception as error:
            return GateResult(id=self.id, backend=backend, verdict="inconclusive", reason=f"The gate broke: {error!r}")
        findings = [comparison for comparison in comparisons if comparison.verdict != "pass"]
        verdict: Verdict = (
            "fail" if any(f.verdict == "fail" for f in findings) else "inconclusive" if findings else "pass"
        )
        passed = [comparison for comparison in comparisons if comparison.verdict == "pass"]
        return GateResult(id=self.id, backend=backend, verdict=verdict, findings=findings, passed=passed)

    def _arguments(self, ledger: Ledger, backend: Backend | None, gate_set: int) -> Iterable[Any]:
        for name, hint in get_type_hints(self.function).items():
            if name == "return":
                continue
            given = {Ledger: ledger, Thresholds: ledger.request.thresholds, Backend: backend, GateSet: gate_set}
            kind, *optional = get_args(hint) or (hint,)
            found = given[hint] if hint in given else ledger.find(kind, backend)
            if found is None and not optional:
                raise NotChecked(f"No {kind.__name__} record: the stage that writes it did not run.")
            yield found


def gate(
    id: str, *, per_backend: bool = False, phase: Phase = "check", since: int = 1
) -> Callable[[Callable[..., Iterable[Finding]]], Gate]:
    """The function's parameters name, by type, the records it reads; it yields its comparisons."""
    return lambda function: Gate(id, function, per_backend, phase, since)


def expect(
    met: bool,
    check: str,
    what: str,
    measured: float | str,
    limit: float | str,
    *,
    fix: str,
    unit: str = "",
    problem: str | None = None,
    doubtful: bool = False,
) -> Finding:
    """`doubtful` marks a miss as too little evidence rather than as a fault."""
    shown = [f"{v:.3g} {unit}".strip() if isinstance(v, float | int) else v for v in (measured, limit)]
    return Finding(
        check=check,
        message=what if met else problem or f"{what} is {shown[0]}, against a limit of {shown[1]}.",
        measured=measured,
        limit=limit,
        unit=unit,
        fix="" if met else fix,
        verdict="pass" if met else "inconclusive" if doubtful else "fail",
    )


def at_most(check: str, what: str, measured: float, limit: float, **details: Any) -> Finding:
    return expect(measured <= limit, check, what, measured, limit, **details)


def at_least(check: str, what: str, measured: float, limit: float, **details: Any) -> Finding:
    return expect(measured >= limit, check, what, measured, limit, **details)


def equal(check: str, what: str, measured: float | str, wanted: float | str, **details: Any) -> Finding:
    return expect(measured == wanted, check, what, measured, wanted, **details)


INTERNAL = "The environment does not behave as declared. Do not train on it; report this with the project."
"""The fix for a fault that no setting of the request can cause."""
