"""Every consumed manifest is validated, and every file is the one that was recorded and attested."""

from collections.abc import Collection, Iterator

from envassay.gates.attested_asset import ATTEST_AGAIN, attested_asset
from envassay.gates.findings import at_least, equal, expect
from envassay.gates.gate import GateSet, NotChecked, gate
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Attested
from envassay.manifests.inputs.external import Identity
from envassay.manifests.inputs.line_ends import RESTORE_LINE_ENDS
from envassay.manifests.inputs.measurements import Measurements
from envassay.manifests.inputs.robot import ConvertedFiles
from envassay.manifests.store.changes import summarised
from envassay.manifests.store.conditions import built, external
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.packages import evidence_of, packages_of

ATTEST = "Fill in measurements.yaml and run `envassay attest DIR --by NAME`."
ACCEPT = (
    "Enter the mass and the friction, check the drafts, set `accept_proposals: true` in measurements.yaml, and run "
    "`envassay attest DIR --by NAME`."
)
AGAIN = "Run again, and leave the environment's files alone meanwhile."
REDRAFT = "Restore the file, or draft a revision with `envassay init NEW --asset PACKAGE --robot MODEL`."


@gate("lineage", rank=10, on=built, asks="whether the assets have measured and attested masses, frictions and shapes")
def lineage(
    attested: Attested,
    measurements: Measurements | None,
    converted: ConvertedFiles | None,
    ledger: Ledger,
    gate_set: GateSet,
) -> Iterator[Finding]:
    packages = list(packages_of(ledger).values())
    assets = evidence_of(ledger)
    if len(assets) != len(packages) or (ledger.request.asset and not packages):
        raise NotChecked("No AssetEvidence record: the stage that writes it did not run.")
    converted = converted or ConvertedFiles(asset=(), robot=())
    yield from _line_ends(converted)
    further = list(ledger.request.scene.objects)
    for asset, name in zip(assets, (None, *further), strict=False):
        yield from (_of_entity(name, finding) for finding in _package(asset, () if name else converted.asset))
    yield from _attestation(attested, converted)
    record = attested.attestation
    # In each other case a finding above has failed, and is the cause of whatever more would be found.
    unchanged = not (converted.asset or any(asset.mismatches for asset in assets))
    if gate_set >= 2 and record and attested.measurements == record.measurements and unchanged:
        assert measurements
        for asset, package, name in zip(assets, packages, (None, *further), strict=False):
            own = (
                record.model_copy(update={"asset_checksums": record.further_checksums.get(name, "absent")})
                if name
                else record
            )
            findings = attested_asset(own, measurements.of_object(name) if name else measurements, asset, package)
            yield from (_of_entity(name, finding) for finding in findings)


def _of_entity(name: str | None, finding: Finding) -> Finding:
    return finding.model_copy(update={"message": f"Of {name}: {finding.message}"}) if name else finding


def _package(asset: AssetEvidence, converted: Collection[str]) -> Iterator[Finding]:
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
            fix=ACCEPT if drafted else "Draft a revision with `envassay init NEW --asset PACKAGE`, then attest it.",
        )
    yield at_least("checksums", "The number of files checked", asset.files_checked, 1, fix=REDRAFT)
    for file in asset.mismatches:
        if file.path in converted:
            continue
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


@lineage.rule(external)
def _loaded_files(identity: Identity, ledger: Ledger) -> Iterator[Finding]:
    """Require that every stage loaded the same content under each name."""
    yield at_least("checksums", "The number of files that the environment loaded", len(identity.files), 1, fix=AGAIN)
    digests = {name: {digest} for name, digest in identity.files.items()}
    for record in ledger.values():
        for name, digest in getattr(record, "loaded", {}).items():
            digests.setdefault(name, set()).add(digest)
    changed = [name for name, seen in digests.items() if len(seen) > 1]
    yield equal(
        "checksums",
        "Files that changed while the stages ran",
        len(changed),
        0,
        problem=f"These files changed while the stages ran: {summarised(changed)}.",
        fix=AGAIN,
    )


def _line_ends(converted: ConvertedFiles) -> Iterator[Finding]:
    names = [*(f"asset/{name}" for name in converted.asset), *(f"robot/{name}" for name in converted.robot)]
    if not names:
        return
    shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    yield equal(
        "line-ends",
        "Files whose line ends were converted",
        len(names),
        0,
        problem=f"Only the line ends have changed in {shown}. Git's core.autocrlf converts them between LF and CRLF.",
        fix=RESTORE_LINE_ENDS,
    )


def _attestation(attested: Attested, converted: ConvertedFiles) -> Iterator[Finding]:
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
    then = record.robot_files
    now = attested.robot_files
    names = sorted({*then, *now} - set(converted.robot))
    changed = [f"robot/{name}" for name in names if then.get(name) != now.get(name)]
    if attested.measurements != record.measurements:
        changed.append("measurements.yaml")
    yield equal(
        "attestation",
        "Files changed since the attestation",
        len(changed),
        0,
        problem=f"Changed since {record.by} attested the project: {', '.join(changed[:10])}.",
        fix=ATTEST_AGAIN,
    )
