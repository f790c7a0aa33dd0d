"""The files in out/review/: what awaits a reviewer, and every decision that one has signed."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from envassay.manifests.envelope import SignatureError, unseal
from envassay.manifests.errors import InputError
from envassay.manifests.reading import read_json
from envassay.manifests.record import Record
from envassay.manifests.release import Decision

PENDING, WAITING, DECISIONS = "review/pending.json", "review/waiting.json", "review/decisions"
R = TypeVar("R", bound=Record)


def read_if_sound(path: Path, kind: type[R]) -> R | None:
    """For a file that the next run writes again."""
    try:
        return read_json(path, kind)
    except InputError:
        return None


def signed_decisions(out: Path) -> Iterator[tuple[Decision, str]]:
    """Newest first, each with the public key that signed it, which nobody has vouched for yet."""
    for path in sorted((out / DECISIONS).glob("*.dsse.json"), reverse=True):
        try:
            statement = unseal(path.read_bytes())
            yield Decision.model_validate(statement.predicate), statement.public_line
        except (SignatureError, ValueError):
            continue


def decision_names(out: Path) -> tuple[str, ...]:
    return tuple(sorted(path.name for path in (*(out / DECISIONS).glob("*.dsse.json"), *out.glob("releases/*"))))


def last_release(out: Path) -> Path | None:
    decided = {path: read_if_sound(path / "records/Decision.json", Decision) for path in out.glob("releases/*")}
    return max(((decision.decided_at, path) for path, decision in decided.items() if decision), default=(0, None))[1]
