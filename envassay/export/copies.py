"""Copies of envassay's own modules for a package to carry, so that every term has one source."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import envassay

SOURCE = Path(envassay.__file__).parent
WHOLE = ("terms", "tasks", "mdp.axes")
"""A project's own terms may import any module of the first two, and the axes are found without an import statement."""
_IMPORT = re.compile(r"^( *)from envassay\b\.?", re.MULTILINE)


def copied_modules(roots: Iterable[str]) -> dict[str, bytes]:
    """Copy `roots` and all that they import as they load, by path. Only the imports change, to relative ones."""
    pending = set(roots)
    for package in WHOLE:
        files = SOURCE.joinpath(*package.split(".")).glob("*.py")
        pending.update(f"envassay.{package}.{file.stem}" for file in files)
    copies: dict[str, bytes] = {}
    while pending:
        module = pending.pop()
        path = path_of(module)
        if path is None or path in copies:
            continue
        text = (SOURCE / path).read_text(encoding="utf-8")
        dots = "." * (path.count("/") + 1)
        copies[path] = _IMPORT.sub(rf"\1from {dots}", text).encode()
        package = module.rpartition(".")[0]
        pending |= {package, *imported(ast.parse(text).body)}
    return dict(sorted(copies.items()))


def path_of(module: str) -> str | None:
    """Return a module's path within envassay, or None if it is not one of its modules."""
    top, *parts = module.split(".")
    if top != "envassay":
        return None
    candidates = ("/".join([*parts, "__init__.py"]), "/".join(parts) + ".py")
    return next((path for path in candidates if (SOURCE / path).is_file()), None)


def imported(statements: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the dotted names that the statements import. Some are modules, and some only their attributes."""
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            yield statement.module
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)


def left_behind(source: bytes, copies: Iterable[str]) -> list[str]:
    """List what a project's file takes from envassay that the copies lack."""
    tree = ast.parse(source)
    homes = {name: home for home, names in envassay._HOMES.items() for name in names}
    attributes = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    used = set(imported(ast.walk(tree))) | attributes
    ours = [name.removeprefix("envassay.") for name in used if name.startswith("envassay.")]
    paths = {f"envassay.{name}": path_of(f"envassay.{homes.get(name, name)}") for name in ours}
    return sorted(name for name, path in paths.items() if path and path not in copies)
