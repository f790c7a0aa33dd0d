"""Writes the gate report, with the figures that explain its findings."""

from collections.abc import Sequence
from pathlib import Path

from envassay.cards.fidelity import heat_map_section
from envassay.cards.report import render_report
from envassay.manifests.fidelity import CollisionFidelity
from envassay.manifests.store import write_atomically
from envassay.manifests.verdicts import GateResult
from envassay.pipeline.project import Project
from envassay.pipeline.replays import replay_section, worst_exploit


def write_report(
    project: Project, path: Path, status: str, results: Sequence[GateResult], error: str | None = None
) -> Path:
    exploit = None if error else worst_exploit(project.ledger)
    figures = [replay_section(project, exploit, "The exploit")] if exploit else []
    if project.ledger.find(CollisionFidelity) and not error:
        figures.append(heat_map_section(project.ledger, project.store.get))
    write_atomically(path, render_report(project.ledger, status, results, error, figures))
    return path
