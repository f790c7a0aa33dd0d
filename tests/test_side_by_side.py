"""`check` on two cores, its early finding, and how a run shares out its stages."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial

import pytest

from envassay.commands.check import EARLY, check
from envassay.commands.status import collect_stored
from envassay.pipeline import graph, side_by_side, work
from envassay.pipeline.dispatch import may_start
from envassay.pipeline.processes import start_idle_worker, start_worker
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.pipeline.side_by_side import SideBySide
from tests.faults.reward_faults import SHAPED, term
from tests.support.short_project import forget

STAGES = [*graph.BUILD, *graph.named("scripted", "reward-scores", "resets", "runtime")]


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(side_by_side, "cores", lambda: 2)
    # These tests wait for the worker, which the other tests would leave no idle core.
    monkeypatch.setattr(side_by_side, "start_idle_worker", start_worker)


def records(folder):
    return collect_stored(open_project(folder)).project.ledger.digests


@pytest.mark.long
def test_a_worker_writes_the_records_that_this_process_would(project, two_cores):
    Runner(open_project(project), InProcess()).advance(STAGES)
    alone = records(project)
    forget(project, "reward-scores", "resets", "runtime")
    others = multiprocessing.active_children()
    with SideBySide() as executor:
        Runner(open_project(project), executor).advance(STAGES, after_each=lambda: wait(executor._handed))
        assert len(multiprocessing.active_children()) == len(others) + 1
    assert records(project) == alone
    assert multiprocessing.active_children() == others


@dataclass(frozen=True)
class Piece:
    """Work that gives the process which ran it. In any but its owner's, it first does what `elsewhere` does."""

    stage_name: str
    elsewhere: Callable[[], object] = int
    owner: int = field(default_factory=os.getpid)
    gpu: bool | None = None

    @property
    def stage(self):
        return graph.BY_NAME[self.stage_name]

    @property
    def stage_id(self):
        return self.stage.id

    def run(self):
        if os.getpid() != self.owner:
            self.elsewhere()
        return os.getpid()


def process_beside_the_chain(piece, is_awaited):
    with SideBySide() as executor:
        executor.submit(Piece("scripted"))
        executor.submit(piece)
        assert executor.next_finished()[1] == os.getpid()
        if is_awaited:
            wait(executor._handed)
        finished, process = executor.next_finished()
    assert finished is piece
    return process


@pytest.mark.long
def test_a_stage_beside_the_chain_runs_in_the_worker(two_cores):
    assert process_beside_the_chain(Piece("resets"), is_awaited=True) != os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has this scheduling policy.")
def test_the_worker_runs_only_on_idle_cores():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_idle_worker) as pool:
        assert pool.submit(os.sched_getscheduler, 0).result() == os.SCHED_IDLE
    assert os.sched_getscheduler(0) != os.SCHED_IDLE


def test_stopping_the_worker_spares_the_other_children(two_cores):
    other = multiprocessing.get_context("spawn").Process(target=signal.pause)
    other.start()
    try:
        process_beside_the_chain(Piece("resets", signal.pause), is_awaited=False)
        other.join(0.2)
        assert other.is_alive()
    finally:
        other.kill()
        other.join()


def test_a_worker_that_gets_no_time_is_not_waited_for(two_cores):
    assert process_beside_the_chain(Piece("resets", signal.pause), is_awaited=False) == os.getpid()


@pytest.mark.long
@pytest.mark.parametrize("failure", [partial(int, "no number"), partial(os._exit, 1)], ids=["raises", "dies"])
def test_a_stage_that_fails_in_the_worker_is_run_again_here(two_cores, failure):
    assert process_beside_the_chain(Piece("resets", failure), is_awaited=True) == os.getpid()


class Enough(Exception):
    pass


class UntilThePlanner(InProcess):
    def submit(self, piece):
        if piece.stage_name == "reward-plan":
            raise Enough
        super().submit(piece)


@pytest.mark.long
@pytest.mark.parametrize(("rewards", "count"), [(SHAPED | {"high": term("height", 1)}, 1), (SHAPED, 0)])
def test_an_exploit_is_told_before_the_planner_starts(edited, capsys, rewards, count):
    with pytest.raises(Enough):
        check(open_project(edited({"rewards": rewards})), executor=UntilThePlanner())
    told = [line for line in capsys.readouterr().err.splitlines() if EARLY in line]
    assert len(told) == count and all("'high'" in line for line in told)


@pytest.mark.parametrize(
    ("cores", "seeds", "workers"), [(1, 5, 1), (2, 1, 2), (2, 4, 2), (2, 5, 3), (4, 5, 5), (64, 5, 8), (8, 9, 8)]
)
def test_the_last_seeds_leave_no_core_idle(monkeypatch, cores, seeds, workers):
    monkeypatch.setattr(work, "cores", lambda: cores)
    assert work.workers_for(seeds) == workers


@pytest.mark.parametrize(
    ("ready", "started", "chosen"),
    [
        (["resets", "safety", "scripted"], ["shells"], ["scripted"]),
        (["train"] * 3, ["train"] * 2, ["train"] * 3),
        (["evaluate"], ["train"] * 2, []),
        (["evaluate"] * 2, ["train"], ["evaluate"]),
    ],
)
def test_only_training_shares_a_core(ready, started, chosen):
    starting = may_start([Piece(name) for name in ready], [Piece(name) for name in started], cores=2)
    assert [piece.stage_name for piece in starting] == chosen


def test_work_on_a_gpu_neither_waits_for_a_core_nor_takes_one():
    on_gpu = Piece("evaluate", gpu=True)
    on_cpu = Piece("evaluate")
    assert may_start([on_gpu, on_cpu], [on_cpu], cores=1) == [on_gpu]
    assert may_start([on_cpu], [on_gpu], cores=1) == [on_cpu]
