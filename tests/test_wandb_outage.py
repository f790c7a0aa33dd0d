"""Online W&B, with a server that is sound, absent, silent or refusing."""

import threading

import pytest
from wandb_server import WandbServer

from envassay.gates.review import review
from envassay.learning import tracking
from envassay.manifests.evidence.learning import CurvePoint, TrainedPolicy, WandbPlan
from envassay.manifests.evidence.release import Decision
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from tests.faults.harness import TRAINED

PLAN = WandbPlan(status="online", project="envassay", entity=None, group="pick", metrics=())
ONLINE = {"runtime.seeds": [0], "runtime.worlds": 8, "training": {"steps": 128}, "wandb": {"mode": "online"}}


@pytest.fixture
def server(monkeypatch):
    with WandbServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(tracking, "PATIENCE_SECONDS", 2.0)


def go_away(server):
    server.shutdown()
    server.server_close()


def fall_silent(server):
    server.answering.clear()


def refuse(server):
    server.stream_status = 404


def log_a_run(folder, meanwhile=lambda: None):
    with tracking.tracked_run(PLAN, 0, {}, folder) as tracked:
        meanwhile()
        tracked.log(CurvePoint(steps=64, success=0, mean_reward=0))
    return tracked.delivered_steps


def test_a_sound_server_gets_the_steps(server, tmp_path):
    assert log_a_run(tmp_path) == 64
    assert server.steps == [64]


@pytest.mark.long
@pytest.mark.parametrize("fault", [go_away, fall_silent])
def test_a_run_that_the_server_never_opens_is_kept_on_disk(server, impatient, tmp_path, capfd, fault):
    fault(server)
    assert log_a_run(tmp_path) == 0
    assert "W&B did not open a run" in capfd.readouterr().err
    assert list(tmp_path.glob("wandb/offline-run-*/*.wandb"))


@pytest.mark.long
@pytest.mark.parametrize("fault", [go_away, fall_silent, refuse])
def test_steps_that_did_not_arrive_are_not_counted(server, impatient, tmp_path, fault):
    assert log_a_run(tmp_path, lambda: fault(server)) == 0


def advance(folder, rerun=()):
    project = open_project(folder)
    runner = Runner(project, InProcess(), rerun)
    runner.advance([graph.BY_NAME[name] for name in (*TRAINED, "wandb-upload")])
    return runner


def wandb_findings(ledger):
    ledger.add(Decision.model_construct(decision="approve", reviewer="a", reason="", evidence=""), digest="0" * 64)
    result = review.judge(ledger, None)
    assert "wandb-plan" in {finding.check for finding in result.passed}, result
    return [finding for finding in result.findings if finding.check == "wandb-plan"]


@pytest.mark.long
def test_a_seed_is_stored_while_the_server_hangs_and_is_sent_later(server, impatient, edited, monkeypatch):
    fall_silent(server)
    project = advance(edited(ONLINE)).project
    trained = project.ledger.require(TrainedPolicy, 0)
    assert project.store.holds(trained.policy)
    assert [(finding.measured, finding.limit) for finding in wandb_findings(project.ledger)] == [(0, trained.steps)]

    server.answering.set()
    monkeypatch.setattr(tracking, "PATIENCE_SECONDS", 30.0)
    runner = advance(project.folder, rerun=["wandb-upload"])
    assert runner.runs["train:0"].reused
    assert server.steps[-1] == trained.steps
    assert not wandb_findings(runner.project.ledger)
