"""The records of one run, by name. Stages and gates say which they need through their parameters' types."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from envassay.manifests.inputs.request import Request
from envassay.manifests.record import Backend, Record, Stored, canonical_json, sha256

R = TypeVar("R", bound=Record)
Scope = str | int | None
"""A backend, a seed, or None for a record of the whole project."""


class Backends(Stored):
    """The backends of a run. Training uses the first."""

    names: tuple[Backend, ...]


def record_name(kind: type[Record], scope: Scope = None) -> str:
    return kind.__name__ if scope is None else f"{kind.__name__}.{scope}"


class Ledger(Mapping[str, Record]):
    def __init__(self) -> None:
        self._records: dict[str, Record] = {}
        self.digests: dict[str, str] = {}

    def __getitem__(self, name: str) -> Record:
        return self._records[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._records))

    def __len__(self) -> int:
        return len(self._records)

    def add(self, record: Record, scope: Scope = None, digest: str | None = None) -> None:
        """`digest` is that of the file the record was read from, which a later version may write differently."""
        name = record_name(type(record), scope)
        self._records[name] = record
        self.digests[name] = digest or record.content_digest()

    def find(self, kind: type[R], scope: Scope = None) -> R | None:
        """The record of that scope, or else the project's."""
        found = self._records.get(record_name(kind, scope), self._records.get(record_name(kind)))
        return found if isinstance(found, kind) else None

    def require(self, kind: type[R], scope: Scope = None) -> R:
        found = self.find(kind, scope)
        if found is None:
            raise KeyError(record_name(kind, scope))
        return found

    def every(self, kind: type[R]) -> dict[str, R]:
        return {name: record for name, record in self.items() if isinstance(record, kind)}

    @property
    def request(self) -> Request:
        return self.require(Request)

    @property
    def backends(self) -> tuple[Backend, ...]:
        return self.require(Backends).names

    def content_digest(self, *without: type[Record]) -> str:
        kept = {name: digest for name, digest in self.digests.items() if not isinstance(self[name], without)}
        return sha256(canonical_json(kept))
