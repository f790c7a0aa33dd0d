"""Every consumed manifest is validated, and every file is the one that was recorded and attested."""

from collections.abc import Iterator

from envassay.gates.gate import at_least, equal, expect, gate
from envassay.manifests.asset import AssetEvidence
from envassay.manifests.design import Attested
from envassay.manifests.verdicts import Finding

ATTEST = "Fill in measurements.yaml and run `envassay attest DIR --by NAME`."
REDRAFT = "Restore the file, or draft a revision with `envassay init NEW --asset PACKAGE --robot MODEL`."


@gate("lineage")
def lineage(asset: AssetEvidence, attested: Attested) -> Iterator[Finding]:
    drafted = bool(asset.origins)
    for manifest in asset.manifests:
        status = manifest.status if manifest.digest else "absent"
        yield expect(
            status in ("validated", "released"),
            "manifest-status",
            f"Status of {manifest.name}",
            status,
            "validated or released",
            problem=f"{manifest.name} is {status}" + (f": {'; '.join(manifest.reasons)}." if manifest.reasons else "."),
            fix=ATTEST if drafted else "Draft a revision with `envassay init NEW --asset PACKAGE`, then attest it.",
        )
    yield at_least("checksums", "The number of files checked", asset.files_checked, 1, fix=REDRAFT)
    for file in asset.mismatches:
        how = "is not listed in" if not file.recorded else "differs from" if file.actual else "is absent, but listed in"
        yield equal(
            "checksums",
            file.path,
            (file.actual or "absent")[:12],
            (file.recorded or "listed")[:12] + "…",
            problem=f"{file.path} {how} {file.recorded_in}.",
            fix=REDRAFT,
        )
    for seal in asset.seals:
        unverified = seal.state == "unverified"
        yield equal(
            "seal",
            f"The {seal.subject} seal",
            seal.state,
            "valid",
            problem=f"The {seal.subject} seal in {seal.path} is {seal.state}: {seal.detail}",
            fix=f"Set {seal.key_variable} to the key that sealed it." if unverified else REDRAFT,
            doubtful=unverified,
        )
    for item in asset.disagreements:
        found, recorded = (item.found, item.recorded) if item.recorded is not None else (None, None)
        measured, limit = ("differs", "the same") if found is None or recorded is None else (found, recorded)
        fix = "Correct the manifest or the USD, so that they agree."
        yield expect(False, "manifest-against-usd", item.field, measured, limit, problem=item.message, fix=fix)
    yield from _attestation(attested)


def _attestation(attested: Attested) -> Iterator[Finding]:
    record = attested.attestation
    if record is None:
        yield equal(
            "attestation",
            "The attestation",
            "absent",
            "present",
            problem="Nobody has attested the project.",
            fix=ATTEST,
        )
        return
    then, now = record.robot_files, attested.robot_files
    changed = [f"robot/{name}" for name in sorted({*then, *now}) if then.get(name) != now.get(name)]
    changed += ["measurements.yaml"] * (attested.measurements != record.measurements)
    yield equal(
        "attestation",
        "Files changed since the attestation",
        len(changed),
        0,
        problem=f"Changed since {record.by} attested the project: {', '.join(changed[:10])}.",
        fix="Check the change, and run `envassay attest DIR --by NAME` again.",
    )
