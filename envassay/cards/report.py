"""The gate report: what stands in the way, and for a run that reaches review, all that the card will say."""

from collections.abc import Sequence
from dataclasses import dataclass

from envassay.cards.blocks import Block, Link, Note, Text, joined
from envassay.cards.card import LAST_PART, card_sections
from envassay.cards.distribution import adaptation_blocks
from envassay.cards.document import Document, Section, in_part
from envassay.cards.evaluation import evaluation_section, failures_section
from envassay.cards.external import survey_sections
from envassay.cards.fidelity import fidelity_section
from envassay.cards.findings import Illustration, cause_blocks, met_comparisons, other_findings_section, root_cause
from envassay.cards.replay import Read
from envassay.cards.results import gate_blocks, proxy_section, reward_section
from envassay.cards.scope import loosened_thresholds
from envassay.cards.summary import summary_blocks
from envassay.cards.survey import intended_blocks
from envassay.manifests.evidence.fidelity import CollisionFidelity
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.evidence.release import CardDraft, Decision
from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.store.ledger import Ledger

HEADLINES = {
    "passed": "Passed: no gate of this command has a finding.",
    "blocked": "Blocked: nothing can be released until this is mended.",
    "incomplete": "Incomplete: not every gate could be settled.",
    "review_required": "Awaiting review. Every other gate passes, and nothing is released until a reviewer signs.",
    "proposal": "This reward passed its probes. It requires review, as part of a run, before it can be released.",
    "released": "Released.",
    "rejected": "Rejected by the reviewer.",
}
REVIEWED = ("review_required", "released", "rejected")


@dataclass(frozen=True)
class Report:
    ledger: Ledger
    read: Read
    status: str
    results: Sequence[GateResult]
    error: str | None = None
    illustrations: Sequence[Illustration] = ()
    review: Sequence[Section] = ()
    card: Link | None = None
    """The card of the release, if this evidence has one."""
    index: Link | None = None

    def html(self) -> bytes:
        ledger = self.ledger
        lead: list[Block] = [Text(self._headline(), self.status, self.card)]
        if self.error:
            lead.append(Text(self.error))
        sections = []
        if self.status not in REVIEWED:
            lead += cause_blocks(self.results, self.illustrations)
            sections.append(other_findings_section(self.results, self.illustrations))
        gates = [*gate_blocks(self.results), met_comparisons(self.results)]
        if ledger.find(CardDraft):
            if self.status in REVIEWED:
                lead += summary_blocks(ledger, self.read)
            evidence = Note(f"The evidence under review is {ledger.content_digest(Decision)}.")
            sections += [*self.review, *card_sections(ledger, self.read, [*gates, evidence])]
        else:
            sections += in_part("Evidence", *self._so_far())
            loosened = Section("Loosened thresholds", loosened_thresholds(ledger))
            sections += in_part(LAST_PART, loosened, Section("Gates", gates))
        kind = "Review" if self.status in REVIEWED else "Gate report"
        return Document(kind, ledger.settings.name, lead, sections, up=self.index).html()

    def _headline(self) -> str:
        decision = self.ledger.find(Decision)
        if decision and self.status in ("released", "rejected"):
            when = f"{decision.decided_at:%Y-%m-%d at %H:%M} UTC"
            if self.status == "rejected":
                return f"Rejected by {decision.reviewer} on {when}: {decision.reason}"
            return f"Released, as approved by {decision.reviewer} on {when}."
        if self.status == "blocked" and (cause := root_cause(self.results)):
            others = {result.id for result in self.results if result.findings} - {cause.id}
            also = f" There are also findings from {joined(sorted(others))}." if others else ""
            return f"Blocked by {cause.id}.{also}"
        return HEADLINES[self.status]

    def _so_far(self) -> list[Section]:
        ledger = self.ledger
        sections = []
        if ledger.find(Evaluation):
            sections += [evaluation_section(ledger), failures_section(ledger, self.read)]
        if ledger.subject == "external":
            if ledger.find(Survey):
                sections += survey_sections(ledger)
            return [*sections, Section("Declared as intended", intended_blocks(self.results))]
        sections += [reward_section(ledger, each) for each in ledger.backends if ledger.find(RewardScores, each)]
        if ledger.find(Evaluation):
            sections.append(proxy_section(ledger))
        if ledger.find(CollisionFidelity):
            has_maps = any(each.gate == "collision-fidelity" for each in self.illustrations)
            sections.append(fidelity_section(ledger, None if has_maps else self.read))
        if (audit := ledger.find(Identifiability)) and audit.axes:
            sections.append(Section("Identifiability", adaptation_blocks(ledger)))
        return sections
