"""The report of an audit: what was found, what could not be measured, and what was audited."""

import json
from collections.abc import Iterator

from envassay.cards.document import Block, Bullets, Cell, Document, Heading, Section, Table, Text, shown
from envassay.manifests.evidence.survey import Audit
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
    sections = [
        *([Section("Findings", findings)] if findings else []),
        Section("Gates", list(_gates(audit))),
        *_attack(audit),
        *_randomness(audit),
        Section("What was audited", list(_subject(audit))),
    ]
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
    met_rows = [(result.id, met.message, *_numbers(met)) for result in audit.gates for met in result.passed]
    yield Table(("Gate", "What", "Measured", "Limit"), met_rows, folded="Every comparison that was met")


def _attack(audit: Audit) -> Iterator[Section]:
    if (attack := audit.evidence.attack) and attack.cheats:
        cheats = sorted(attack.cheats, key=lambda cheat: -cheat.best.margin)
        rows = [(c.name, c.episodes, c.seed, c.best.outcome, c.best.total, c.best.oracle_total) for c in cheats]
        header = ("Cheat", "Episodes", "Seed", "Ends in", "Return", "The oracle's")
        text = (
            f"The oracle is {audit.request.policy}, which succeeded from {attack.compared_starts} of {attack.starts} "
            f"starts. Each row is a cheat's best failing episode, at γ = {audit.request.gamma:g}. "
            "A search that finds nothing does not prove that there is nothing to find."
        )
        blocks: list[Block] = [Text(text), Table(header, rows, ["fail" * cheat.best.is_exploit for cheat in cheats])]
        if attack.cycle_gain is None:
            blocks.append(
                Text("No stall stopped dead, so cycles were compared only with the oracle, not with resting.")
            )
        yield Section("Reward attack", blocks)


def _randomness(audit: Audit) -> Iterator[Section]:
    if (measured := audit.evidence.randomness) and measured.varied:
        text = f"{len(measured.varied)} quantities differed over {measured.resets} resets. Any other was constant."
        rows = [(each.name, each.low, each.high) for each in measured.varied]
        table = Table(("Quantity", "Least", "Most"), rows, folded="Their ranges")
        yield Section("What a reset draws", [Text(text), table])


def _subject(audit: Audit) -> Iterator[Block]:
    request = audit.request
    about = audit.evidence.description
    rows: list[tuple[str, Cell]] = [("Target", request.target)]
    rows += [("Arguments", json.dumps(request.kwargs, ensure_ascii=False))] if request.kwargs else []
    if about:
        rows += [
            ("Kind", about.kind + (f", {about.worlds} worlds" if about.worlds > 1 else "")),
            ("Observation", ", ".join(f"{part.name} ({part.size})".strip() for part in about.parts)),
            ("Action", f"{about.action_size} {'discrete' if about.discrete else 'continuous'}"),
            ("Declared time limit", f"{about.limit} steps" if about.limit else "none"),
            ("Success signal", f'info["{about.success_key}"]' if about.success_key else "none found"),
            ("MuJoCo state", "not reachable" if about.timestep is None else "reachable"),
            ("Versions", ", ".join(f"{name} {version}" for name, version in about.versions.items())),
        ]
    steps = sum(health.steps for health in audit.evidence.health.values())
    yield Table(
        ("What", "Value"), [*rows, ("Effort", f"{steps:,} steps; {request.resets} starts from seed {request.seed}")]
    )
    if about and about.notes:
        yield Bullets(about.notes)
