"""Tells Prefect's UI how a served run went: in its log, in its artifacts and in the message of its state."""

import logging
import os
from pathlib import Path
from urllib.parse import quote

from prefect.artifacts import create_link_artifact, create_table_artifact

from envassay.cards.review import signing_command
from envassay.manifests.evidence.release import CARDS
from envassay.manifests.evidence.verdicts import GateResult
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.prefect.run_log import log

PAGES_URL = "ENVASSAY_PAGES_URL"
SHOWN_FINDINGS = 3


def page_url(name: str, inside: str) -> str:
    return f"{os.environ[PAGES_URL]}/{quote(name)}/{inside}"


def page_of(name: str, outcome: Outcome) -> str:
    if outcome.release:
        return page_url(name, f"releases/{Path(outcome.release).name}/{CARDS['html']}")
    return page_url(name, "reports/run.html")


def summary(name: str, outcome: Outcome) -> str:
    """Sum a run up for its log. The notes hold a rejection, with who made it and why."""
    blocking = [result.label for result in _open_gates(outcome) if result.id != "review"]
    reused = f"{sum(stage.reused for stage in outcome.stages)} of {len(outcome.stages)} stages reused."
    parts = [f"Not passed: {', '.join(blocking)}."] if blocking else []
    where = f"Release: {outcome.release}" if outcome.release else f"Report: {outcome.report}"
    return "\n".join([*parts, *outcome.notes, reused, where, f"Page: {page_of(name, outcome)}"])


def review_request(name: str, outcome: Outcome, folder: Path, evidence: str) -> str:
    commands = [signing_command(decision, folder, evidence) for decision in ("approve", "reject")]
    return "It awaits review.\n{}\nTo sign: {}\nTo refuse: {}".format(summary(name, outcome), *commands)


def publish(name: str, outcome: Outcome) -> None:
    """Log the gates that do not pass, and publish the rest as tables, whose cells the UI shows as text."""
    for result in _open_gates(outcome):
        for finding in result.findings[:SHOWN_FINDINGS] if result.id != "review" else ():
            level = logging.ERROR if finding.verdict == "fail" else logging.WARNING
            log(f"{result.label}: {finding.message} Fix: {finding.fix}", level)
    key = name.lower().replace("_", "-")
    ordered = sorted(outcome.gates, key=lambda result: (result.promotes, not result.findings))
    gates = [{"gate": result.label, "verdict": result.verdict, "findings": _findings(result)} for result in ordered]
    what = "The card" if outcome.release else "The report"
    create_link_artifact(page_of(name, outcome), f"{what} of {name}", key=f"{key}-page", description=what)
    create_table_artifact(gates, key=f"{key}-gates", description="Gates")
    create_table_artifact([stage.model_dump() for stage in outcome.stages], key=f"{key}-stages", description="Stages")
    if outcome.notes:
        create_table_artifact([{"note": note} for note in outcome.notes], key=f"{key}-notes", description="Notes")


def _open_gates(outcome: Outcome) -> list[GateResult]:
    return [result for result in outcome.gates if result.verdict in ("fail", "inconclusive")]


def _findings(result: GateResult) -> str:
    return " ".join(finding.message for finding in result.findings[:SHOWN_FINDINGS]) or result.reason
