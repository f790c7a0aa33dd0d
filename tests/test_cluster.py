"""Runs on a real Dask scheduler whose workers are separate processes."""

import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
from distributed import Client, LocalCluster

from envassay.pipeline import graph
from envassay.pipeline.prefect import cluster
from envassay.pipeline.project import open_project
from envassay.pipeline.work import prepare
from tests.support.short_project import evidence_digests, forget, start


@pytest.fixture
def scheduler():
    with LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0", protocol="tcp"
    ) as local:
        yield local.scheduler_address


@pytest.fixture
def worker(scheduler, tmp_path):
    """Starts one, which logs to a file of its name."""
    with ExitStack() as stack:

        def add(name, *options):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler, "--name", name, *options]
            command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-nanny", "--nthreads", "1"]
            log = stack.enter_context((tmp_path / name).open("w"))
            process = stack.enter_context(subprocess.Popen(command, stderr=log, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        yield add


@pytest.mark.parametrize(
    "stages", [("scene", "resets", "train", "card"), pytest.param((), marks=pytest.mark.slow)], ids=["some", "all"]
)
@pytest.mark.slow
def test_a_cluster_gives_the_local_digests_though_a_worker_is_killed(ran, scheduler, worker, tmp_path, stages):
    wanted = evidence_digests(ran)
    redone = forget(ran, *stages)
    workers = {name: worker(name) for name in ("first", "second")}
    with start("run", ran.name, "--dask", scheduler, mark="", cwd=ran.parent, stdout=subprocess.PIPE) as run:
        while workers.keys() == {"first", "second"}:
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.2)
            for name in [name for name in workers if "[train:1] started" in (tmp_path / name).read_text()]:
                workers.pop(name).kill()
        printed = run.stdout.read()
    assert run.returncode == 3 and evidence_digests(ran) == wanted
    reused, total = map(int, re.search(r"(\d+) of (\d+) stages reused", printed).groups())
    assert total - reused == len(redone)
    assert "[train:1] done" in (tmp_path / next(iter(workers))).read_text()


def test_gpu_work_goes_to_a_worker_that_declares_one(scheduler, worker, project):
    def worker_name():
        from distributed import get_worker

        return get_worker().name

    worker("plain")
    assert not cluster.on_cluster(open_project(project), scheduler).gpu
    worker("with-gpu", "--resources", "GPU=1")
    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2)
        with cluster.routed(to_gpu=True):
            futures = [client.submit(worker_name, pure=False) for _ in range(8)]
        assert set(client.gather(futures)) == {"with-gpu"}
    assert cluster.on_cluster(open_project(project), scheduler).gpu


@pytest.mark.parametrize(("field", "problem"), [("software", "another version"), ("out", "cannot see"), ("gpu", "GPU")])
def test_a_worker_that_does_not_match_the_key_refuses(project, tmp_path, field, problem):
    opened = open_project(project)
    wrong = {"software": "0" * 64, "out": tmp_path / "elsewhere", "gpu": not opened.gpu}[field]
    with pytest.raises(RuntimeError, match=problem):
        replace(prepare(opened, graph.BY_NAME["intake"], None), **{field: wrong}).run()
