"""Writes the gate report, with the figures that explain its findings."""

from collections.abc import Sequence
from pathlib import Path

from envassay.cards.document import Section
from envassay.cards.fidelity import heat_map_section
from envassay.cards.report import render_report
from envassay.cards.review import changes_section, decision_section, decisions_section
from envassay.manifests.evidence.fidelity import CollisionFidelity
from envassay.manifests.evidence.release import CardDraft
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs import folders
from envassay.manifests.signing.decisions import signed_decisions
from envassay.manifests.signing.signers import principal_of
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.project import Project
from envassay.pipeline.replays import replay_section, worst_exploit
from envassay.pipeline.snapshots import since_last_release


def write_report(
    project: Project, path: Path, status: str, results: Sequence[GateResult], error: str | None = None
) -> Path:
    exploit = None if error else worst_exploit(project.ledger)
    figures = [replay_section(project, exploit, "The exploit")] if exploit else []
    if project.ledger.find(CollisionFidelity) and not error:
        figures.append(heat_map_section(project.ledger, project.store.get))
    review = _review_sections(project, status, results) if project.ledger.find(CardDraft) and not error else []
    write_atomically(path, render_report(project.ledger, status, results, error, figures, review))
    return path


def _review_sections(project: Project, status: str, results: Sequence[GateResult]) -> list[Section]:
    release, changes = since_last_release(project, results) or (None, [])
    signers = project.folder / folders.SIGNERS
    decisions = [
        decision.model_copy(update={"reviewer": principal_of(key, signers, decision.decided_at) or "an unlisted key"})
        for decision, key in signed_decisions(project.out)
    ]
    return [
        decision_section(project.ledger, may_sign=status in ("review_required", "rejected")),
        changes_section(release.name if release else None, changes),
        decisions_section(decisions),
    ]
