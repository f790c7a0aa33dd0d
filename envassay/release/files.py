"""Compares the files in a release's folder with those that were signed."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from envassay.manifests.evidence.release import SIGNATURE
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.line_ends import differs_only_in_line_ends
from envassay.manifests.record import file_sha256

FILE_BROWSERS_OWN = (".DS_Store", "Thumbs.db", "desktop.ini")
APPLE_DOUBLE = "._"
"""The prefix of the file in which macOS keeps another's attributes, on a disk or in an archive that has none."""

OLD_OUTPUT = f"project/{folders.OUT}/"


def file_problems(release: Path, signed: Mapping[str, str]) -> Iterator[str]:
    found = _entries(release)
    converted = []
    for name in sorted({*found, *signed}):
        if name not in found:
            yield f"{name} is signed but missing"
        elif found[name].is_symlink() or not found[name].is_file():
            yield f"{name} is not a plain file"
        elif name not in signed:
            if name != SIGNATURE and not _is_litter(found[name]) and not name.startswith(OLD_OUTPUT):
                yield f"{name} is not covered by the signature"
        elif file_sha256(found[name]) == signed[name]:
            continue
        elif differs_only_in_line_ends(found[name].read_bytes(), signed[name]):
            converted.append(name)
        else:
            yield f"{name} has changed since it was signed"
    if any(name.startswith(OLD_OUTPUT) for name in found.keys() - signed.keys()):
        yield f"{OLD_OUTPUT} is not covered by the signature. It holds only what a command wrote there, so delete it"
    if converted:
        yield (
            f"the line ends of {len(converted)} of the signed files were converted, {converted[0]} among them, "
            "as git does with core.autocrlf. Clone again with `git clone -c core.autocrlf=false`, or get the "
            "release as an archive"
        )


def ignored_files(release: Path, signed: Mapping[str, str]) -> list[str]:
    """List what a file browser left in the folder. Nothing reads these files, so they need no signature."""
    return sorted(name for name, path in _entries(release).items() if name not in signed and _is_litter(path))


def _is_litter(path: Path) -> bool:
    return path.name in FILE_BROWSERS_OWN or path.name.startswith(APPLE_DOUBLE)


def _entries(release: Path) -> dict[str, Path]:
    return {
        path.relative_to(release).as_posix(): path
        for path in release.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }
