"""Replaces a folder by a changed copy, so that neither an error nor a kill loses it."""

import glob
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from envassay.manifests.errors import InputError


@contextmanager
def replacing(root: Path) -> Iterator[Path]:
    """Yield a copy of `root`, or an empty folder, which takes its place if the block ends without an error."""
    root = root.resolve()
    try:
        root.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(root), dir=root.parent))
    except OSError as error:
        raise InputError(root.parent, None, f"cannot be written to: {error.strerror}") from None
    new = scratch / "new"
    try:
        if root.exists():
            shutil.copytree(root, new, symlinks=True)
        new.mkdir(exist_ok=True)
        yield new
        if root.exists():
            root.rename(scratch / "old")
        new.rename(root)
    finally:
        _settle(scratch, root)


def recover(root: Path) -> None:
    """Undo whatever a killed replacement of `root` left. No other may be under way."""
    root = root.resolve()
    for scratch in root.parent.glob(f"{glob.escape(_scratch_prefix(root))}*"):
        _settle(scratch, root)


def _scratch_prefix(root: Path) -> str:
    return f".{root.name}.envassay-"


def _settle(scratch: Path, root: Path) -> None:
    between_renames = (scratch / "old").exists() and (scratch / "new").exists()
    if between_renames and root.exists():
        return  # someone has made another since, so this may hold the only copy of their files
    if between_renames:
        (scratch / "old").rename(root)
    shutil.rmtree(scratch, ignore_errors=True)
