"""The files of a package and their digests. Every recorded path passes through here, and none leaves the package."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import CHECKSUMS_PATH, DigestMismatch
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.record import file_sha256, sha256
from envassay.upstream.formats import ChecksumList

MAX_FILES = 20_000
MAX_BYTES = 8 * 2**30

# runs/ holds stale copies of the manifests; the others change without the asset changing.
_SKIPPED = frozenset({"runs", ".git", ".afb-workspace.lock", ".DS_Store"})


class _MismatchKey(NamedTuple):
    """A file may both differ from a recorded digest and be missing from the checksum list."""

    path: str
    unlisted: bool


class PackageFiles:
    """This digests each file once, and collects every recorded digest that does not match."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(root, None, "is not a folder; an asset package is a folder that holds manifests/")
        self.root = root
        self.digests = _digest_tree(root)
        self.consumed: set[str] = set()
        self._listed: set[str] = set()
        self._mismatches: dict[_MismatchKey, DigestMismatch] = {}
        if CHECKSUMS_PATH in self.digests:
            for index, entry in enumerate(read_json(root / CHECKSUMS_PATH, ChecksumList).files):
                path = self.inside(entry.path, CHECKSUMS_PATH, f"files.{index}.path")
                self._listed.add(path)
                self.compare(path, entry.sha256, CHECKSUMS_PATH)

    @property
    def fingerprint(self) -> str:
        lines = [os.fsencode(f"{path}\0{digest}\n") for path, digest in sorted(self.digests.items())]
        return sha256(b"".join(lines))

    @property
    def checked(self) -> int:
        return len(self._listed & self.digests.keys())

    @property
    def mismatches(self) -> tuple[DigestMismatch, ...]:
        return tuple(self._mismatches[key] for key in sorted(self._mismatches))

    def inside(self, recorded: str, file: str, field: str) -> str:
        """Return the normal form of a path that `file` records, and refuse one that leaves the package."""
        path = posixpath.normpath(recorded.replace("\\", "/"))
        if is_absolute(path) or path.split("/")[0] == ".." or "\0" in path:
            raise InputError(self.root / file, field, f"{recorded!r} leaves the package; give a path inside it")
        return path

    def compare(self, path: str, recorded: str, recorded_in: str) -> None:
        recorded = recorded.lower().removeprefix("sha256:")
        actual = self.digests.get(path)
        if recorded != actual and not _is_skipped(path):
            mismatch = DigestMismatch(path=path, recorded_in=recorded_in, recorded=recorded, actual=actual)
            self._mismatches.setdefault(_MismatchKey(path, unlisted=False), mismatch)

    def consume(self, path: str) -> bool:
        """Note that the environment depends on a file, which must then be listed, and say whether it exists."""
        if _is_skipped(path):
            raise InputError(self.root / path, None, "is needed, but lies where nothing is read; move it to assets/")
        self.consumed.add(path)
        actual = self.digests.get(path)
        if actual and path not in self._listed:
            unlisted = DigestMismatch(path=path, recorded_in=CHECKSUMS_PATH, recorded=None, actual=actual)
            self._mismatches[_MismatchKey(path, unlisted=True)] = unlisted
        return actual is not None


def is_absolute(path: str) -> bool:
    return bool(PureWindowsPath(path).anchor)


def _is_skipped(path: str) -> bool:
    return path.split("/")[0] in _SKIPPED


def _digest_tree(root: Path) -> dict[str, str]:
    digests: dict[str, str] = {}
    size = 0
    try:
        for file in _walk(root, root, (root.resolve(),)):
            size += file.stat().st_size
            if len(digests) >= MAX_FILES or size > MAX_BYTES:
                raise InputError(root, None, f"is past the limit of {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB")
            digests[file.relative_to(root).as_posix()] = file_sha256(file)
    except OSError as error:
        raise InputError(error.filename or root, None, f"cannot be read: {error.strerror}") from None
    return digests


def _walk(root: Path, folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if folder == root and entry.name in _SKIPPED:
            continue
        target = Path(os.path.realpath(entry))
        if not target.is_relative_to(ancestors[0]):
            raise InputError(entry, None, "is a symbolic link that leaves the package; copy its target in instead")
        if target in ancestors:
            raise InputError(entry, None, "is a symbolic link to a folder that contains it; remove it")
        if entry.is_dir():
            yield from _walk(root, entry, (*ancestors, target))
        elif entry.is_file():
            yield entry
