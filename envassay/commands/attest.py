"""`attest`: validates a project's records, tries a new draft with them, and runs the load check."""

from collections.abc import Sequence
from pathlib import Path

from envassay.commands.quick_checks import load_check
from envassay.commands.redraft import prove_with_measurements
from envassay.drafting.attestation import attest_project
from envassay.manifests.inputs import folders
from envassay.manifests.record import Backend
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome
from envassay.pipeline.project import open_project


def attest(folder: Path, by: str, backends: Sequence[Backend] = ()) -> Outcome:
    with exclusive(folder / folders.OUT):
        attest_project(folder, by)
        notes = prove_with_measurements(folder)
        project = open_project(folder, backends)
    outcome = load_check(project)
    return outcome.model_copy(update={"notes": (*notes, *outcome.notes)})
