"""Runs, releases and open projects as snapshots that can be compared."""

import json
from collections.abc import Sequence
from pathlib import Path

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.release import MANIFEST, Manifest
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.reading import load_json, read_json
from envassay.manifests.record import file_sha256
from envassay.manifests.signing.decisions import last_release
from envassay.manifests.store.changes import Change, Snapshot, compare, differences, summarised
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.objects import Store
from envassay.manifests.store.runs import RunRecord
from envassay.pipeline.history import past_runs
from envassay.pipeline.project import Project


def of_ledger(ledger: Ledger, results: Sequence[GateResult] = ()) -> Snapshot:
    verdicts = {result.label: result.verdict for result in results if result.id != "review"}
    return Snapshot("now", ledger.digests, lambda name: json.loads(ledger[name].to_bytes()), verdicts)


def of_run(path: Path, run: RunRecord) -> Snapshot:
    store = Store(path.absolute().parent.parent / "store")
    name = f"{path} ({run.command}, {run.status}, {run.finished_at:%Y-%m-%d %H:%M} UTC)"
    return Snapshot(name, run.records, lambda record: json.loads(store.get(run.records[record])), run.verdicts)


def of_release(release: Path) -> Snapshot:
    gates = read_json(release / MANIFEST, Manifest).extensions.envassay.gates
    digests = {path.stem: file_sha256(path) for path in sorted(release.glob("records/*.json"))}
    verdicts = {result.label: result.verdict for result in gates}
    return Snapshot(str(release), digests, lambda name: load_json(release / "records" / f"{name}.json"), verdicts)


def named_by(path: Path, back: int = 0) -> Snapshot:
    """Read a release, a run's file, or a project, which stands for its last run or for one `back` from that."""
    if (path / MANIFEST).exists():
        return of_release(path)
    if path.is_file():
        return of_run(path, read_json(path, RunRecord))
    if not (path / folders.REQUEST).exists():
        raise InputError(path, None, "is not a release, a project, or a file in a project's out/runs/")
    runs = list(past_runs(path / folders.OUT).items())
    if len(runs) <= back:
        raise InputError(path, None, "has only one run to compare" if runs else "has no finished run")
    return of_run(*runs[back])


def since_last_release(project: Project, results: Sequence[GateResult] = ()) -> tuple[Path, list[Change]] | None:
    release = last_release(project.out)
    try:
        if not release:
            return None
        then = of_release(release)
        changes = compare(then, of_ledger(project.ledger, results))
        return release, [*_loaded_files_changed(project, then), *changes]
    except (InputError, LookupError) as error:
        unreadable = Change(kind="record", what=f"The release, which cannot be read ({error}),", before=0, after=None)
        return (release, [unreadable]) if release else None


def _loaded_files_changed(project: Project, release: Snapshot) -> list[Change]:
    """Compare the files that the release's stages loaded on their way, beyond the environment's identity."""
    if not project.locations:
        return []
    loaded = {
        name: digest for record in release.digests for name, digest in release.load(record).get("loaded", {}).items()
    }
    paths = {name: project.locations.path(name) for name in loaded}
    return differences("input", loaded, {name: file_sha256(path) for name, path in paths.items() if path})


def staleness(project: Project) -> str | None:
    """Why the last release no longer describes the project, as far as its ledger shows."""
    release, changes = since_last_release(project) or (None, [])
    if not release or not changes:
        return None
    inputs = [change for change in changes if change.kind == "input"]
    cause = "" if inputs else "its inputs are the same, but with this software or machine "
    return f"The release {release.name} is stale: {cause}{summarised(inputs or changes)}."
