"""A Dask cluster that the user started. Dask is imported only when there is one."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from envassay.manifests.errors import InputError
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project

GPU = "GPU"
CONNECT_SECONDS = 15


def on_cluster(project: Project, address: str) -> Project:
    """Return the project with a note of whether the cluster's workers have a GPU.

    That is part of the stages' keys, so it is asked before anything is reused.
    """
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(address, None, f"no Dask scheduler answered within {CONNECT_SECONDS} s") from None
    with client:
        if not client.scheduler_info(n_workers=-1)["workers"]:
            Progress("dask").say("waiting for a worker")
            client.wait_for_workers(1)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return replace(project, gpu=any(worker["resources"].get(GPU, 0) >= 1 for worker in workers))


def task_runner(address: str) -> AbstractContextManager[Any]:
    from prefect_dask import DaskTaskRunner

    runner: AbstractContextManager[Any] = DaskTaskRunner(address=address)
    return runner


def routed(to_gpu: bool) -> AbstractContextManager[Any]:
    if not to_gpu:
        return nullcontext()
    import dask

    annotation: AbstractContextManager[Any] = dask.annotate(resources={GPU: 1})
    return annotation
