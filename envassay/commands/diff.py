"""`diff`: two runs or releases side by side."""

from pathlib import Path

from envassay.manifests.errors import InputError, RefusedError
from envassay.manifests.evidence.release import MANIFEST
from envassay.manifests.inputs import folders
from envassay.manifests.record import Record
from envassay.manifests.store.changes import Change, compare
from envassay.manifests.store.objects import StoreError
from envassay.pipeline.snapshots import named_by
from envassay.release.verification import verify


class Difference(Record):
    before: str
    after: str
    changes: tuple[Change, ...]
    notes: tuple[str, ...]


def compare_paths(first: Path, second: Path | None) -> Difference:
    if second is None and not (first / folders.REQUEST).exists():
        raise InputError(first, None, "is not a project, so name a second run or release to compare it with")
    for path in filter(None, (first, second)):
        if (path / MANIFEST).exists() and (problems := verify(path).problems):
            raise RefusedError(f"{path} does not verify: {'; '.join(problems)}")
    before, after = named_by(first, back=int(second is None)), named_by(second or first)
    notes = [
        f"Only {word} has the gates {', '.join(only)}."
        for word, one, other in (("the first", before, after), ("the second", after, before))
        if (only := [gate for gate in one.verdicts if gate not in other.verdicts])
    ]
    try:
        return Difference(before=before.name, after=after.name, changes=compare(before, after), notes=notes)
    except StoreError as error:
        raise InputError(first, None, f"cannot be compared, because {error}") from None
