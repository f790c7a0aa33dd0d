"""A flow whose worker dies while it sends an event, and so never releases the lock of Prefect's queue.

It is a program of its own because what matters is whether the process ends.
"""

import gc
import os
import sys
from dataclasses import dataclass
from multiprocessing.queues import Queue
from pathlib import Path

from envassay.manifests.inputs.flows import TaskRunner
from envassay.manifests.store.ledger import Ledger
from envassay.pipeline import graph
from envassay.pipeline.prefect.launch import OwnFlow
from envassay.pipeline.project import Project


@dataclass(frozen=True)
class Dying:
    gpu: None = None
    stage_id: str = graph.RUN[0].id
    stage_name: str = "dying"
    label: str = "dying"

    def run(self):
        for queue in [each for each in gc.get_objects() if type(each) is Queue]:
            queue._wlock.acquire(timeout=5)
        os._exit(1)


def body(executor):
    executor.submit(Dying())
    executor.next_finished()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    OwnFlow(TaskRunner(processes=1))(Project(folder, folder, Ledger()), body)
