"""Errors that the command line reports without a traceback."""

from pathlib import PurePath


class InputError(Exception):
    """Something the user supplied is wrong. The message says what to change."""

    def __init__(self, file: str | PurePath, field: str | None, message: str) -> None:
        super().__init__(str(file), field, message)
        self.file = str(file)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.field, self.message) if part)


class RefusedError(Exception):
    """The input is well formed, but the evidence does not allow what was asked."""
