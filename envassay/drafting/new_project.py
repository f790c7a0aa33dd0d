"""Fills a new project's folder so that a killed attempt does not stand in the way of the next."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from envassay.manifests.errors import InputError
from envassay.manifests.inputs import folders
from envassay.manifests.record import canonical_json, file_sha256
from envassay.manifests.store.objects import write_atomically

SCRATCH = ".envassay-drafting"
"""Inside the destination, which may be the working directory or a mount, and so cannot be replaced."""
JOURNAL = "moving.json"
"""The digest of each file that is about to be moved into place."""
TAKEN = "already exists; choose a new or empty folder"


@contextmanager
def new_project(destination: Path) -> Iterator[Path]:
    """Yield an empty folder, whose contents move into `destination` if the block ends without an error."""
    existed = destination.exists()
    if existed and not destination.is_dir():
        raise InputError(destination, None, TAKEN)
    try:
        destination.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(destination, None, f"cannot be created: {error.strerror}") from None
    with folders.locked(destination):
        _clear_earlier_attempt(destination)
        scratch = destination / SCRATCH
        drafted = scratch / "project"
        drafted.mkdir(parents=True)
        try:
            yield drafted
        except BaseException:
            shutil.rmtree(scratch)
            if not existed:
                with suppress(OSError):  # it stays if someone has put a file there meanwhile
                    destination.rmdir()
            raise
        _move_into_place(drafted, destination)
        shutil.rmtree(scratch)


def _move_into_place(drafted: Path, destination: Path) -> None:
    entries = list(drafted.iterdir())
    if any((destination / entry.name).exists() for entry in entries):
        raise InputError(destination, None, TAKEN)
    digests = {path.relative_to(drafted).as_posix(): file_sha256(path) for path in drafted.rglob("*") if path.is_file()}
    write_atomically(destination / SCRATCH / JOURNAL, canonical_json(digests))
    # The request goes last, because a folder that has one counts as a project.
    for entry in sorted(entries, key=lambda entry: entry.name == folders.REQUEST):
        entry.rename(destination / entry.name)


def _clear_earlier_attempt(destination: Path) -> None:
    """Empty the folder if all that it holds is what a killed attempt wrote, unchanged. Refuse it otherwise."""
    scratch = destination / SCRATCH
    journal = scratch / JOURNAL
    written: dict[str, str] = json.loads(journal.read_bytes()) if journal.exists() else {}
    entries = [entry for entry in destination.iterdir() if entry != scratch]
    if not all(_is_unchanged(entry, destination, written) for entry in entries):
        raise InputError(destination, None, TAKEN)
    for entry in sorted(entries, key=lambda entry: entry.name != folders.REQUEST):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    if scratch.exists():
        shutil.rmtree(scratch)


def _is_unchanged(path: Path, destination: Path, written: dict[str, str]) -> bool:
    name = path.relative_to(destination).as_posix()
    if path.is_symlink():
        return False
    if not path.is_dir():
        return name in written and written[name] == file_sha256(path)
    if not any(file.startswith(f"{name}/") for file in written):
        return False
    return all(_is_unchanged(entry, destination, written) for entry in path.iterdir())
