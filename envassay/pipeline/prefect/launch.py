"""The flow of a command that is typed by hand: on a server of its own, unless it is given one."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from envassay.manifests.inputs.flows import TaskRunner
from envassay.pipeline.prefect.server import QUIET, Server, starting_server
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
        starting = nullcontext(Server(self.server)) if self.server else starting_server(project.out / "prefect")
        with starting as server:
            from envassay.pipeline.prefect.flow import run_flow  # it takes seconds, as the server's start does

            processes = self.where.processes or workers_for(len(project.ledger.seeds))
            where = self.where if self.where.dask else TaskRunner(processes=processes)
            # A server of its own has no UI, and keeps no history.
            run_flow(server, project.folder.resolve().name, where, body, is_logged=bool(self.server))
