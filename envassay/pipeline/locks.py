"""Keeps two commands from writing one project's results at once."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from envassay.pipeline.progress import Progress


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        Progress("envassay").say("waiting for another command on this project")
        lock.acquire()
    try:
        for unfinished in out.glob(".release-*"):
            shutil.rmtree(unfinished)
        yield
    finally:
        lock.release()
