"""How a worker process starts and ends."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess

YOUNG_OBJECTS = 100_000
"""Python looks for cycles after 700 new objects, which wastes a tenth of a process that has imported torch."""


def set_up_process() -> None:
    """Make the settings that only a process of our own may make."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # a last search for cycles takes a third of a second
    if not (sys.warnoptions or os.environ.get("ENVASSAY_TRACEBACK")):
        warnings.simplefilter("ignore")  # a library's warning says nothing that a user could act on


def exit_with_parent() -> None:
    """End this process when its parent ends.

    It must be one that multiprocessing started, as Prefect starts workers and served runs.
    """
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    exit_with_parent()
    set_up_process()


def start_idle_worker() -> None:
    """Start a worker that runs only on a core which is otherwise idle.

    On Linux a low priority is not enough: MuJoCo's threads would still take its core for a busy one, and share another.
    """
    start_worker()
    if sys.platform == "linux":
        with suppress(OSError):  # some sandboxes have no such policy
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def kill_workers(spared: Collection[BaseProcess]) -> None:
    """Kill a pool's workers at once. `spared` are the children that this process had before it made the pool."""
    for child in multiprocessing.active_children():
        if child not in spared:
            child.kill()


@contextmanager
def ctrl_c_masked() -> Iterator[None]:
    """Block Ctrl-C. A worker inherits the mask, which spares it a traceback for as long as it is still starting."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
