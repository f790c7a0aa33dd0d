"""The names inside a project, and reading its folders."""

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.external import ONLY_BUILT, ExternalRequest
from envassay.manifests.inputs.measurements import Measurements
from envassay.manifests.inputs.reading import load_yaml, read_yaml, validate
from envassay.manifests.inputs.request import Request
from envassay.manifests.inputs.robot import Embodiment, Safety

REQUEST = "request.yaml"
MEASUREMENTS = "measurements.yaml"
SIGNERS = "allowed_signers"
OUT = "out"
ROBOT = "robot"
ASSET = "asset"
EMBODIMENT = "embodiment.yaml"
SAFETY = "safety.yaml"
ATTESTATION = "attestation.json"
STATED = "stated.yaml"
"""In robot/: the masses and frictions that a whole scene's own file states, with proposed ranges."""
MAX_FILES = 20_000
MAX_FOLDER_BYTES = 2**31


@contextmanager
def locked(folder: Path, shared: bool = False) -> Iterator[None]:
    """Hold a folder while its files are rewritten, or `shared` while they are read. A kill lets go of it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(folder, None, f"cannot be read: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def read_settings(project: Path) -> Request | ExternalRequest:
    """Read the request of either kind of project."""
    if not (project / REQUEST).is_file():
        raise InputError(project, None, f"is not a project: it has no {REQUEST}. Create one with `envassay init`")
    data = load_yaml(project / REQUEST)
    if isinstance(data, dict) and ("environment" in data or "profile" in data):
        return validate(project / REQUEST, data, ExternalRequest)
    return validate(project / REQUEST, data, Request)


def read_request(project: Path) -> Request:
    request = read_settings(project)
    if isinstance(request, ExternalRequest):
        raise InputError(project / REQUEST, "environment", ONLY_BUILT)
    return request


def read_robot(project: Path) -> tuple[Embodiment, Safety]:
    return read_yaml(project / ROBOT / EMBODIMENT, Embodiment), read_yaml(project / ROBOT / SAFETY, Safety)


def further_package(number: int) -> str:
    """Name the folder of a further object's package. They are counted from 0, after the task's first object."""
    return f"{ASSET}-{number + 2}"


def read_measurements(project: Path) -> Measurements | None:
    """Read what was measured. Accepting a whole scene's geometry accepts what its file states for the rest."""
    if not (project / MEASUREMENTS).exists():
        return None
    measured = read_yaml(project / MEASUREMENTS, Measurements)
    if not ((project / ROBOT / STATED).exists() and measured.accepts("geometry")):
        return measured
    return measured.filled_from(read_yaml(project / ROBOT / STATED, Measurements))


def robot_contents(files: Mapping[str, str], embodiment: Embodiment, safety: Safety) -> dict[str, str]:
    """Digest what an attestation covers: every file of the robot, and the two records by their meaning."""
    covered = {name: digest for name, digest in files.items() if name != ATTESTATION}
    return covered | {EMBODIMENT: embodiment.stated_digest(), SAFETY: safety.stated_digest()}


def files_in(
    folder: Path, skip: Callable[[Path], bool] = lambda _: False, suffix: str = ""
) -> Iterator[tuple[str, Path]]:
    """List every file by its relative name, in order. Hidden files and editors' backups are no part of a project."""
    if not folder.is_dir():
        raise InputError(folder, None, "is not a folder")
    count = size = 0
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not skip(Path(parent, name)))
        files = [name for name in files if name.endswith(suffix) and not name.startswith(".") and name[-1] != "~"]
        for path in (Path(parent, name) for name in sorted(files if suffix else files + folders)):
            if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
                raise InputError(path, None, f"is a link that leaves {folder.name}/; put the file itself there")
            if path.is_file():
                count = count + 1
                size = size + path.stat().st_size
                if count > MAX_FILES or size > MAX_FOLDER_BYTES:
                    raise InputError(folder, None, f"is past the limit of {MAX_FILES:,} files or 2 GiB")
                yield path.relative_to(folder).as_posix(), path
