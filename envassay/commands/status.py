"""`status`: which stages a run would reuse, and why it would redo the others. It runs none."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.store.changes import Change, Snapshot, differences, flattened, input_changes, summarised
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.manifests.store.objects import StoreError
from envassay.manifests.store.runs import RunRecord
from envassay.pipeline import graph, snapshots
from envassay.pipeline.history import past_runs
from envassay.pipeline.outcome import Outcome, Status, all_promote, may_train
from envassay.pipeline.project import Project
from envassay.pipeline.runner import Runner, StageRun, changed_since
from envassay.pipeline.work import Work, label, needs, scopes
from envassay.release.review import decision_notes, review_status
from envassay.stages.stage import Stage

RUNS_CONSULTED = 20


class StageState(StageRun):
    fresh: bool
    because: str = ""


class ProjectState(Outcome):
    stages: tuple[StageState, ...] = ()


def collect_stored(project: Project) -> Runner:
    runner = Runner(project, None)
    runner.advance((*graph.CHECK, *graph.TRAIN, *graph.EVALUATE))
    if project.ledger.find(Evaluation) and not runner.stale:
        runner.advance(graph.CARD)
    return runner


def status(project: Project) -> ProjectState:
    runs = past_runs(project.out, RUNS_CONSULTED)
    project = replace(project, gpu=next((run.gpu for run in runs.values()), project.gpu))
    runner = collect_stored(project)
    ledger = project.ledger
    states = [state for stage in graph.RUN for state in _states(runner, stage, runs)]
    results = judge_all(ledger, "run")
    failed = [result for result in results if result.verdict in ("fail", "inconclusive")]
    verdict: Status = "blocked" if not may_train(failed) else "incomplete"
    release = None
    if all_promote([result for result in results if result.id != "review"]):
        verdict, release = review_status(project)
    notes = decision_notes(ledger)
    if not release and (stale := snapshots.staleness(project)):
        notes.append(stale)
    return ProjectState(status=verdict, gates=failed, stages=states, notes=notes, release=release and str(release))


def _states(runner: Runner, stage: Stage, runs: dict[Path, RunRecord]) -> Iterator[StageState]:
    ledger = runner.project.ledger
    for scope in scopes(stage, ledger):
        name = label(stage.name, scope)
        because = ""
        if name in runner.stale:
            because = _loaded_files_changed(runner, name) or _cause(runner.prepared[name], ledger, runs)
        elif name not in runner.runs and not (because := _awaited(stage, scope, ledger)):
            continue  # its own condition does not hold
        yield StageState(name=name, reused=not because, seconds=0, fresh=not because, because=because)


def _makers(ledger: Ledger) -> dict[str, str]:
    """Name the stage that writes each kind of record in this project."""
    return {stage.output.__name__: stage.name for stage in graph.RUN if stage.on(ledger)}


def _loaded_files_changed(runner: Runner, name: str) -> str:
    work = runner.prepared[name]
    stored = runner.project.store.lookup(work.key, work.stage.output)
    changed = changed_since(runner.project, stored) if stored else []
    return summarised([f"{file} changed" for file in changed])


def _awaited(stage: Stage, scope: Scope, ledger: Ledger) -> str:
    made_by = _makers(ledger)
    missing = [
        made_by.get(kind.__name__, kind.__name__)
        for kind, each in needs(stage, scope, ledger)
        if not ledger.find(kind, each)
    ]
    if Ledger in stage.inputs:
        missing.append("every other stage")
    return f"follows {', '.join(dict.fromkeys(missing))}" if missing else ""


def _cause(work: Work, ledger: Ledger, runs: dict[Path, RunRecord]) -> str:
    """Say why a stage is stale, by comparison with the last finished run that had it."""
    path, run = next(((path, run) for path, run in runs.items() if work.label in run.stages), (None, None))
    if not path or not run:
        return "has not run yet"
    if run.stages[work.label] == work.key:
        return "its stored result is damaged or gone"
    made_by = _makers(ledger)
    changed = [name for name, digest in work.reads.items() if run.records.get(name) != digest]
    kinds = dict.fromkeys(name.partition(".")[0] for name in changed)
    results = [f"the result of {made_by[kind]} changed" for kind in kinds if kind in made_by]
    slices = [name for name in changed if name.partition(".")[0] not in made_by]
    then = snapshots.of_run(path, run)
    now = snapshots.of_ledger(ledger)
    try:
        edits = input_changes(then, now)
        own = _edits_behind(slices, edits, then, now)
    except StoreError:
        return "an input changed"
    software = ["envassay or a library changed"] if run.software != work.software else []
    return summarised([*own, *results, *software] or edits) or "its backend or device changed"


def _edits_behind(slices: list[str], edits: list[Change], then: Snapshot, now: Snapshot) -> list[Change]:
    """Find the edits behind a slice of the request by their values, since a slice has its own names for things."""
    moves = [
        (change.before, change.after)
        for name in slices
        for change in differences("input", flattened(then.record(name)), flattened(now.record(name)))
    ]
    return [edit for edit in edits if (edit.before, edit.after) in moves] or (edits if slices else [])
