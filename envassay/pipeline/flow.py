"""The Prefect flow. Each stage is a task in a worker process; results live in our store, never in Prefect's cache."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.events.worker import EventsWorker
from prefect.runtime import flow_run
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.task_runners import ProcessPoolTaskRunner
from prefect.utilities.annotations import quote

from envassay.pipeline.runner import Executor
from envassay.pipeline.work import Work, cores

MOST_WORKERS = 8
HISTORY_SECONDS = 10
# Prefect pickles a flow and its parameters for every worker, so the flow's body reaches it this way.
_body: ContextVar[Callable[[Executor], None]] = ContextVar("body")


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@task(cache_policy=NO_CACHE, persist_result=False)
def run_stage(work: Work) -> float:
    return work.run()


class _Tasks:
    def __init__(self) -> None:
        self.submitted = 0
        self._finished: SimpleQueue[tuple[Work, Any]] = SimpleQueue()

    def submit(self, work: Work) -> None:
        future = run_stage.with_options(name=work.stage_name, task_run_name=work.label).submit(quote(work))
        future.add_done_callback(lambda _: self._finished.put((work, future)))
        self.submitted += 1

    def next_finished(self) -> tuple[Work, float]:
        work, future = self._finished.get()
        return work, future.result()


def _stages() -> tuple[str, int]:
    """Returns the flow run's id, and how many tasks it had."""
    tasks, others = _Tasks(), set(multiprocessing.active_children())
    try:
        _body.get()(tasks)
    except BaseException:
        # Otherwise the pool would wait for every running stage before the error is reported.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    return flow_run.id, tasks.submitted


def run_flow(api_url: str, body: Callable[[Executor], None]) -> None:
    _body.set(body)
    runner = ProcessPoolTaskRunner(max_workers=min(cores(), MOST_WORKERS), initializer=_follow_parent)
    with temporary_settings({PREFECT_API_URL: api_url}):
        try:
            _await_history(*flow(_stages, name="envassay", task_runner=runner, persist_result=False)())
        finally:
            EventsWorker.drain_all()


def _await_history(run_id: str, expected: int) -> None:
    """Task states reach the server as events, which would be lost if it stopped now."""
    deadline, ours = time.monotonic() + HISTORY_SECONDS, FlowRunFilter(id=FlowRunFilterId(any_=[run_id]))
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.read_task_runs(flow_run_filter=ours)
            if sum(run.state.is_final() for run in runs) >= expected:
                return
            time.sleep(0.3)
