"""Refuses a project's code anything that a stage's key does not cover and a release would not hold.

Python reports each file that is opened to an audit hook. This guards against mistakes, and is no sandbox.
"""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from envassay.manifests.errors import InputError
from envassay.mdp.user_code import IMPORT_EVENT, copy_folder, is_users
from envassay.pipeline.user_code.code_files import how_to_read
from envassay.pipeline.user_code.libraries import ALWAYS_KEYED, NOT_INSTALLED, library_identity

OTHER_SOURCES = {
    "subprocess.Popen": "starts another program",
    "os.system": "starts another program",
    "socket.connect": "opens a network connection",
    "sqlite3.connect": "opens a database",
}
EVENTS = {"open", IMPORT_EVENT, *OTHER_SOURCES}

HARMLESS_READERS = ("linecache", "torch._dynamo", "torch._inductor", "triton", "numba", "warp")
"""These read the source lines for a warning, or a compiler's cache. Neither changes what a term computes."""

SYSTEM = ("/proc", "/sys", "/usr/share/zoneinfo")

_refusals: list[list[InputError]] = []
"""One list for each block that is guarded now."""


@contextmanager
def guarded_files() -> Iterator[None]:
    """Guard the block, and raise the first refusal as it ends, even if the project's code caught it and went on."""
    _install_hook()
    refused: list[InputError] = []
    _refusals.append(refused)
    try:
        yield
    except Exception:
        if not refused:
            raise
    finally:
        _refusals.pop()
    if refused:
        raise refused[0]


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in EVENTS or not _refusals:
        return
    caller = _users_frame(sys._getframe().f_back)
    if caller is None:
        return
    problem = _problem(event, arguments, copy_folder(caller))
    if problem:
        _refusals[-1].append(InputError(caller.f_code.co_filename, f"line {caller.f_lineno}", problem))
        raise PermissionError(problem)


def _users_frame(frame: FrameType | None) -> FrameType | None:
    """Find the project's line behind an event. There is none if a library acts for itself, as it does on import."""
    while frame and not is_users(frame):
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_name == "<module>" or module == __name__ or module.startswith(HARMLESS_READERS):
            return None
        frame = frame.f_back
    return frame


def _problem(event: str, arguments: tuple[Any, ...], copy: Path | None) -> str | None:
    if event in OTHER_SOURCES:
        return f"{OTHER_SOURCES[event]}, so no release could hold what it computes from. Save the data as a file"
    if event == IMPORT_EVENT:
        (module,) = arguments
        return _import_problem(module) if library_identity(module) == NOT_INSTALLED else None
    file, _, flags = arguments
    if isinstance(file, int):
        return None
    return _open_problem(Path(os.fsdecode(file)).resolve(), flags, copy)


def _import_problem(what: str) -> str:
    return (
        f"imports {what}, which is neither among the project's files that it imports by name nor an installed "
        "library, so no release could hold it. Copy it into the project and use an import statement, or install it "
        "with pip, without -e"
    )


def _open_problem(path: Path, flags: int, copy: Path | None) -> str | None:
    access = flags & os.O_ACCMODE
    if copy and path.is_relative_to(copy):
        if access != os.O_RDONLY:
            return f"writes to {path.relative_to(copy)}, but it runs from a copy of the project. Write somewhere else"
        if not path.exists():
            return f"reads {path.relative_to(copy)}, which is not in the project or not named. {how_to_read(path.name)}"
        return None
    starts_empty = flags & (os.O_TRUNC | os.O_EXCL)
    if access == os.O_WRONLY or starts_empty or path.is_dir() or path.is_char_device() or _is_software(path):
        return None
    if path.parent.name == "__pycache__":
        return _import_problem(source_from_cache(str(path)))
    if path.suffix == ".py":
        return _import_problem(str(path))
    return f"reads {path}, which can change unseen and which no release would hold. {how_to_read(path.name)}"


def _is_software(path: Path) -> bool:
    keyed = [folder for name in ALWAYS_KEYED for folder in getattr(sys.modules.get(name), "__path__", ())]
    own = (sysconfig.get_path("stdlib"), *keyed, *SYSTEM)
    if any(path.is_relative_to(Path(folder).resolve()) for folder in own):
        return True
    for entry in sys.path:
        library_folder = _library_folder(entry)
        if library_folder and path.is_relative_to(library_folder):
            return True
    return False


@cache
def _library_folder(entry: str) -> Path | None:
    """Return an entry of the import path if an installer has put libraries there."""
    folder = Path(entry).resolve()
    return folder if any(folder.glob("*.dist-info")) else None
