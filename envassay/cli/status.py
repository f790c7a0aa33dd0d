"""The arguments and the output of `envassay status`."""

from envassay.cli.options import AsJson, Backends, Folder, backend_names
from envassay.cli.output import DONE, finish, say


def status(folder: Folder, backend: Backends = None, as_json: AsJson = False) -> None:
    """Show which stored results are out of date, and which input changed."""
    from envassay.commands.status import status as status_of
    from envassay.pipeline.project import open_project

    state = status_of(open_project(folder, backend_names(backend)))
    if not as_json:
        for stage in state.stages:
            line = f"{'fresh' if stage.fresh else 'stale':<7}{stage.name:<28}{stage.because}"
            say(line.rstrip(), "green" if stage.fresh else "")
        state = state.model_copy(update={"stages": ()})
    finish(state, as_json, DONE)
