"""Notes every file that this process loads: modules, data that Python opens, and models that an engine reads."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

LOADERS: dict[str, dict[str, tuple[str, ...]]] = {
    "mujoco": {
        "MjModel": ("from_xml_path", "from_binary_path", "from_xml_string"),
        "MjSpec": ("from_file", "from_string"),
    },
    "pybullet": {"": ("loadURDF", "loadSDF", "loadMJCF")},
}
"""By module and class, the functions that read files in native code, where Python's audit hook sees nothing."""
SYSTEM = tuple(f"/{name}/" for name in ("proc", "sys", "dev", "etc", "run", "lib", "usr/lib", "usr/share"))
MODEL_SUFFIXES = (".xml", ".mjcf", ".urdf", ".sdf")
NAMED_FILE = re.compile(r"""\b(?:file\w*)\s*=\s*["']([^"']+)["']""")
NAMED_FOLDER = re.compile(r"""\b(?:mesh|texture|asset)dir\s*=\s*["']([^"']+)["']""")


class LoadedFiles:
    def __init__(self) -> None:
        self._opened: set[str] = set()
        self._written: set[str] = set()
        self._models: set[str] = set()
        self._reporting = False
        sys.addaudithook(self._on_event)
        sys.meta_path.insert(0, _AfterImport(self._watch_loaders))

    def report(self) -> dict[str, Any]:
        """List the files by their real paths, the folders of installed packages, and those packages' versions."""
        self._reporting = True
        try:
            folders = _package_folders()
            sources = set(_module_files()) | self._models | set(_usd_layers())
            data = {path for path in self._opened - sources if not _is_incidental(path, folders)}
            return {
                "sources": self._worth_keeping(sources, folders),
                "data": self._worth_keeping(data, folders),
                "package_folders": folders,
                "versions": _versions(folders),
            }
        finally:
            self._reporting = False

    def _worth_keeping(self, paths: set[str], package_folders: list[str]) -> list[str]:
        python = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep
        own = os.path.realpath(Path(__file__).parent) + os.sep
        kept = []
        for path in sorted(paths - self._written):
            is_python = path.startswith(python) and not path.startswith(tuple(package_folders))
            if Path(path).is_file() and not is_python and not path.startswith(own):
                kept.append(path)
        return kept

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "ctypes.dlopen") or self._reporting:
            return
        if not isinstance(arguments[0], (str, bytes, os.PathLike)):
            return
        path = os.path.realpath(os.fsdecode(arguments[0]))
        flags = arguments[2] if event == "open" else 0
        # What the process writes from scratch is a product of the other files, and no input.
        if flags & (os.O_TRUNC | os.O_EXCL) and path not in self._opened:
            self._written.add(path)
        elif not flags & os.O_WRONLY:
            self._opened.add(path)

    def _watch_loaders(self, module: Any) -> None:
        for class_name, names in LOADERS[module.__name__].items():
            owner = getattr(module, class_name, None) if class_name else module
            for name in names:
                if hasattr(owner, name):
                    noting = self._noting(getattr(owner, name))
                    setattr(owner, name, staticmethod(noting) if class_name else noting)

    def _noting(self, load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def noting(*arguments: Any, **named: Any) -> Any:
            source = next(iter((*arguments, *named.values())), None)
            if isinstance(source, (str, os.PathLike)):
                with contextlib.suppress(OSError, ValueError):
                    self._note_model(os.fsdecode(source))
            return load(*arguments, **named)

        return noting

    def _note_model(self, source: str) -> None:
        """Note a model, given by its path or as text, and each file that it may name."""
        if source.lstrip().startswith("<"):
            texts = [source]
            folders = {Path.cwd()}
        else:
            path = Path(source).resolve()
            self._models.add(str(path))
            texts = [_text_of(path)]
            folders = {path.parent}
        noted: set[Path] = set()
        while named := _named_files("\n".join(texts), folders) - noted:
            noted |= named
            models = [path for path in named if path.suffix.lower() in MODEL_SUFFIXES]
            texts += map(_text_of, models)
            folders |= {path.parent for path in models}
        self._models.update(map(str, noted))


class _AfterImport:
    """This finder calls a function on each module of LOADERS, as soon as the module has run."""

    def __init__(self, then: Callable[[Any], None]) -> None:
        self.then = then
        self.waiting = set(LOADERS)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.waiting:
            return None
        self.waiting.remove(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.waiting.add(name)
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_and_watch(module: Any) -> None:
            run(module)
            self.then(module)

        spec.loader.exec_module = run_and_watch
        return spec


def _text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.suffix.lower() in MODEL_SUFFIXES else ""


def _named_files(text: str, folders: set[Path]) -> set[Path]:
    """Try each name in each folder that it could be relative to. A file too many only makes a release stale sooner."""
    places = folders | {folder / name for folder in folders for name in NAMED_FOLDER.findall(text)}
    names = {name.removeprefix("package://") for name in NAMED_FILE.findall(text)}
    return {(place / name).resolve() for place in places for name in names if (place / name).is_file()}


def _usd_layers() -> Iterator[str]:
    if "pxr.Sdf" in sys.modules:
        for layer in sys.modules["pxr.Sdf"].Layer.GetLoadedLayers():
            if layer.realPath:
                yield os.path.realpath(layer.realPath)


def _module_files() -> Iterator[str]:
    for module in sys.modules.copy().values():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str):
            yield os.path.realpath(file)


def _package_folders() -> list[str]:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return [os.path.realpath(folder) + os.sep for folder in folders]


def _is_incidental(path: str, package_folders: list[str]) -> bool:
    """Tell bytecode, package metadata, caches and the system's files from an environment's data."""
    parts = Path(path).parts
    if "__pycache__" in parts or any(part.endswith((".dist-info", ".egg-info")) for part in parts):
        return True
    if path.startswith(tuple(package_folders)):
        return False
    return ".cache" in parts or path.startswith(SYSTEM)


def _versions(package_folders: list[str]) -> dict[str, str]:
    """Give the version of Python, and of each installed package that has a module loaded."""
    loaded = {name.partition(".")[0] for name in sys.modules.copy()}
    versions = {"python": sys.version.split()[0]}
    for package in metadata.distributions(path=package_folders):
        listed = (package.read_text("RECORD") or "").splitlines()
        if loaded & {re.split(r"[/.,]", line, maxsplit=1)[0] for line in listed}:
            versions[package.metadata["Name"].lower()] = package.version
    return dict(sorted(versions.items()))
