"""The flow that a schedule fires. It suspends at review; whoever resumes it, only a signed decision moves it on."""

import logging
import os
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from prefect import flow
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound, Pause
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Failed, Suspended
from prefect.utilities.engine import propose_state_sync

from envassay.commands.run import run
from envassay.commands.serving.publishing import page_url, publish, review_request, summary
from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.release import Decision, PendingReview
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.flows import ServedProject, TaskRunner, read_flows
from envassay.manifests.signing.decisions import PENDING, WAITING, decision_names, read_if_sound, signed_decisions
from envassay.manifests.store.objects import write_atomically
from envassay.manifests.store.runs import INDEX, Waiting
from envassay.pipeline.prefect.cluster import on_cluster
from envassay.pipeline.prefect.flow import run_name, run_tasks
from envassay.pipeline.prefect.run_log import log
from envassay.pipeline.processes import exit_with_parent
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import open_project
from envassay.pipeline.standing import mark_unopened

FLOWS_FILE = "ENVASSAY_FLOWS_FILE"
"""Paths come from the file and never from a parameter, which anyone who reaches the server could set."""


@flow(name="envassay", flow_run_name=lambda: run_name(flow_run.parameters["project"]), persist_result=False)
def assay(project: str) -> Any:
    """Check, train and evaluate a project of flows.yaml, and wait for a signed decision."""
    exit_with_parent()
    log(f"Running {project}.")
    index = f"Page: {page_url(project, INDEX)}"
    try:
        flows = read_flows(Path(os.environ[FLOWS_FILE]))
        entry = next((entry for entry in flows.projects if entry.name == project), None)
        if entry is None:
            raise InputError(os.environ[FLOWS_FILE], "projects", f"has none named {project}")
        state = _one_at_a_time(entry, flows.task_runner)
    except (InputError, RefusedError) as error:
        state = Failed(name="BadInput" if isinstance(error, InputError) else "Refused", message=f"{error} {index}")
    except Exception as error:
        state = Failed(message=f"The run broke: {type(error).__name__}: {error} {index}")
    _announce(project, state)
    return state


def _announce(project: str, state: Any) -> None:
    line = f"{state.name}: {state.message}"
    Progress(project).say(line.replace("\n", " "))
    log(line, logging.ERROR if state.is_failed() else logging.INFO)


def _one_at_a_time(entry: ServedProject, where: TaskRunner) -> Any:
    """Keep a schedule that is quicker than a run from piling runs up. A resumed run waits its turn."""
    out = Path(entry.path, folders.OUT)
    waiting = read_if_sound(out / WAITING, Waiting)
    lock = FileLock(out / "served.lock")
    try:
        lock.acquire(timeout=-1 if waiting and waiting.flow_run == flow_run.id else 0)
    except Timeout:
        return Completed(
            name="Skipped", message=f"An earlier run is still at work. Page: {page_url(str(entry.name), INDEX)}"
        )
    try:
        return _run(entry, where, out)
    finally:
        lock.release()


def _run(entry: ServedProject, where: TaskRunner, out: Path) -> Any:
    waiting = read_if_sound(out / WAITING, Waiting)
    pending = read_if_sound(out / PENDING, PendingReview)
    decisions = decision_names(out)
    name = str(entry.name)
    try:
        project = open_project(Path(entry.path), entry.backends)
        project = on_cluster(project, where.dask) if where.dask else project
    except InputError as error:
        mark_unopened(out, name, str(error))
        raise
    outcome = run(project, launch=lambda _, body: run_tasks(where, body))
    publish(name, outcome)
    evidence = project.ledger.content_digest(Decision)
    message = summary(name, outcome)
    other_waits = waiting and waiting.flow_run != flow_run.id and _still_waits(name, waiting, evidence)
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
    raise _suspension(name, review_request(name, outcome, project.folder, evidence))


def _suspension(name: str, message: str) -> Any:
    """Do as `suspend_flow_run` does, which takes no message. A key that was used before would not suspend again."""
    suspended = Suspended(pause_key=uuid4().hex, message=message)
    _announce(name, suspended)
    with get_client(sync_client=True) as client:
        state = propose_state_sync(client, suspended, flow_run_id=flow_run.id)
    return Pause(state=state)


def _still_waits(name: str, waiting: Waiting, evidence: str) -> bool:
    """Say whether a run still waits on this evidence, and cancel one that waits on other evidence."""
    with get_client(sync_client=True) as client:
        try:
            state = client.read_flow_run(waiting.flow_run).state
        except ObjectNotFound:
            return False
        if state.is_paused() and waiting.evidence != evidence:
            message = f"A later run has other evidence. Page: {page_url(name, INDEX)}"
            client.set_flow_run_state(waiting.flow_run, Cancelled(name="Superseded", message=message), force=True)
            log(f"Superseded: {message}", run=waiting.flow_run)
    return waiting.evidence == evidence and (state.is_paused() or state.is_scheduled() or state.is_pending())
