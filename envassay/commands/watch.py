"""`check --watch`: checks a project again whenever one of its files is saved, in a process that stays warm."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from envassay.commands.check import check
from envassay.manifests.errors import InputError
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.external import Identity
from envassay.manifests.record import Backend
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project, open_project
from envassay.pipeline.runner import Executor

POLL_SECONDS = 0.2
WAITING = "waiting for a change; Ctrl-C stops"
Stamps = dict[Path, tuple[int, int]]


def watch(folder: Path, backends: Sequence[Backend], executor: Executor) -> Iterator[Outcome | InputError]:
    """Yield the result of each check. A mistake in a file is a result too, since the next save may mend it."""
    if not (folder / folders.REQUEST).is_file():
        folders.read_settings(folder)  # it says why this is no project
    watched = [folder]
    while True:
        before = _stamps(watched)
        try:
            project = open_project(folder, backends)
            watched = _inputs(project)
            # A file that was saved while the project opened keeps its older stamp, and so counts as changed.
            before = {path: before.get(path, stamp) for path, stamp in _stamps(watched).items()}
            yield check(project, executor=executor)
        except InputError as error:
            yield error
        Progress("watch").say(WAITING)
        _wait_for_change(watched, before)


def _inputs(project: Project) -> list[Path]:
    """An external environment may write files of its own, so only those that it loaded are watched."""
    if project.locations is None:
        return [project.folder, project.asset_folder]
    loaded = [project.locations.path(name) for name in project.ledger.require(Identity).shipped]
    return [project.folder / folders.REQUEST, *filter(None, loaded)]


def _wait_for_change(watched: Sequence[Path], before: Stamps) -> None:
    """Return once the files differ and have stopped changing, since an editor may save in several steps."""
    last = before
    while True:
        time.sleep(POLL_SECONDS)
        now = _stamps(watched)
        if now != before and now == last:
            return
        last = now


def _stamps(watched: Sequence[Path]) -> Stamps:
    stamps = {}
    for top in watched:
        # A file can vanish between being listed and being read. The next look will see how that ended.
        with suppress(OSError, InputError):
            files = [top] if top.is_file() else (path for _, path in folders.files_in(top, skip=_holds_no_input))
            for path in files:
                status = path.stat()
                stamps[path] = status.st_mtime_ns, status.st_size
    return stamps


def _holds_no_input(folder: Path) -> bool:
    is_output = folder.name == folders.OUT and (folder.parent / folders.REQUEST).exists()
    return is_output or folder.name == "__pycache__" or (folder / "pyvenv.cfg").exists()
