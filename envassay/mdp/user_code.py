"""Loads `module:callable` from a project's own Python files."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import ModuleType
from typing import Any

from envassay.manifests.errors import InputError

Sources = Mapping[str, bytes]
"""Python files by their path in the project."""


class _ProjectImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports from the sources that were keyed, not from the disk, where they may have changed since."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        stem = name.replace(".", "/")
        if f"{stem}.py" in self.sources:
            return importlib.machinery.ModuleSpec(name, self, origin=f"{stem}.py")
        if any(file.startswith(f"{stem}/") for file in self.sources):
            return importlib.machinery.ModuleSpec(name, self, origin=f"{stem}/__init__.py", is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        file = module.__spec__.origin
        exec(compile(self.sources.get(file, b""), file, "exec"), module.__dict__)


class UserCode:
    """Each instance runs the modules afresh, so two environments never share a term's state."""

    def __init__(self, sources: Sources) -> None:
        self._importer = _ProjectImporter(sources)
        self._modules: dict[str, ModuleType] = {}

    def load(self, reference: str, field: str) -> Callable[..., Any]:
        module, _, attribute = reference.partition(":")
        module = module.removesuffix(".py")
        if self._importer.find_spec(module, None) is None:
            raise InputError("request.yaml", field, f"there is no {module.replace('.', '/')}.py beside the request")
        try:
            found: Any = reduce(getattr, attribute.split("."), self._import(module))
        except (Exception, SystemExit) as error:
            raise self.blame(error, field) from None
        if not callable(found):
            raise InputError("request.yaml", field, f"{reference} is not callable")
        return found

    def blame(self, error: BaseException, field: str) -> InputError:
        """The user's own exception, placed at the last line of theirs that it passed through."""
        problem = f"{type(error).__name__}: {error}"
        lines = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in self._importer.sources]
        if lines:
            return InputError(lines[-1].filename, f"line {lines[-1].lineno}", f"{problem} (in {field})")
        return InputError("request.yaml", field, problem)

    def _import(self, name: str) -> ModuleType:
        top = name.partition(".")[0]
        if top in sys.modules:
            raise ImportError(f"{top!r} is also the name of a library; rename the file")
        sys.modules.update(self._modules)
        # Only the named module comes before the libraries, so that a stray `torch/` folder cannot shadow one.
        sys.meta_path.append(self._importer)
        try:
            if top not in sys.modules:
                spec = self._importer.find_spec(top, None)
                assert spec
                sys.modules[top] = importlib.util.module_from_spec(spec)
                self._importer.exec_module(sys.modules[top])
            return importlib.import_module(name)
        finally:
            sys.meta_path.remove(self._importer)
            for loaded, module in list(sys.modules.items()):
                if getattr(vars(module).get("__spec__"), "loader", None) is self._importer:
                    self._modules[loaded] = sys.modules.pop(loaded)
