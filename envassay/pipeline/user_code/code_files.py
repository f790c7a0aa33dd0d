"""Finds what a project's own code stands on: the files that it imports or names, and what it takes from outside.

Nothing is run here, so `status` and `approve` reach the same answer as a run. A stage then runs on copies of just
these files, and `file_guard` refuses it any other.
"""

import ast
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from envassay.manifests.errors import InputError
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.terms import Term
from envassay.manifests.record import sha256
from envassay.pipeline.user_code.libraries import library_identity

MAX_FILE_BYTES = 2**28
MAX_NAME_LENGTH = 255

NATIVE_SUFFIXES = (".safetensors", ".pt", ".onnx", ".h5", ".hdf5", ".parquet", ".mjb", ".xml", ".so")
"""Libraries open these from compiled code, where the guard does not see it."""

REFERENCE = re.compile(r"[\w./-]+:[\w.]*")
"""A behaviour names its default terms as the request does. In an f-string, the callable's name may follow apart."""

IMPORTS_BY_NAME = {"import_module", "__import__", "__all__"}
NEVER_RUN = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
READS_A_VARIABLE = ("getenv", "environ.get", "environ")


@dataclass
class Code:
    files: dict[str, bytes] = field(default_factory=dict)
    """By their path in the project."""
    outside: dict[str, str] = field(default_factory=dict)
    """What identifies each installed library that it imports, and each `$VARIABLE` that it reads."""


def find_code(project: Path, terms: Iterable[Term]) -> Code:
    """Follow each `module:callable` among the terms through its imports."""
    search = _Search(project)
    for term in terms:
        if ":" in term.term:
            search.strings.update(_strings_in(term.params))
            search.follow_reference(term.term)
    search.follow_imports_by_name()
    search.add_named_files()
    return Code(dict(sorted(search.code.files.items())), dict(sorted(search.code.outside.items())))


class _Search:
    def __init__(self, project: Path) -> None:
        self.project = project
        self.code = Code()
        self.strings: set[str] = set()
        self.names: set[str] = set()
        self._followed: set[str] = set()

    def follow(self, module: str) -> None:
        """Add a module of the project and the packages above it. A name that is no module adds nothing."""
        parts = module.split(".")
        if module in self._followed or not all(parts):
            return
        self._followed.add(module)
        for depth in range(1, len(parts) + 1):
            stem = "/".join(parts[:depth])
            file = next((file for file in (f"{stem}.py", f"{stem}/__init__.py") if self._holds(file)), None)
            if file and file not in self.code.files:
                self._add(file)
                self._read_module(file)

    def follow_reference(self, reference: str) -> None:
        self.follow(reference.partition(":")[0].removesuffix(".py").replace("/", "."))

    def follow_imports_by_name(self) -> None:
        """Follow each of the code's strings as a module, if the code imports by a computed name."""
        count = 0
        while self.names & IMPORTS_BY_NAME and count != len(self.code.files):
            count = len(self.code.files)
            packages = {_package_of(file) for file in self.code.files}
            for text in [text.lstrip(".") for text in self.strings]:
                if all(part.isidentifier() for part in text.split(".")):
                    self._import(text)
                    for package in packages:
                        self.follow(".".join([*package, text]))

    def add_named_files(self) -> None:
        """Add each file that the code's strings spell out, starting from a module's folder or the project's."""
        strings = [text for text in self.strings if 0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()]
        self._refuse_native_files_outside(strings)
        if "__file__" not in self.names:
            strings = [text for text in strings if text.endswith(NATIVE_SUFFIXES)]
        waiting = {".", *(posixpath.dirname(file) or "." for file in self.code.files)}
        seen = set()
        while waiting:
            folder = waiting.pop()
            seen.add(folder)
            for text in strings:
                path = posixpath.normpath(f"{folder}/{text}")
                if self._holds(path):
                    self._add(path)
                elif path not in seen and self._may_be_input(path) and _is_real_folder(self.project / path):
                    waiting.add(path)

    def _refuse_native_files_outside(self, strings: list[str]) -> None:
        for text in strings:
            leaves = text.startswith(("/", "~", "../"))
            path = self.project / os.path.expanduser(text)  # noqa: PTH111 (Path's own raises for an unknown user)
            if leaves and text.endswith(NATIVE_SUFFIXES) and path.is_file():
                file = next((name for name, data in self.code.files.items() if text.encode() in data), folders.REQUEST)
                raise InputError(file, None, f"names {text}, which no release could hold. {how_to_read(path.name)}")

    def _read_module(self, file: str) -> None:
        try:
            tree = ast.parse(self.code.files[file])
        except (SyntaxError, ValueError, RecursionError):
            return  # the stage that imports it reports the line
        for node in _nodes_that_can_run(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._import(alias.name)
            elif isinstance(node, ast.ImportFrom):
                self._import_from(file, node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.strings.add(node.value)
                if REFERENCE.fullmatch(node.value):
                    self.follow_reference(node.value)
            elif isinstance(node, ast.Name):
                self.names.add(node.id)
            elif isinstance(node, ast.Attribute):
                self.names.add(node.attr)
            else:
                self._note_variable(_variable_read_by(node))

    def _note_variable(self, variable: str | None) -> None:
        if variable and variable in os.environ:
            self.code.outside[f"${variable}"] = sha256(os.fsencode(os.environ[variable]))[:12]

    def _import_from(self, file: str, node: ast.ImportFrom) -> None:
        package = _package_of(file)
        origin: list[str] = []
        if node.level:
            origin += package[: len(package) - node.level + 1]
        if node.module:
            origin.append(node.module)
        for alias in node.names:
            module = ".".join([*origin, alias.name])
            if node.level:
                self.follow(module)
            else:
                self._import(module)

    def _import(self, module: str) -> None:
        self.follow(module)
        top = module.partition(".")[0]
        if {f"{top}.py", f"{top}/__init__.py"}.isdisjoint(self.code.files):
            namespace = any(file.startswith(f"{top}/") for file in self.code.files)
            if identity := library_identity(top, installed_only=namespace):
                self.code.outside[top] = identity

    def _may_be_input(self, path: str) -> bool:
        """Say whether the code may take this path as an input.

        Hidden files often hold secrets, and a release writes the request and the measurements anew.
        """
        parts = PurePosixPath(path).parts
        if not parts or parts[0] in (folders.OUT, folders.REQUEST, folders.MEASUREMENTS):
            return False
        return not any(part.startswith(".") or len(part.encode()) > MAX_NAME_LENGTH for part in parts)

    def _holds(self, file: str) -> bool:
        return self._may_be_input(file) and (self.project / file).is_file()

    def _add(self, file: str) -> None:
        path = self.project / file
        if not path.resolve().is_relative_to(self.project.resolve()):
            raise InputError(path, None, f"is a link that leaves {self.project.name}/; put the file itself there")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(path, None, f"is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        self.code.files[file] = path.read_bytes()


def how_to_read(name: str) -> str:
    return f'Keep the file in the project, and read it as Path(__file__).parent / "{name}", with its name in full'


def _is_real_folder(path: Path) -> bool:
    """Say whether this is a folder and no link, since a link to a folder could lead round in a circle."""
    return path.is_dir() and not path.is_symlink()


def _package_of(file: str) -> tuple[str, ...]:
    return PurePosixPath(file).parent.parts


def _nodes_that_can_run(tree: ast.AST) -> Iterator[ast.AST]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, ast.If) and ast.unparse(node.test) in NEVER_RUN:
            waiting += node.orelse
        else:
            waiting += ast.iter_child_nodes(node)


def _variable_read_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call) and node.args:
        reader = node.func
        name = node.args[0]
    elif isinstance(node, ast.Subscript):
        reader = node.value
        name = node.slice
    else:
        return None
    if not (isinstance(name, ast.Constant) and isinstance(name.value, str)):
        return None
    return name.value if ast.unparse(reader).endswith(READS_A_VARIABLE) else None


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings_in(item)
