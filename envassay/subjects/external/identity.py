"""The files that an external environment really loaded, under names that hold on any machine."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from envassay.manifests.record import file_sha256

INSTALLED = "site-packages/"


@dataclass(frozen=True)
class Locations:
    """This says where on this machine the files of an identity lie."""

    directory: Path
    package_folders: tuple[str, ...]

    def name(self, path: str | Path) -> str:
        for folder in self.package_folders:
            if Path(path).is_relative_to(folder):
                return INSTALLED + Path(path).relative_to(folder).as_posix()
        return Path(os.path.relpath(path, self.directory.resolve())).as_posix()

    def path(self, name: str) -> Path | None:
        """Find the file of that name, if it still exists."""
        places = [self.directory.resolve() / name]
        if name.startswith(INSTALLED):
            places = [Path(folder, name.removeprefix(INSTALLED)) for folder in self.package_folders]
        return next((place for place in places if place.is_file()), None)

    def changed(self, files: Mapping[str, str]) -> list[str]:
        """Name the files that are gone, or no longer have their digest."""
        paths = {name: self.path(name) for name in files}
        return [name for name, path in paths.items() if path is None or file_sha256(path) != files[name]]


@dataclass(frozen=True)
class Loaded:
    locations: Locations
    sources: list[str]
    """The modules and the models."""
    data: list[str]
    """Whatever else it opened."""
    versions: dict[str, str]

    def digests(self) -> dict[str, str]:
        paths = {name: self.locations.path(name) for name in sorted([*self.sources, *self.data])}
        return {name: file_sha256(path) for name, path in paths.items() if path}

    def beyond(self, known: Mapping[str, str]) -> dict[str, str]:
        """Give the digests of the files that are not known, or not with this content."""
        return {name: digest for name, digest in self.digests().items() if known.get(name) != digest}
