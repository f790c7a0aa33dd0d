"""`check` on two cores, its early finding, and how many workers a run gets."""

import multiprocessing

import pytest

from envassay.commands.check import EARLY, check
from envassay.commands.status import collect_stored
from envassay.pipeline import graph, side_by_side, work
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.pipeline.side_by_side import SideBySide
from tests.faults.reward_faults import SHAPED, term
from tests.support.short_project import forget

STAGES = [*graph.BUILD, *graph.named("scripted", "reward-scores", "resets", "runtime")]


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(side_by_side, "cores", lambda: 2)


def records(folder):
    return collect_stored(open_project(folder)).project.ledger.digests


@pytest.mark.long
def test_a_worker_writes_the_records_that_this_process_would(project, two_cores):
    Runner(open_project(project), InProcess()).advance(STAGES)
    alone = records(project)
    forget(project, "reward-scores", "resets", "runtime")
    others = multiprocessing.active_children()
    with SideBySide() as executor:
        Runner(open_project(project), executor).advance(STAGES)
        assert len(multiprocessing.active_children()) == len(others) + 1
    assert records(project) == alone
    assert multiprocessing.active_children() == others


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
