"""The report of an audit: what was found, what could not be measured, and what was audited."""

from collections.abc import Iterator

from envassay.cards.document import Block, Document, Heading, Section, Table, Text, shown
from envassay.cards.survey import drawn_blocks, intended_blocks, reward_blocks, subject_blocks
from envassay.manifests.evidence.survey import Audit, AuditRequest
from envassay.manifests.evidence.verdicts import Finding, GateResult

HEADLINES = {
    "passed": "Passed: every gate of the audit was measured, and none has a finding.",
    "incomplete": "Incomplete: no fault was proven, but some gates could not be settled.",
    "blocked": "Blocked: the audit found faults.",
}
SCOPE = (
    "An audit is no release. It does not look at the evidence behind the assets, collision shapes, safety limits, "
    "privileged observations or what a learner achieves."
)
SHOWN_FINDINGS = 4


def render_audit(audit: Audit) -> bytes:
    findings = [block for result in audit.gates if result.findings for block in _findings(result)]
    request = audit.request
    loosened = [(name, value, default) for name, (value, default) in request.declared.thresholds.loosened().items()]
    sections = [
        Section("Findings", findings),
        Section("Declared as intended", intended_blocks(audit.gates)),
        Section("Loosened thresholds", [Table(("Threshold", "Used", "Default"), loosened)] if loosened else []),
        Section("Gates", list(_gates(audit))),
        Section("Reward attack", reward_blocks(audit.evidence, request.gamma)),
        Section("What a reset draws", drawn_blocks(audit.evidence)),
        Section("What was audited", [*subject_blocks(request, audit.evidence), Text(_method(request))]),
    ]
    sections = [section for section in sections if section.blocks]
    lead = [Text(HEADLINES[audit.status], audit.status), Text(SCOPE)]
    return Document(f"Audit: {audit.request.target}", lead, sections).html()


def _numbers(finding: Finding) -> list[str]:
    return [f"{shown(value)}\N{NO-BREAK SPACE}{finding.unit}".strip() for value in (finding.measured, finding.limit)]


def _findings(result: GateResult) -> Iterator[Block]:
    header = ("Check", "Finding", "Measured", "Limit", "What to do")
    ordered = sorted(result.findings, key=lambda finding: finding.verdict != "fail")
    rows = [(finding.check, finding.message, *_numbers(finding), finding.fix) for finding in ordered]
    yield Heading(f"{result.id}: {result.verdict}", result.verdict)
    yield Table(header, rows[:SHOWN_FINDINGS])
    if rest := rows[SHOWN_FINDINGS:]:
        yield Table(header, rest, folded=f"{len(rest)} more")


def _gates(audit: Audit) -> Iterator[Block]:
    rows = []
    for result in audit.gates:
        compared = len(result.passed) + len(result.findings)
        met = f"{len(result.passed)} of {compared} comparisons met." if compared else ""
        rows.append((result.id, result.verdict.replace("_", " "), f"{met} {result.reason}".strip()))
    yield Table(("Gate", "Verdict", "Basis, and what would enable the rest"), rows, [g.verdict for g in audit.gates])
    aside = [
        (remark.gate, remark.check, remark.text)
        for remark in audit.evidence.remarks
        if remark.kind == "inapplicable" or (remark.kind == "detail" and not remark.check)
    ]
    if aside:
        yield Table(("Gate", "Check", "Note"), aside, folded="Checks that do not apply, and other notes")
    met_rows = [
        (result.id, met.message, *_numbers(met)) for result in audit.gates for met in result.passed if not met.intended
    ]
    yield Table(("Gate", "What", "Measured", "Limit"), met_rows, folded="Every comparison that was met")


def _method(request: AuditRequest) -> str:
    return f"{request.objective} The probes sampled {request.resets} starts from seed {request.seed}."
