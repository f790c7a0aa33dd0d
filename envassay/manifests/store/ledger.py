"""The records of one run, by name. Stages and gates say which they need through their parameters' types."""

from collections.abc import Iterator, Mapping
from typing import Literal, TypeVar

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.verdicts import Remark
from envassay.manifests.inputs.external import ONLY_BUILT, ExternalRequest, Profile
from envassay.manifests.inputs.request import Request
from envassay.manifests.record import Backend, Record, Stored, canonical_json, sha256

R = TypeVar("R", bound=Record)
Scope = str | int | None
"""A backend, a seed, or None for a record of the whole project."""
SubjectKind = Literal["built", "external"]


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
        """Return the record of that scope, or else the project's."""
        found = self._records.get(record_name(kind, scope), self._records.get(record_name(kind)))
        return found if isinstance(found, kind) else None

    def require(self, kind: type[R], scope: Scope = None) -> R:
        found = self.find(kind, scope)
        if found is None:
            raise KeyError(record_name(kind, scope))
        return found

    def view(self, kind: type[R], scope: Scope = None) -> R | None:
        """Find a measurement that is a record of that scope or of the project, or that lies inside one."""
        for record in self._in_scope(scope):
            for candidate in (record, *(record.views() if isinstance(record, Stored) else ())):
                if isinstance(candidate, kind):
                    return candidate
        return None

    def remarks(self, gate: str, scope: Scope = None) -> list[Remark]:
        made = [remark for record in self._in_scope(scope) for remark in getattr(record, "remarks", ())]
        return [remark for remark in made if remark.gate == gate]

    def every(self, kind: type[R]) -> dict[str, R]:
        return {name: record for name, record in self.items() if isinstance(record, kind)}

    @property
    def request(self) -> Request:
        """The request of a built project."""
        if self.subject == "external":
            raise InputError("request.yaml", "environment", ONLY_BUILT)
        return self.require(Request)

    @property
    def settings(self) -> Request | ExternalRequest:
        """The request of either kind of project."""
        return self.find(ExternalRequest) or self.request

    @property
    def subject(self) -> SubjectKind:
        return "external" if self.find(ExternalRequest) else "built"

    @property
    def profile(self) -> Profile:
        external = self.find(ExternalRequest)
        return external.profile if external else "built"

    @property
    def seeds(self) -> tuple[int, ...]:
        external = self.find(ExternalRequest)
        return external.seeds if external else self.request.runtime.seeds

    @property
    def backends(self) -> tuple[Backend, ...]:
        """An external environment brings its own engine, and so has none."""
        return self.require(Backends).names if self.subject == "built" else ()

    def content_digest(self, *without: type[Record]) -> str:
        kept = {name: digest for name, digest in self.digests.items() if not isinstance(self[name], without)}
        return sha256(canonical_json(kept))

    def _in_scope(self, scope: Scope) -> list[Record]:
        return [record for name, record in self.items() if name.partition(".")[2] in ("", str(scope))]
