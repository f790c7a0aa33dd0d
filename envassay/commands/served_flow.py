"""The flow that a schedule fires. It suspends at review; whoever resumes it, only a signed decision moves it on."""

import os
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from prefect import flow, suspend_flow_run
from prefect.artifacts import create_table_artifact
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Failed

from envassay.commands.run import run
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.release import Decision, PendingReview
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.flows import ServedProject, TaskRunner, read_flows
from envassay.manifests.signing.decisions import PENDING, WAITING, decision_names, read_if_sound, signed_decisions
from envassay.manifests.store.objects import write_atomically
from envassay.manifests.store.runs import Waiting
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.prefect.cluster import on_cluster
from envassay.pipeline.prefect.flow import exit_with_parent, run_tasks
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import open_project

FLOWS_FILE = "ENVASSAY_FLOWS_FILE"
"""Paths come from the file and never from a parameter, which anyone who reaches the server could set."""


@flow(name="envassay", persist_result=False)
def assay(project: str) -> Any:
    """Check, train and evaluate a project of flows.yaml, and wait for a signed decision."""
    exit_with_parent()
    try:
        flows = read_flows(Path(os.environ[FLOWS_FILE]))
        entry = next((entry for entry in flows.projects if entry.name == project), None)
        if entry is None:
            raise InputError(os.environ[FLOWS_FILE], "projects", f"has none named {project}")
        state = _one_at_a_time(entry, flows.task_runner)
    except (InputError, RefusedError) as error:
        state = Failed(name="BadInput" if isinstance(error, InputError) else "Refused", message=str(error))
    except Exception as error:
        state = Failed(message=f"The run broke: {type(error).__name__}: {error}")
    Progress(project).say(f"{state.name}: {state.message}")
    return state


def _one_at_a_time(entry: ServedProject, where: TaskRunner) -> Any:
    """Keep a schedule that is quicker than a run from piling runs up. A resumed run waits its turn."""
    out = Path(entry.path, folders.OUT)
    waiting = read_if_sound(out / WAITING, Waiting)
    lock = FileLock(out / "served.lock")
    try:
        lock.acquire(timeout=-1 if waiting and waiting.flow_run == flow_run.id else 0)
    except Timeout:
        return Completed(name="Skipped", message="An earlier run of this project is still at work.")
    try:
        return _run(entry, where, out)
    finally:
        lock.release()


def _run(entry: ServedProject, where: TaskRunner, out: Path) -> Any:
    waiting = read_if_sound(out / WAITING, Waiting)
    pending = read_if_sound(out / PENDING, PendingReview)
    decisions = decision_names(out)
    project = open_project(Path(entry.path), entry.backends)
    project = on_cluster(project, where.dask) if where.dask else project
    outcome = run(project, launch=lambda _, body: run_tasks(where, body))
    _publish(str(entry.name), outcome)
    evidence = project.ledger.content_digest(Decision)
    message = _summary(outcome)
    other_waits = waiting and waiting.flow_run != flow_run.id and _still_waits(waiting, evidence)
    if outcome.status == "released":
        return Completed(name="Released", message=message)
    if outcome.status != "review_required":
        return Failed(name=outcome.status.title(), message=message)
    if other_waits:
        return Completed(name="Unchanged", message=f"An earlier run already waits on this evidence. {message}")
    undecided = {shown.evidence for shown in (waiting, pending) if shown} - {
        d.evidence for d, _ in signed_decisions(out)
    }
    replaced = bool(undecided - {evidence}) or bool(waiting and waiting.replaced and waiting.evidence == evidence)
    now = Waiting(flow_run=flow_run.id, evidence=evidence, decisions=decisions, replaced=replaced)
    write_atomically(out / WAITING, now.to_bytes())
    Progress(str(entry.name)).say(f"Suspended: {message}")
    return suspend_flow_run(key=uuid4().hex)  # a key that was used before would not suspend again


def _still_waits(waiting: Waiting, evidence: str) -> bool:
    """Say whether a run still waits on this evidence, and cancel one that waits on other evidence."""
    with get_client(sync_client=True) as client:
        try:
            state = client.read_flow_run(waiting.flow_run).state
        except ObjectNotFound:
            return False
        if state.is_paused() and waiting.evidence != evidence:
            superseded = Cancelled(name="Superseded", message="A later run has other evidence.")
            client.set_flow_run_state(waiting.flow_run, superseded, force=True)
    return waiting.evidence == evidence and (state.is_paused() or state.is_scheduled() or state.is_pending())


def _summary(outcome: Outcome) -> str:
    blocking = [result.label for result in outcome.gates if result.verdict in ("fail", "inconclusive")]
    reused = f"{sum(stage.reused for stage in outcome.stages)} of {len(outcome.stages)} stages reused."
    parts = [f"Not passed: {', '.join(blocking)}."] if blocking else []
    where = f"Release: {outcome.release}" if outcome.release else f"Report: {outcome.report}"
    return " ".join([*parts, *outcome.notes, reused, where])


def _publish(name: str, outcome: Outcome) -> None:
    """Publish the outcome as tables, whose cells the UI shows as text."""
    key = name.lower().replace("_", "-")
    gates = [
        {"gate": r.label, "verdict": r.verdict, "findings": " ".join(f.message for f in r.findings[:3]) or r.reason}
        for r in outcome.gates
    ]
    create_table_artifact(gates, key=f"{key}-gates", description="Gates")
    create_table_artifact([stage.model_dump() for stage in outcome.stages], key=f"{key}-stages", description="Stages")
    if outcome.notes:
        create_table_artifact([{"note": note} for note in outcome.notes], key=f"{key}-notes", description="Notes")
