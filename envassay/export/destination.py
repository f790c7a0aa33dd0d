"""Writes a package as a folder or a ZIP, over an earlier export, without losing anything of the user's."""

import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from envassay.export.package import TaskPackage
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.export import EXPORT_MANIFEST, ExportManifest
from envassay.manifests.record import sha256
from envassay.manifests.store.objects import write_atomically

ZIP_TIME = (1980, 1, 1, 0, 0, 0)
ZIP_MODE = 0o100644 << 16
UNIX = 3


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def write_package(package: TaskPackage, out: Path) -> dict[str, bytes]:
    """Write the package, and return the files that make up the Python package now, the user's included."""
    try:
        return _write_zip(package, out) if is_zip(out) else _write_folder(package, out)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(out, None, f"cannot be written: {getattr(error, 'strerror', None) or error}") from None


def _write_folder(package: TaskPackage, out: Path) -> dict[str, bytes]:
    def read(path: str) -> bytes | None:
        return (out / path).read_bytes() if (out / path).exists() else None

    stale: set[str] = set()
    if out.exists() and any(out.iterdir()):
        stale = _replaceable(package, out, read)
    for path in stale - set(package.generated):
        (out / path).unlink(missing_ok=True)
    # A first export writes its manifest first and a later one last, so that either can be repeated if interrupted.
    if stale:
        order = sorted(package.generated, key=lambda path: path == EXPORT_MANIFEST)
    else:
        order = sorted(package.generated, key=lambda path: path != EXPORT_MANIFEST)
    for path in order:
        write_atomically(out / path, package.generated[path])
    for path, content in package.starters.items():
        if not (out / path).exists():
            write_atomically(out / path, content)
    inside = [path for path in (out / package.task.package).rglob("*") if "__pycache__" not in path.parts]
    on_disk = {file.relative_to(out).as_posix(): file.read_bytes() for file in inside if file.is_file()}
    return package.generated | on_disk


def _write_zip(package: TaskPackage, out: Path) -> dict[str, bytes]:
    files = package.starters | package.generated
    top = f"{package.task.package}/"
    if out.exists():
        with zipfile.ZipFile(out) as archive:
            earlier = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
        if not all(name.startswith(top) and _is_inside(name) for name in earlier):
            raise InputError(out, None, f"is not an export of {package.task.package}; choose another --out")
        earlier = {name.removeprefix(top): content for name, content in earlier.items()}
        stale = _replaceable(package, out, earlier.get)
        users_files = {path: content for path, content in earlier.items() if path not in stale}
        files = package.starters | users_files | package.generated
    write_atomically(out, _zipped({top + path: content for path, content in files.items()}))
    return {path: content for path, content in files.items() if path in package.generated or path.startswith(top)}


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """Pack the files into a ZIP. They are stored, not deflated: zlib's output changes between its versions."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(files):
            entry = zipfile.ZipInfo(path, ZIP_TIME)
            entry.create_system = UNIX
            entry.external_attr = ZIP_MODE
            archive.writestr(entry, files[path])
    return buffer.getvalue()


def _replaceable(package: TaskPackage, out: Path, read: Callable[[str], bytes | None]) -> set[str]:
    """Return the earlier export's generated files, and raise if an edit or another file would be overwritten."""
    try:
        earlier = ExportManifest.model_validate_json(read(EXPORT_MANIFEST) or b"")
    except ValidationError:
        raise InputError(
            out, None, f"is not an export: it has no valid {EXPORT_MANIFEST}; choose another --out"
        ) from None
    if earlier.package != package.task.package or not all(map(_is_inside, earlier.generated)):
        raise InputError(out, None, f"is not an export of {package.task.package}; choose another --out")
    for path in sorted({*earlier.generated, *package.manifest.generated}):
        content = read(path)
        our_digests = (earlier.generated.get(path), package.manifest.generated.get(path))
        if content is not None and sha256(content) not in our_digests:
            fix = "Move your changes to custom.py or a file of your own, delete this one, and export again"
            raise InputError(out / path, None, f"is generated, but has been edited. {fix}")
    return {*earlier.generated, EXPORT_MANIFEST}


def _is_inside(path: str) -> bool:
    return not PurePosixPath(path).is_absolute() and ".." not in PurePosixPath(path).parts and "\\" not in path
