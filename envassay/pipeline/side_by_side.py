"""Runs the stages of a `check` on several cores, with no Prefect."""

import multiprocessing
from concurrent.futures import Future, ProcessPoolExecutor
from types import TracebackType

from envassay.pipeline import graph
from envassay.pipeline.processes import ctrl_c_masked, kill_workers, start_idle_worker
from envassay.pipeline.runner import InProcess
from envassay.pipeline.work import Work, cores


class SideBySide(InProcess):
    """This process runs the chain of stages that lead to the reward's audit, and a worker runs those beside it.

    The worker gets only the processor time that nothing else wants, so that it does not slow the chain. A busy machine
    may leave it none. So this process never waits for it, and takes back whatever it has not finished.

    The worker starts only when there is work for both. It is kept until the block ends, so a watch finds it warm.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pool: ProcessPoolExecutor | None = None
        self._handed: dict[Future[float], Work] = {}
        self._other_children = multiprocessing.active_children()

    def __enter__(self) -> "SideBySide":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._stop_worker()

    def next_finished(self) -> tuple[Work, float]:
        try:
            return self._next_finished()
        except BaseException:
            # No stage may go on once the command has given up the project's lock.
            self._queue.clear()
            self._stop_worker()
            raise

    def _next_finished(self) -> tuple[Work, float]:
        if cores() > 1 and any(_leads_on(work) for work in self._queue):
            for work in [work for work in self._queue if _can_be_handed_over(work)]:
                self._hand_over(work)
        for future in self._handed:
            if future.done() and not future.exception():
                return self._handed.pop(future), future.result()
        if not self._queue:
            # A stage that failed in the worker is run again too, since it may only have run out of time.
            self._queue.extend(self._handed.values())
            self._stop_worker()
        return super().next_finished()

    def _hand_over(self, work: Work) -> None:
        with ctrl_c_masked():
            if self._pool is None:
                self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_idle_worker)
            self._handed[self._pool.submit(work.run)] = work
        self._queue.remove(work)

    def _stop_worker(self) -> None:
        if self._pool:
            kill_workers(spared=self._other_children)
            self._pool.shutdown(cancel_futures=True)
        self._pool = None
        self._handed.clear()


def _leads_on(work: Work) -> bool:
    """Say whether another stage of `check` waits for this one."""
    return any(work.stage.output in stage.needs for stage in graph.CHECK)


def _can_be_handed_over(work: Work) -> bool:
    """A second process on a GPU would need its own share of the memory there."""
    return not (_leads_on(work) or work.gpu)
