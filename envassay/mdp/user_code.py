"""Loads `module:callable` from a project's own Python files.

They run from the bytes that were keyed, not from the disk, where they may have changed since. Each `UserCode` runs
them afresh in a package of its own, so two environments never share a term's state and no file name shadows ours.
"""

import builtins
import importlib
import importlib.abc
import importlib.util
import itertools
import sys
import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from importlib.machinery import ModuleSpec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType, ModuleType
from typing import Any

from envassay.manifests.errors import InputError

Sources = Mapping[str, bytes]
"""Python files, and the data files that they name, by their path in the project."""

IMPORT_EVENT = "envassay.import"
"""The audit event for a module that is not the project's own. Python raises none for one that is already loaded."""

_PACKAGE = "_envassay_project_"
_COPY = "__envassay_copy__"

_NUMBERS = itertools.count()
_HOME = __name__.removesuffix(".mdp.user_code")
"""What `import envassay` gives. In an exported package it is the copy that this module belongs to."""


def is_users(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_PACKAGE)


def copy_folder(frame: FrameType) -> Path | None:
    """Return the folder that stands for the project in this frame's `__file__`."""
    return frame.f_globals.get(_COPY)


@lru_cache(maxsize=8)
def _written_out(files: tuple[tuple[str, bytes], ...]) -> "TemporaryDirectory[str]":
    """Write the files where any library can open them. The folder goes when nothing refers to it."""
    folder = TemporaryDirectory(prefix="envassay-code-")
    for file, data in files:
        path = Path(folder.name, file)
        if not path.resolve().is_relative_to(Path(folder.name).resolve()):
            raise InputError(file, None, "is outside the project")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return folder


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.package = f"{_PACKAGE}{next(_NUMBERS)}"
        self.copy = None
        if any(b"__file__" in data for file, data in sources.items() if file.endswith(".py")):
            self.copy = _written_out(tuple(sources.items()))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        stem = "/".join(parts)
        if package != self.package:
            return None
        if f"{stem}.py" in self.sources:
            return ModuleSpec(name, self, origin=f"{stem}.py")
        if not parts or any(file.startswith(f"{stem}/") for file in self.sources):
            return ModuleSpec(name, self, origin=f"{stem}/__init__.py", is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        file = module.__spec__.origin
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        if self.copy:
            folder = Path(self.copy.name).resolve()
            vars(module)[_COPY] = folder
            module.__file__ = str(folder / file)
        exec(compile(self.sources.get(file, b""), file, "exec"), vars(module))

    def _import(self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0) -> ModuleType:
        """Import as if the project's folder were on the path.

        Its files come first, and its bare folders after the installed libraries.
        """
        if level:
            return builtins.__import__(name, scope, local, names, level)
        top = name.partition(".")[0]
        is_file = f"{top}.py" in self.sources or f"{top}/__init__.py" in self.sources
        is_folder = any(file.startswith(f"{top}/") for file in self.sources)
        if top == "envassay" and not is_file:
            module = builtins.__import__(_HOME + name.removeprefix(top), fromlist=names)
            return module if names else sys.modules[_HOME]
        if is_file or (is_folder and importlib.util.find_spec(top) is None):
            module = builtins.__import__(f"{self.package}.{name}", fromlist=names)
            return module if names else sys.modules[f"{self.package}.{top}"]
        sys.audit(IMPORT_EVENT, top)
        return builtins.__import__(name, scope, local, names, level)

    def remove(self) -> None:
        # A new list, since this may run from the garbage collector in the middle of another import.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        own_modules = [name for name in sys.modules.copy() if name.partition(".")[0] == self.package]
        for name in own_modules:
            del sys.modules[name]


class UserCode:
    def __init__(self, sources: Sources) -> None:
        self._importer = _Importer(sources)
        if sources:
            sys.meta_path = [self._importer, *sys.meta_path]
            weakref.finalize(self, self._importer.remove)

    @property
    def loaded_files(self) -> set[str]:
        """Return those of the sources that have run so far."""
        prefix = f"{self._importer.package}."
        # A copy, since collecting another project's code removes its modules at any moment.
        modules = [module for name, module in sys.modules.copy().items() if name.startswith(prefix)]
        origins = {str(module.__spec__.origin) for module in modules if module.__spec__}
        return origins & self._importer.sources.keys()

    def load(self, reference: str, field: str) -> Callable[..., Any]:
        found: Callable[..., Any] = self.find(reference, field)
        if not callable(found):
            raise InputError("request.yaml", field, f"{reference} is not callable")
        return found

    def find(self, reference: str, field: str) -> Any:
        module, _, attribute = reference.partition(":")
        module = module.removesuffix(".py").replace("/", ".")
        if self._importer.find_spec(f"{self._importer.package}.{module}", None) is None:
            raise InputError("request.yaml", field, f"there is no {module.replace('.', '/')}.py beside the request")
        try:
            imported = importlib.import_module(f"{self._importer.package}.{module}")
            return reduce(getattr, attribute.split("."), imported)
        except (Exception, SystemExit) as error:
            raise self.blame(error, field) from None

    def guard(self, function: Callable[..., Any], field: str) -> Callable[..., Any]:
        """Wrap a function, and any that it returns, so that its errors are placed in the user's files."""

        def guarded(*arguments: Any) -> Any:
            try:
                result = function(*arguments)
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                raise self.blame(error, field) from None
            return self.guard(result, field) if callable(result) else result

        return guarded

    def blame(self, error: BaseException, field: str) -> InputError:
        """Place the user's own exception at the last line of theirs that it passed through."""
        problem = f"{type(error).__name__}: {error}".replace(f"{self._importer.package}.", "")
        frames = traceback.extract_tb(error.__traceback__)
        users_frames = [frame for frame in frames if frame.filename in self._importer.sources]
        if users_frames:
            last = users_frames[-1]
            return InputError(last.filename, f"line {last.lineno}", f"{problem} (in {field})")
        return InputError("request.yaml", field, problem)
