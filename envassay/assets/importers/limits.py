"""How large an imported file may be. Each limit is well above a real scan or robot."""

from pathlib import Path

from envassay.manifests.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_XML_BYTES = 16 * 2**20
MAX_FILES = 2_000
MAX_FACES = 2_000_000
MAX_PRIMS = 20_000  # each instance counts
MAX_NESTING = 100


def check_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(path, None, "is not a file" if path.exists() else "does not exist")
    if path.stat().st_size > limit:
        raise InputError(path, None, f"the file is larger than the limit of {limit:,} bytes")


def check_faces(path: Path, count: int) -> None:
    if count > MAX_FACES:
        raise InputError(path, None, f"has more than the limit of {MAX_FACES:,} triangles; decimate it")


def escapes(path: Path, within: Path | None) -> bool:
    """Say whether the path, with its symbolic links followed, lies outside the folder."""
    return within is not None and not path.resolve().is_relative_to(within.resolve())
