"""Progress as plain lines on standard error, which suit a terminal, a log and several processes alike."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

INTERVAL = 10.0
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def copied_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Hand a copy of each line of progress to a listener, such as a run's log."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class Progress:
    def __init__(self, label: str) -> None:
        self.label = label
        self._last = time.monotonic()

    def say(self, message: str) -> None:
        self._last = time.monotonic()
        line = "".join(character if character.isprintable() else "?" for character in f"[{self.label}] {message}")
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()
        if listener := _listener.get():
            listener(line)

    def update(self, message: str) -> None:
        if time.monotonic() - self._last >= INTERVAL:
            self.say(message)
