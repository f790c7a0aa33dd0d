"""Identifies the installed libraries that a project's code imports."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution, packages_distributions
from importlib.util import find_spec
from pathlib import Path

from envassay.manifests.record import canonical_json, sha256

ALWAYS_KEYED = {"envassay", "mujoco", "mujoco_warp", "warp", "torch", "skrl", "numpy", "scipy", "trimesh", "pxr"}
"""The modules of the libraries whose versions are part of every stage's key."""

NOT_INSTALLED = "not installed"


def library_identity(module: str, installed_only: bool = False) -> str | None:
    """Name the version and the files of the library that provides a top-level module.

    It is None for a module that is absent or already part of every key. It is `NOT_INSTALLED` for one that can be
    imported but that no installer recorded: from `PYTHONPATH`, say, or an editable install.
    """
    if module in ALWAYS_KEYED or module in sys.stdlib_module_names or module == "__main__":
        return None
    try:
        spec = find_spec(module)
    except ValueError:  # it was made at run time, and has no file
        return None
    if spec is None:
        return None
    places = [spec.origin] if spec.origin else (spec.submodule_search_locations or [])
    identities = []
    for name in sorted(set(_providers().get(module, ()))):
        for place in places:
            identity = _installed_identity(name, Path(place))
            if identity:
                identities.append(identity)
    if identities:
        return ", ".join(identities)
    return None if installed_only else NOT_INSTALLED


@cache
def _providers() -> Mapping[str, list[str]]:
    return packages_distributions()


@cache
def _installed_identity(name: str, place: Path) -> str | None:
    """Identify the distribution `name`, or return None if it did not install `place`.

    A library can be installed again with other content and the same version, so its files' hashes count too.
    """
    found = distribution(name)
    root = Path(str(found.locate_file("")))
    # An installer writes scripts and metadata differently on each machine.
    hashes = {
        str(file): file.hash.value
        for file in found.files or ()
        if file.hash and file.parts[0] != ".." and not file.parts[0].endswith(".dist-info")
    }
    if not place.is_relative_to(root):
        return None
    if not any(Path(file).is_relative_to(place.relative_to(root)) for file in hashes):
        return None
    return f"{name} {found.version} ({sha256(canonical_json(hashes))[:12]})"
