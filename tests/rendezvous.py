"""A flow on a machine with two named GPUs, which prints the processes that ran its work.

It is a program of its own because Prefect reads its settings as it is imported, which has to follow the server's start.
"""

import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from envassay.manifests.inputs.flows import TaskRunner
from envassay.manifests.store.ledger import Ledger
from envassay.pipeline import graph
from envassay.pipeline.prefect.gpu_workers import PROCESSES_PER_GPU, VISIBLE_DEVICES
from envassay.pipeline.prefect.launch import OwnFlow
from envassay.pipeline.project import Project
from envassay.sim.device import Choice, Gpu

TWO_GPUS = (Gpu(0, "first", 90), Gpu(1, "second", 90))
GIVE_UP_SECONDS = 300


@dataclass(frozen=True)
class Rendezvous:
    """Work that says where it ran, once as many processes as it expects have each begun some."""

    folder: Path
    processes: int
    gpu: bool | None
    stage_name: str = "rendezvous"
    stage_id: str = graph.RUN[0].id
    label: str = "rendezvous"

    def run(self):
        (self.folder / str(os.getpid())).touch()
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while len(list(self.folder.iterdir())) < self.processes and time.monotonic() < deadline:
            time.sleep(0.1)
        return {"for_gpu": self.gpu, "visible": os.environ.get(VISIBLE_DEVICES), "process": os.getpid()}


def main(folder):
    begun = folder / "begun"
    begun.mkdir()
    processes = len(TWO_GPUS) * PROCESSES_PER_GPU + 1
    works = [Rendezvous(begun, processes, gpu=None), *[Rendezvous(begun, processes, gpu=True)] * 10]

    def body(executor):
        with mock.patch(
            "envassay.pipeline.prefect.flow.choose_device", return_value=Choice(TWO_GPUS, "A test names them.")
        ):
            for work in works:
                executor.submit(work)
            print(json.dumps([executor.next_finished()[1] for _ in works]))

    OwnFlow(TaskRunner(processes=8))(Project(folder, folder, Ledger()), body)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
