"""Reads the files that people type, and reports a mistake with its file and field."""

import difflib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from envassay.manifests.errors import InputError

MAX_YAML_BYTES = 256 * 2**10
MAX_JSON_BYTES = 32 * 2**20
MAX_DEPTH = 32
MAX_ALIASES = 16  # each can double the document, so few are allowed

M = TypeVar("M", bound=BaseModel)


def read_text(path: Path, limit: int) -> str:
    try:
        if path.stat().st_size > limit:
            raise InputError(path, None, f"the file is larger than the limit of {limit:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(path, None, "is not UTF-8 text; save it as UTF-8") from None


def read_yaml_text(path: Path) -> str:
    """Read YAML as text, with plain spaces for the no-break ones that indent text pasted from a web page."""
    return read_text(path, MAX_YAML_BYTES).replace("\N{NO-BREAK SPACE}", " ")


def read_yaml(path: Path, model: type[M]) -> M:
    return validate(path, load_yaml(path), model)


def load_yaml(path: Path) -> Any:
    text = read_yaml_text(path)
    try:
        _refuse_deep_yaml(path, text)
        data = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error)
        raise InputError(path, f"line {mark.line + 1}" if mark else None, f"is not valid YAML: {problem}") from None
    return {} if data is None else data


def load_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, MAX_JSON_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(path, f"line {error.lineno}", f"is not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(path, None, "is nested too deeply or holds a number that is too long") from None


def read_json(path: Path, model: type[M]) -> M:
    return validate(path, load_json(path), model)


def validate(file: str | Path, data: Any, model: type[M]) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(file, ".".join(map(str, first["loc"])), _explain(first, model)) from None


def _explain(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    if problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        definitions = [schema, *schema.get("$defs", {}).values()]
        keys = {key for definition in definitions for key in definition.get("properties", ())}
        key = str(problem["loc"][-1])
        close = difflib.get_close_matches(key.lower(), sorted(keys - {key}), n=1)
        return f"unknown key; did you mean '{close[0]}'?" if close else "unknown key"
    if problem["type"] == "missing":
        return "is required"
    if problem["type"] in ("model_type", "dict_type"):
        return "should be a mapping of keys to values"
    message = str(problem["msg"]).removeprefix("Value error, ").removeprefix("Input ")
    given = problem["input"]
    return f"{message} (got {given!r:.60})" if isinstance(given, str | int | float) else message


def _refuse_deep_yaml(path: Path, text: str) -> None:
    depth = 0
    aliases = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            depth += 1
        elif isinstance(event, CollectionEndEvent):
            depth -= 1
        elif isinstance(event, AliasEvent):
            aliases += 1
        if depth > MAX_DEPTH or aliases > MAX_ALIASES:
            raise InputError(path, None, f"is past the limit of {MAX_DEPTH} nested levels or {MAX_ALIASES} aliases")
