"""Local work for a GPU runs in a few processes on each GPU. The processes are real, and the GPUs only named."""

import json
import os
import subprocess
import sys
from collections import defaultdict

import pytest
import rendezvous
from rendezvous import TWO_GPUS

from envassay.pipeline.prefect import gpu_workers
from envassay.pipeline.prefect.gpu_workers import VISIBLE_DEVICES, seating
from envassay.sim.device import Gpu


def test_every_gpu_gets_a_worker_before_any_gets_two(monkeypatch):
    monkeypatch.delenv(VISIBLE_DEVICES, raising=False)
    assert seating(TWO_GPUS) == ["0", "1", "0", "1"]


def test_workers_keep_to_the_gpus_that_the_user_allows(monkeypatch):
    monkeypatch.setenv(VISIBLE_DEVICES, "5, GPU-1234,2")
    assert seating([Gpu(1, "second", 90), Gpu(2, "third", 90)]) == ["GPU-1234", "2", "GPU-1234", "2"]


def test_a_worker_starts_cuda_while_it_sees_only_its_own_gpu(monkeypatch):
    seen = []
    monkeypatch.setenv(VISIBLE_DEVICES, "4,5")
    monkeypatch.setattr(gpu_workers, "choose_device", lambda: seen.append(os.environ[VISIBLE_DEVICES]))
    gpu_workers.take_seat(gpu_workers.offer(["5"]))
    assert seen == ["5"]


@pytest.mark.slow
def test_work_for_a_gpu_is_spread_over_two_processes_on_each(tmp_path, monkeypatch):
    monkeypatch.delenv(VISIBLE_DEVICES, raising=False)
    done = subprocess.run([sys.executable, rendezvous.__file__, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    processes = defaultdict(set)
    for place in json.loads(done.stdout):
        processes[place["for_gpu"], place["visible"]].add(place["process"])
    assert {key: len(ids) for key, ids in processes.items()} == {(None, None): 1, (True, "0"): 2, (True, "1"): 2}
