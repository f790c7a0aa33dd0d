"""Stages as Prefect tasks, in local processes or on Dask. Results live in our store, never in Prefect's cache."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, partial
from importlib import import_module
from queue import SimpleQueue
from typing import Any, Self

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.events.worker import EventsWorker
from prefect.runtime import flow_run
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.task_runners import ProcessPoolTaskRunner

from envassay.manifests.inputs.flows import TaskRunner
from envassay.pipeline.dispatch import may_start
from envassay.pipeline.prefect import cluster, gpu_workers
from envassay.pipeline.prefect.run_log import log
from envassay.pipeline.prefect.server import Server
from envassay.pipeline.processes import ctrl_c_masked, kill_workers, start_worker
from envassay.pipeline.progress import Progress, copied_to
from envassay.pipeline.runner import Executor
from envassay.pipeline.work import Work, cores, workers_for
from envassay.sim.device import choose_device

HISTORY_SECONDS = 10
Body = Callable[[Executor], None]
# Prefect pickles a flow and its parameters for every worker, so the flow's body reaches it this way.
_job: ContextVar[Callable[[], None]] = ContextVar("job")
SLOW_IMPORTS = ("torch", "mujoco", "trimesh")
"""Every worker is soon going to need these."""


def _start_cpu_worker() -> None:
    """Import before taking a task, which a worker that is ready could otherwise have run meanwhile."""
    start_worker()
    for name in SLOW_IMPORTS:
        import_module(name)


class _Processes(ProcessPoolTaskRunner):
    def __enter__(self) -> Self:
        super().__enter__()
        # A worker that is killed while it sends an event keeps this queue's lock, and Python would wait for it at exit.
        self._subprocess_message_queue.cancel_join_thread()
        return self

    def start_workers(self, count: int) -> None:
        """Start some now. Prefect starts a worker when a task is there for it, which then waits for its imports."""
        with ctrl_c_masked():
            for _ in range(count):
                self._executor.submit(os.getpid)  # any call makes the pool start one


def _start_gpu_worker(seats: gpu_workers.Seats) -> None:
    start_worker()
    gpu_workers.take_seat(seats)


@task(cache_policy=NO_CACHE, persist_result=False)
def run_stage(run: Callable[[], float], is_logged: bool) -> float:
    """Run a stage, given as a bound method because Prefect would search a record field by field for futures."""
    with copied_to(log) if is_logged else nullcontext():
        return run()


class _Tasks:
    def __init__(self, runner_for: Callable[[Work], Any], remote: bool, is_logged: bool) -> None:
        self.is_logged = is_logged
        self.runner_for = runner_for
        self.remote = remote
        self.submitted = 0
        self._ready: list[Work] = []
        self._started: list[Work] = []
        self._finished: SimpleQueue[tuple[Work, Any]] = SimpleQueue()

    def submit(self, work: Work) -> None:
        self._ready.append(work)

    def _start(self, work: Work) -> None:
        self._ready.remove(work)
        self._started.append(work)
        named = run_stage.with_options(name=work.stage_name, task_run_name=work.label)
        runner = self.runner_for(work)
        with cluster.routed(bool(self.remote and work.gpu)), ctrl_c_masked():
            future = runner.submit(named, {"run": work.run, "is_logged": self.is_logged})
        future.add_done_callback(lambda _: self._finished.put((work, future)))
        self.submitted += 1
        if self.remote:
            Progress(work.label).say("sent to the cluster")

    def next_finished(self) -> tuple[Work, float]:
        for work in list(self._ready) if self.remote else may_start(self._ready, self._started, cores()):
            self._start(work)
        work, future = self._finished.get()
        self._started.remove(work)
        seconds = future.result()
        if self.remote:
            Progress(work.label).say(f"done in {seconds:.1f} s")
        return work, seconds


def _gpu_processes(most: int) -> Any:
    """Make a small pool of its own for work on a GPU, since a process keeps its memory there as long as it lives."""
    seating = gpu_workers.seating(choose_device().gpus)[:most]
    start = partial(_start_gpu_worker, gpu_workers.offer(seating))
    return _Processes(max_workers=len(seating), initializer=start)


@contextmanager
def _local_processes(count: int) -> Iterator[Callable[[Work], Any]]:
    """Yield a function that gives the pool for a piece of work."""
    others = multiprocessing.active_children()
    with ExitStack() as pools:
        cpu_pool = pools.enter_context(_Processes(max_workers=count, initializer=_start_cpu_worker))

        @cache
        def gpu_pool() -> Any:
            return pools.enter_context(_gpu_processes(count))

        try:
            cpu_pool.start_workers(min(count, cores()))
            yield lambda work: gpu_pool() if work.gpu else cpu_pool
        except BaseException:
            # Otherwise the pools would wait for every running stage before the error is reported.
            kill_workers(spared=others)
            raise


@contextmanager
def _cluster_workers(address: str) -> Iterator[Callable[[Work], Any]]:
    with cluster.task_runner(address) as runner:
        yield lambda _: runner


@contextmanager
def _tasks(where: TaskRunner, is_logged: bool) -> Iterator[_Tasks]:
    count = where.processes or workers_for(1)
    workers = _cluster_workers(where.dask) if where.dask else _local_processes(count)
    with workers as runner_for:
        yield _Tasks(runner_for, bool(where.dask), is_logged)


def run_tasks(where: TaskRunner, body: Body) -> None:
    """Run the body's work as tasks, from inside a flow."""
    with _tasks(where, is_logged=True) as tasks:
        body(tasks)


def _stages() -> str:
    # This gives the flow run's id. A docstring would become the flow's description.
    _job.get()()
    return str(flow_run.id)


def run_name(project: str) -> str:
    return f"{project} {datetime.now(UTC):%Y-%m-%d %H:%M}"


def run_flow(server: Server, project: str, where: TaskRunner, body: Body, is_logged: bool) -> None:
    """Run the body's work as a flow. Its workers start while the server does."""
    with temporary_settings({PREFECT_API_URL: server.api_url}):
        try:
            stages = flow(_stages, name="envassay", flow_run_name=lambda: run_name(project), persist_result=False)
            with _tasks(where, is_logged) as tasks:
                server.wait_until_ready()
                _job.set(partial(body, tasks))
                run_id = stages()
            _await_history(run_id, tasks.submitted)
        finally:
            EventsWorker.drain_all()


def _await_history(run_id: str, expected: int) -> None:
    """Wait until the server has each task's final state. States reach it as events, which are lost if it stops now."""
    deadline = time.monotonic() + HISTORY_SECONDS
    ours = FlowRunFilter(id=FlowRunFilterId(any_=[run_id]))
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.read_task_runs(flow_run_filter=ours)
            if sum(run.state.is_final() for run in runs) >= expected:
                return
            time.sleep(0.3)
