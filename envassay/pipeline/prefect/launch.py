"""The flow of a command that is typed by hand: on a server of its own, unless it is given one."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module

from envassay.manifests.inputs.flows import TaskRunner
from envassay.pipeline.prefect.server import QUIET, own_server
from envassay.pipeline.project import Project
from envassay.pipeline.runner import Executor
from envassay.pipeline.work import workers_for

Launch = Callable[[Project, Callable[[Executor], None]], object]
"""Calls a function with an executor."""


@dataclass(frozen=True)
class OwnFlow:
    where: TaskRunner = field(default_factory=TaskRunner)
    server: str | None = None

    def __call__(self, project: Project, body: Callable[[Executor], None]) -> None:
        os.environ.update(QUIET)
        # The import takes seconds, as the server's start does.
        preload = partial(import_module, "envassay.pipeline.prefect.flow")
        server = nullcontext(self.server) if self.server else own_server(project.out / "prefect", meanwhile=preload)
        with server as api_url:
            from envassay.pipeline.prefect.flow import run_flow

            # A server of its own has no UI, and keeps no history.
            processes = self.where.processes or workers_for(len(project.ledger.seeds))
            where = self.where if self.where.dask else TaskRunner(processes=processes)
            run_flow(api_url, project.folder.resolve().name, where, body, is_logged=bool(self.server))
