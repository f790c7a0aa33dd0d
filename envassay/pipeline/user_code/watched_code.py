"""The conditions under which a command runs a project's own code."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from envassay.pipeline.progress import Progress
from envassay.pipeline.user_code.file_guard import guarded_files
from envassay.pipeline.user_code.watchdog import bounded_calls

STDOUT = 1
STDERR = 2


@contextmanager
def watched_code(label: str) -> Iterator[None]:
    """Let the code read only what is keyed, stop a call that does not return, and keep it off standard output."""
    with _printing_to_stderr(), guarded_files(), bounded_calls(Progress(label).say):
        yield


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Send standard output to standard error, since the former is for the command's result, which may be JSON.

    The descriptor is redirected too, because compiled code writes to it.
    """
    _flush()
    saved = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _flush()
        os.dup2(saved, STDOUT)
        os.close(saved)


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)
