"""Says so when a call into a project's code takes long, and ends one that does not return."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from envassay.manifests.errors import InputError
from envassay.mdp.user_code import is_users

VARIABLE = "ENVASSAY_TERM_SECONDS"
DEFAULT_SECONDS = 60
"""A term is called at every step, and takes a millisecond. This leaves time to load a model or compile a kernel."""
NOTICE_SECONDS = 10


class _Overdue(BaseException):
    """This ends a call that takes too long. It is no Exception, so that a loop which catches those still ends."""


@contextmanager
def bounded_calls(say: Callable[[str], None]) -> Iterator[None]:
    """Report a call into the project's code that takes long, and end one that passes the limit.

    Another thread looks at this one's stack once a second, so a call that returns pays nothing.
    """
    watchdog = _Watchdog(_limit(), say)
    watcher = threading.Thread(target=watchdog.watch, daemon=True)
    with _interruptible():
        watcher.start()
        try:
            yield
        except _Overdue:
            assert watchdog.overdue
            raise watchdog.overdue from None
        finally:
            watchdog.done.set()
            watcher.join()


def _limit() -> int:
    given = os.environ.get(VARIABLE, str(DEFAULT_SECONDS))
    if not given.isdecimal() or int(given) < 1:
        raise InputError(VARIABLE, None, f"should be a whole number of seconds, not {given!r}")
    return int(given)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let a signal interrupt the block. Only a signal ends a sleep or a wait, and only the main thread can take one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, frame: FrameType | None) -> None:
        raise _Overdue

    before = signal.signal(signal.SIGUSR2, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR2, before)


class _Watchdog:
    def __init__(self, limit: int, say: Callable[[str], None]) -> None:
        self.limit = limit
        self.say = say
        self.thread = threading.get_ident()
        self.done = threading.Event()
        self.overdue: InputError | None = None

    def watch(self) -> None:
        call: FrameType | None = None
        seconds = 0  # counted in looks, so that a suspended machine is no overdue call
        while not self.done.wait(1):
            frames = self._users_frames()
            outermost = frames[-1] if frames else None
            if outermost is None or outermost is not call:
                call = outermost
                seconds = 0
                continue
            seconds += 1
            innermost = frames[0]
            file = innermost.f_code.co_filename
            line = f"line {innermost.f_lineno}"
            waited = f"{outermost.f_code.co_name} has not returned for {seconds} s"
            if seconds >= self.limit:
                fix = f"If it needs that long, set {VARIABLE}"
                if self.overdue is None:
                    self.overdue = InputError(file, line, f"{waited}, and was stopped. {fix}")
                self._interrupt()
            elif seconds % NOTICE_SECONDS == 0:
                self.say(f"{file}: {line}: {waited}")

    def _users_frames(self) -> list[FrameType]:
        """List the project's own frames on the watched thread's stack, innermost first."""
        frames = []
        frame = sys._current_frames().get(self.thread)
        while frame:
            if is_users(frame):
                frames.append(frame)
            frame = frame.f_back
        return frames

    def _interrupt(self) -> None:
        if self.thread == threading.main_thread().ident:
            signal.pthread_kill(self.thread, signal.SIGUSR2)
        else:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.thread), ctypes.py_object(_Overdue))
