"""Progress as plain lines on standard error, which suit a terminal, a log and several processes alike."""

import sys
import time

INTERVAL = 10.0


class Progress:
    def __init__(self, label: str) -> None:
        self.label = label
        self._last = time.monotonic()

    def say(self, message: str) -> None:
        self._last = time.monotonic()
        line = "".join(character if character.isprintable() else "?" for character in f"[{self.label}] {message}")
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()

    def update(self, message: str) -> None:
        if time.monotonic() - self._last >= INTERVAL:
            self.say(message)
