"""The content-addressed evidence store: files by their digest, and stage results by their key."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from pydantic import ValidationError

from envassay.manifests.record import Digest, Record, Stored, sha256

R = TypeVar("R", bound=Record)


class StoreError(Exception):
    """An object is absent or no longer matches its digest."""


class Entry(Stored):
    """A finished stage. It is written last, so a stage that was interrupted has none."""

    key: Digest
    record: Digest
    files: tuple[Digest, ...]


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid4().hex[:12]}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.written: list[str] = []

    def put(self, data: bytes) -> str:
        digest = sha256(data)
        if not self.holds(digest):
            write_atomically(self.root / "objects" / digest, data)
        self.written.append(digest)
        return digest

    def get(self, digest: str) -> bytes:
        try:
            data = (self.root / "objects" / digest).read_bytes()
        except FileNotFoundError:
            raise StoreError(f"the store has no object {digest}") from None
        if sha256(data) != digest:
            raise StoreError(f"the store's object {digest} is corrupted")
        return data

    def holds(self, digest: str) -> bool:
        try:
            self.get(digest)
        except StoreError:
            return False
        return True

    def register(self, key: str, record: Record) -> None:
        """Make a stage's result, and the files put since this store was opened, findable by the stage's key."""
        files = tuple(sorted(set(self.written)))
        entry = Entry(key=key, record=self.put(record.to_bytes()), files=files)
        write_atomically(self.root / "stages" / key, entry.to_bytes())

    def entry(self, key: str) -> Entry | None:
        try:
            entry = Entry.model_validate_json((self.root / "stages" / key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return entry if entry.key == key else None

    def lookup(self, key: str, kind: type[R]) -> R | None:
        """Return a stage's result, or None if the stage has not finished or anything that it wrote is damaged."""
        if not (entry := self.entry(key)):
            return None
        try:
            record = kind.model_validate_json(self.get(entry.record))
        except (StoreError, ValidationError):
            return None
        return record if all(map(self.holds, entry.files)) else None

    @contextmanager
    def checkout(self, files: Mapping[str, str]) -> Iterator[Path]:
        """Make a private copy, so that an edit during a run cannot reach a stage that was keyed before it."""
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix="checkout-") as name:
            folder = Path(name).resolve()
            for relative, digest in files.items():
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                (folder / relative).write_bytes(self.get(digest))
            yield folder
