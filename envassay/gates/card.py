"""The card renders from this evidence, with every section that a reviewer needs."""

from collections.abc import Iterator

from envassay.gates.findings import equal
from envassay.gates.gate import gate
from envassay.manifests.evidence.release import CardDraft, Decision
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.store.conditions import built
from envassay.manifests.store.ledger import Ledger

SECTIONS = (
    "Intended use",
    "Out of scope",
    "Not checked",
    "Loosened thresholds",
    "Scene",
    "Runtime identity",
    "Randomisation",
    "Reward report",
    "Training",
    "Evaluation",
    "Proxy audit",
    "Safety",
    "Known sim-to-real gaps",
    "Lineage",
)
EXTERNAL_SECTIONS = (
    "Not assessed",
    "Declared as intended",
    "Loosened thresholds",
    "Intended use",
    "Environment",
    "Randomisation",
    "Reward report",
    "Training",
    "Evaluation",
    "Safety",
    "Lineage",
)
FIX = "Run with `--rerun card`."


@gate("card", rank=220, phase="run")
def card(draft: CardDraft, ledger: Ledger) -> Iterator[Finding]:
    yield equal(
        "evidence", "The evidence behind the card", draft.evidence, ledger.content_digest(CardDraft, Decision), fix=FIX
    )
    for section in SECTIONS if built(ledger) else EXTERNAL_SECTIONS:
        yield equal(
            "section",
            f"The section {section}",
            "present" if section in draft.sections else "absent",
            "present",
            fix=FIX,
        )
