"""Finds what the user named as `module:name` or `file.py:name`."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from .errors import Unusable


def load_module(source: str) -> Any:
    if not source.endswith(".py"):
        return importlib.import_module(source)
    path = Path(source).resolve()
    if not path.is_file():
        raise Unusable(f"there is no file {source}")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    name = path.stem
    if name in sys.modules and Path(getattr(sys.modules[name], "__file__", None) or "").resolve() != path:
        name = f"_audited_{name}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def attribute(module: Any, dotted: str) -> Any:
    """Follow a dotted name from a module, and return None if any part is missing."""
    return reduce(lambda owner, name: getattr(owner, name, None), dotted.split("."), module)
