"""What a gate is.

Invariants:
- A gate is a pure function of records: it touches no simulator, file or clock.
- It passes only by making at least one comparison and meeting every one. A comparison with NaN is never met.
- A missing record gives `not_checked`, and a crash `inconclusive`. Neither promotes.
- A check that a probe could not measure is never met, and its gate is at best `not_checked`.
- A probe's remark can turn a failure into a doubt, and never into a pass.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NewType, get_args, get_type_hints

from envassay.gates.wording import excused, for_external_code, with_remarks
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding, GateResult, Remark, Verdict
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Backend
from envassay.manifests.store.conditions import Condition, any_subject, with_physics
from envassay.manifests.store.ledger import Ledger

Phase = Literal["check", "run"]
GateSet = NewType("GateSet", int)
"""The number of a set of rules. A gate that became stricter takes it as a parameter, to judge old releases."""
GATE_SET = GateSet(2)
RuleFunction = Callable[..., Iterable[Finding]]
"""Its parameters name, by type, the records that it reads. It yields its comparisons."""
STOPPED = "The probes stopped before this was measured: see sim-health."
NEEDS_PHYSICS = "parameters"
"""The check that the opaque profile lists as unassessed, inside a gate that it keeps."""


class NotApplicable(Exception):
    """Raised by a gate, with the reason."""


class NotChecked(Exception):
    """Raised by a gate, with what is missing."""


@dataclass(frozen=True)
class Rule:
    function: RuleFunction
    on: Condition
    asks: str
    """The question that stays open for an external environment to which the rule does not apply."""

    def comparisons(self, ledger: Ledger, backend: Backend | None, gate_set: int) -> list[Finding]:
        return list(self.function(*self._arguments(ledger, backend, gate_set)))

    def _arguments(self, ledger: Ledger, backend: Backend | None, gate_set: int) -> Iterator[Any]:
        for name, hint in get_type_hints(self.function).items():
            if name == "return":
                continue
            given = {Ledger: ledger, Thresholds: ledger.settings.thresholds, Backend: backend, GateSet: gate_set}
            if hint in given:
                yield given[hint]
                continue
            kind, *optional = get_args(hint) or (hint,)
            found = ledger.find(kind, backend) or ledger.view(kind, backend)
            if found is None and not optional:
                raise NotChecked(_why_missing(kind, ledger))
            yield found


@dataclass(frozen=True)
class Gate:
    id: str
    rules: list[Rule] = field(default_factory=list)
    per_backend: bool = False
    phase: Phase = "check"
    since: int = 1
    """The first gate set that has it."""
    rank: int | None = None
    """Its place in a report. A gate without one belongs to a single command, and to no release."""
    waits: Condition = lambda _: False
    """Whether it needs a trained policy in this project, although its phase is `check`."""

    def rule(self, on: Condition, asks: str = "") -> Callable[[RuleFunction], RuleFunction]:
        """Add a further rule, for the subjects of which `on` holds."""

        def add(function: RuleFunction) -> RuleFunction:
            self.rules.append(Rule(function, on, asks))
            return function

        return add

    def applies(self, ledger: Ledger) -> bool:
        return any(rule.on(ledger) for rule in self.rules)

    def judge(self, ledger: Ledger, backend: Backend | None, gate_set: int = GATE_SET) -> GateResult:
        remarks = self._remarks(ledger, backend)
        missing = [_sentence(remark) for remark in remarks if remark.kind == "unmeasured"]
        left_out = {remark.check for remark in remarks if remark.kind in ("unmeasured", "inapplicable")}
        comparisons: list[Finding] = []
        rules = [] if "" in left_out else [rule for rule in self.rules if rule.on(ledger)]
        try:
            for rule in rules:
                try:
                    comparisons += rule.comparisons(ledger, backend, gate_set)
                except NotChecked as reason:
                    missing.append(str(reason))
            comparisons = [with_remarks(found, remarks) for found in comparisons if found.check not in left_out]
            if request := ledger.find(ExternalRequest):
                comparisons = for_external_code(excused(found, request.intended) for found in comparisons)
        except NotApplicable as reason:
            return GateResult(id=self.id, backend=backend, verdict="not_applicable", reason=str(reason))
        except Exception as error:
            return GateResult(id=self.id, backend=backend, verdict="inconclusive", reason=f"The gate broke: {error!r}")
        if not comparisons and not missing:
            missing.append("There was nothing to compare.")
        findings = [comparison for comparison in comparisons if comparison.verdict != "pass"]
        return GateResult(
            id=self.id,
            backend=backend,
            verdict=_verdict(findings, missing),
            reason=" ".join(dict.fromkeys(missing)),
            findings=findings,
            passed=[comparison for comparison in comparisons if comparison.verdict == "pass"],
        )

    def _remarks(self, ledger: Ledger, backend: Backend | None) -> list[Remark]:
        remarks = ledger.remarks(self.id, backend)
        if any(remark.check == NEEDS_PHYSICS for remark in remarks) and not with_physics(ledger):
            return [remark for remark in remarks if remark.check != NEEDS_PHYSICS]
        return remarks


REGISTERED: dict[str, Gate] = {}


def gate(id: str, *, on: Condition = any_subject, asks: str = "", **options: Any) -> Callable[[RuleFunction], Gate]:
    """Make a gate from its first rule. The options are the fields of `Gate`, and a `rank` registers it."""

    def make(function: RuleFunction) -> Gate:
        made = Gate(id, [Rule(function, on, asks)], **options)
        if made.rank is not None:
            REGISTERED[id] = made
        return made

    return make


def _verdict(findings: list[Finding], missing: list[str]) -> Verdict:
    if any(finding.verdict == "fail" for finding in findings):
        return "fail"
    if findings:
        return "inconclusive"
    return "not_checked" if missing else "pass"


def _sentence(remark: Remark) -> str:
    return f"{remark.check}: {remark.text}" if remark.check else remark.text


def _why_missing(kind: type, ledger: Ledger) -> str:
    survey = ledger.find(Survey)
    if survey and survey.evidence.breakdown:
        return STOPPED
    return f"No {kind.__name__} record: the stage that writes it did not run."
