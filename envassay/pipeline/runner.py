"""Brings a project's ledger up to date, reusing whatever the store already holds."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from envassay.manifests.record import Record
from envassay.manifests.store.objects import StoreError
from envassay.pipeline import graph
from envassay.pipeline.project import Project
from envassay.pipeline.work import Work, label, prepare, scopes
from envassay.stages.stage import Stage


class StageRun(Record):
    name: str
    reused: bool
    seconds: float


class Executor(Protocol):
    def submit(self, work: Work) -> None: ...

    def next_finished(self) -> tuple[Work, float]:
        """Wait for any submitted work, and raise what it raised."""


class InProcess:
    def __init__(self) -> None:
        self._queue: list[Work] = []

    def submit(self, work: Work) -> None:
        self._queue.append(work)

    def next_finished(self) -> tuple[Work, float]:
        # In the graph's order, so that a mistake in the user's terms shows early.
        work = min(self._queue, key=lambda queued: graph.position(queued.stage_id))
        self._queue.remove(work)
        return work, work.run()


class Runner:
    """Without an executor it only collects what is stored, and notes in `stale` what it could not."""

    def __init__(self, project: Project, executor: Executor | None, rerun: Collection[str] = ()) -> None:
        self.project = project
        self.executor = executor
        self.rerun = rerun
        self.runs: dict[str, StageRun] = {}
        self.stale: list[str] = []
        self.prepared: dict[str, Work] = {}

    def advance(self, stages: Sequence[Stage], after_each: Callable[[], None] = lambda: None) -> None:
        """`after_each` is called whenever a stage has run and its record is in the ledger."""
        ledger = self.project.ledger
        running = 0
        waiting = [(s, scope) for s in stages for scope in scopes(s, ledger) if label(s.name, scope) not in self.runs]
        while True:
            known = len(self.runs)
            for stage, scope in list(waiting):
                work = prepare(self.project, stage, scope)
                if work is None:
                    continue
                waiting.remove((stage, scope))
                self.prepared[work.label] = work
                if {stage.name, work.label}.isdisjoint(self.rerun) and self._collect(work, None):
                    continue
                if self.executor is None:
                    self.stale.append(work.label)
                else:
                    self.executor.submit(work)
                    running += 1
            # A stored result may be what an earlier stage waits for, as those of `check` do for a trained oracle.
            if len(self.runs) > known:
                continue
            if not (running and self.executor):
                return
            work, seconds = self.executor.next_finished()
            running -= 1
            if not self._collect(work, seconds):
                raise StoreError(f"{work.label} finished, but its result is not in the store")
            after_each()

    def _collect(self, work: Work, seconds: float | None) -> bool:
        record = self.project.store.lookup(work.key, work.stage.output)
        if record is None or changed_since(self.project, record):
            return False
        self.project.ledger.add(record, work.scope)
        self.runs[work.label] = StageRun(name=work.label, reused=seconds is None, seconds=round(seconds or 0.0, 2))
        return True


def changed_since(project: Project, record: Record) -> list[str]:
    """Name the files that a stage's environment loaded on its way, which no key covers, and that have changed."""
    return project.locations.changed(getattr(record, "loaded", {})) if project.locations else []
