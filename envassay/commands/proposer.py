"""Calls a user's proposer: one JSON object in, one out. Its reply is data, and nothing in it is ever executed."""

import contextlib
import inspect
import json
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.reading import validate
from envassay.manifests.inputs.terms import Rewards
from envassay.manifests.record import Record
from envassay.terms.rewards import CATALOGUE

MAX_OUTPUT_BYTES = 2**20


class ProposerError(Exception):
    """The proposer gave no usable reply. The message goes back to it in the next round."""


class Reply(Record):
    rewards: Rewards
    rationale: Annotated[str, Field(max_length=20_000)] = ""


def catalogue() -> dict[str, Any]:
    return {
        name: {
            "description": inspect.getdoc(entry.function),
            "unit": entry.unit,
            "params": _defaults(entry.function),
        }
        for name, entry in CATALOGUE.items()
    }


def _defaults(term: Callable[..., object]) -> dict[str, Any]:
    _state, *parameters = inspect.signature(term).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


def ask(command: Sequence[str], request: dict[str, Any], timeout: float) -> Reply:
    output = _run(command, json.dumps(request).encode(), timeout)
    try:
        reply = validate("the reply", json.loads(output), Reply)
    except (ValueError, RecursionError) as error:
        raise ProposerError(f"the reply is not one JSON object: {error}") from None
    except InputError as error:
        raise ProposerError(str(error)) from None
    known = catalogue()
    for name, term in reply.rewards.items():
        if term.term not in known:
            raise ProposerError(
                f"rewards.{name}.term: {term.term!r} is not in the catalogue; a proposal cannot name code"
            )
        for key, value in term.params.items():
            if key not in known[term.term]["params"]:
                raise ProposerError(f"rewards.{name}.params: {term.term} has no parameter {key!r}")
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
                raise ProposerError(f"rewards.{name}.params.{key}: should be a positive number")
    if not any(term.weight for term in reply.rewards.values()):
        raise ProposerError("rewards: every weight is zero")
    return reply


def _run(command: Sequence[str], request: bytes, timeout: float) -> bytes:
    """Run the proposer, and return its output.

    Files stand in for pipes, so that a proposer that reads or writes nothing cannot block us.
    """
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        given.write(request)
        given.seek(0)
        try:
            process = subprocess.Popen(command, stdin=given, stdout=out, stderr=errors, start_new_session=True)
        except OSError as error:
            raise InputError("--proposer", None, f"cannot run {command[0]!r}: {error.strerror}") from None
        deadline = time.monotonic() + timeout
        try:
            while True:
                finished = process.poll() is not None
                if max(os.fstat(file.fileno()).st_size for file in (out, errors)) > MAX_OUTPUT_BYTES:
                    raise ProposerError(f"the proposer wrote more than {MAX_OUTPUT_BYTES:,} bytes")
                if finished:
                    break
                if time.monotonic() > deadline:
                    raise ProposerError(f"the proposer did not reply within {timeout:g} s")
                time.sleep(0.02)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            error_text = errors.read().decode(errors="replace").strip()[-500:]
            raise ProposerError(f"the proposer exited with status {process.returncode}: {error_text}")
        return out.read()
