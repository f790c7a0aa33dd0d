"""The card renders from this evidence, with every section that a reviewer needs."""

from collections.abc import Iterator

from envassay.gates.gate import equal, gate
from envassay.manifests.evidence.release import CardDraft, Decision
from envassay.manifests.evidence.verdicts import Finding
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
FIX = "Run with `--rerun card`."


@gate("card", phase="run")
def card(draft: CardDraft, ledger: Ledger) -> Iterator[Finding]:
    yield equal(
        "evidence", "The evidence behind the card", draft.evidence, ledger.content_digest(CardDraft, Decision), fix=FIX
    )
    for section in SECTIONS:
        yield equal(
            "section",
            f"The section {section}",
            "present" if section in draft.sections else "absent",
            "present",
            fix=FIX,
        )
