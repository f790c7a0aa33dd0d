"""The gate report: what stands in the way, and for a run that reaches review, all that the card will say."""

from collections.abc import Sequence

from envassay.cards.card import SIMULATION_ONLY, card_sections
from envassay.cards.distribution import adaptation_blocks
from envassay.cards.document import Block, Cell, Document, Heading, Section, Table, Text, shown
from envassay.cards.external import profile_lead, survey_sections
from envassay.cards.fidelity import fidelity_section
from envassay.cards.results import evaluation_section, gate_table, proxy_section, reward_section
from envassay.cards.scope import loosened_thresholds
from envassay.cards.survey import intended_blocks
from envassay.gates.causes import by_cause
from envassay.manifests.evidence.fidelity import CollisionFidelity
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.evidence.release import CardDraft, Decision
from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding, GateResult
from envassay.manifests.store.ledger import Ledger

HEADLINES = {
    "passed": "Passed: every gate of this command promotes.",
    "blocked": "Blocked: nothing can be released until the findings below are mended.",
    "incomplete": "Incomplete: not every gate could be settled.",
    "review_required": "Every gate but the review passes. Nothing is released until a reviewer signs.",
    "proposal": "This reward passed its probes. It requires review, as part of a run, before it can be released.",
    "released": "Released.",
    "rejected": "Rejected by the reviewer.",
}
SHOWN_FINDINGS = 3


def render_report(
    ledger: Ledger,
    status: str,
    results: Sequence[GateResult],
    error: str | None,
    figures: Sequence[Section],
    review: Sequence[Section] = (),
) -> bytes:
    lead: list[Block] = [Text(HEADLINES[status], status), *([Text(error)] if error else [])]
    findings = _findings_by_cause(results)
    sections = [section for section in (Section("Findings", findings), *review) if section.blocks]
    evidence = [*figures, Section("Gates", [gate_table(results), _comparisons(results)])]
    if ledger.find(CardDraft):
        lead.append(Text(f"{SIMULATION_ONLY} The evidence under review is {ledger.content_digest(Decision)}."))
        if ledger.subject == "external":
            lead += profile_lead(ledger)
        sections += [*evidence, *card_sections(ledger)] if findings else [*card_sections(ledger), *evidence]
    elif ledger.subject == "external":
        sections += [*evidence, *_external_so_far(ledger, results)]
    else:
        sections += evidence
        sections += [fidelity_section(ledger)] if ledger.find(CollisionFidelity) else []
        scored = [backend for backend in ledger.backends if ledger.find(RewardScores, backend)]
        sections += [reward_section(ledger, backend) for backend in scored]
        sections += [evaluation_section(ledger), proxy_section(ledger)] if ledger.find(Evaluation) else []
        if (audit := ledger.find(Identifiability)) and audit.axes:
            sections.append(Section("Identifiability", adaptation_blocks(ledger)))
        sections.append(Section("Loosened thresholds", loosened_thresholds(ledger)))
    return Document(
        f"{'Review' if status == 'review_required' else 'Gate report'}: {ledger.settings.name}", lead, sections
    ).html()


def _external_so_far(ledger: Ledger, results: Sequence[GateResult]) -> list[Section]:
    sections = []
    if intended := intended_blocks(results):
        sections.append(Section("Declared as intended", intended))
    if ledger.find(Evaluation):
        sections.append(evaluation_section(ledger))
    if ledger.find(Survey):
        sections += survey_sections(ledger)
    return [*sections, Section("Loosened thresholds", loosened_thresholds(ledger))]


def quantity(value: Cell, finding: Finding) -> str:
    return value[:24] if isinstance(value, str) and len(value) == 64 else f"{shown(value)} {finding.unit}".strip()


def _findings_by_cause(results: Sequence[GateResult]) -> list[Block]:
    ordered, follows = by_cause(results)
    blocks: list[Block] = []
    for cause in (result for result in ordered if result.findings and result.label not in follows):
        blocks += _findings(cause)
        following = [result for result in ordered if result.findings and follows.get(result.label) == cause.label]
        rows = [
            (result.id, result.verdict, found.message, found.fix) for result in following for found in result.findings
        ]
        if rows:
            summary = f"What may follow from this: {', '.join(dict.fromkeys(result.id for result in following))}"
            blocks.append(Table(("Gate", "Verdict", "Finding", "What to do"), rows, folded=summary))
    return blocks


def _findings(result: GateResult) -> list[Block]:
    rows = [(f.check, f.message, quantity(f.measured, f), quantity(f.limit, f), f.fix) for f in result.findings]
    header = ("Check", "Finding", "Measured", "Limit", "What to do")
    where = f" on {result.backend}" if result.backend else ""
    first = rows[:SHOWN_FINDINGS]
    rest = rows[SHOWN_FINDINGS:]
    blocks: list[Block] = [Heading(f"{result.id}{where}: {result.verdict}", result.verdict), Table(header, first)]
    return [*blocks, Table(header, rest, folded=f"{len(rest)} more")] if rest else blocks


def _comparisons(results: Sequence[GateResult]) -> Table:
    rows = [
        (result.id, result.backend or "", met.message, quantity(met.measured, met), quantity(met.limit, met))
        for result in results
        for met in result.passed
        if not met.intended
    ]
    return Table(("Gate", "Backend", "What", "Measured", "Limit"), rows, folded="Every comparison that was met")
