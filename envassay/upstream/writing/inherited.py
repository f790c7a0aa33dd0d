"""What a revision inherits from an upstream project."""

from collections.abc import Iterator
from pathlib import Path

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, ForeignRuntime, Grasp, Origin
from envassay.upstream.formats import SIMREADY, manifest_path
from envassay.upstream.reading.package import AssetPackage, open_package
from envassay.upstream.reading.usd_check import cross_check
from envassay.upstream.writing.attest import refuse_converted_line_ends
from envassay.upstream.writing.draft import DRAFT_PATH, Draft, as_proposal


def open_source_project(source: Path) -> AssetPackage:
    """Open an upstream project.

    It is refused if something that a revision would rest on was changed or never listed.
    """
    package = open_package(source)
    if package.simready is None:
        message = f"has no {manifest_path(SIMREADY)}; give an Asset Factory Blueprint project or an asset file"
        raise InputError(source, None, message)
    package = cross_check(package)
    for seal in package.evidence.seals:
        if seal.state == "invalid":
            raise InputError(source / seal.path, "attestation", f"the seal is invalid: {seal.detail}; restore the file")
    for mismatch in package.evidence.mismatches:
        if mismatch.actual and mismatch.path in package.files.consumed:
            refuse_converted_line_ends(source, mismatch)
            problem = "does not match its digest in" if mismatch.recorded else "is not listed in"
            message = f"{problem} {mismatch.recorded_in}; restore the file, or rebuild the project upstream"
            raise InputError(source / mismatch.path, None, message)
    return package


def carry_over(source: Path, draft: Draft) -> Draft:
    """Keep validated what the project validly establishes, and the rest as proposals."""
    package = open_source_project(source)
    evidence = package.evidence
    disputed = {disagreement.field.split(".")[0] for disagreement in evidence.disagreements}

    mass = evidence.mass or draft.mass
    friction = evidence.friction
    seal_holds = package.sealed is not None and package.sealed.seal.state == "valid"
    if mass and not (mass.validated and seal_holds and "mass" not in disputed):
        mass = as_proposal(mass)
    if friction and (not friction.validated or "friction" in disputed):
        friction = as_proposal(friction)

    manifests = (
        Origin(name=state.path, digest=state.digest, kind="file") for state in evidence.manifests if state.digest
    )
    original = Origin(name=evidence.asset_id, digest=evidence.fingerprint, kind="package")
    # An unvalidated nonvisual record would block a manifest that no measurement can complete, so it stays a note.
    nonvisual = (record for record in package.nonvisual.properties if record.accepted and record.value is not None)
    return Draft(
        asset_id=draft.asset_id,
        profile=evidence.profile if all(evidence.profile) else None,
        origins=(*evidence.origins, original, *manifests),
        losses=tuple(dict.fromkeys((*draft.losses, *_notes(evidence)))),
        mass=mass,
        friction=friction,
        grasps=tuple(_grasps(evidence, draft, trusted="grasps" not in disputed)),
        viewpoints=evidence.viewpoints or draft.viewpoints,
        layout=evidence.layout,
        scenarios=evidence.scenarios,
        nonvisual=tuple(nonvisual),
        foreign_runtimes=tuple(_foreign_runtimes(evidence)),
    )


def _grasps(evidence: AssetEvidence, draft: Draft, trusted: bool) -> Iterator[Grasp]:
    """Yield the validated grasps first, then the drafted ones, then the project's own proposals."""
    kept = [grasp for grasp in evidence.grasps if grasp.validated and trusted]
    yield from kept
    taken = {grasp.id for grasp in evidence.grasps}
    for grasp in draft.grasps:
        name = grasp.id
        while name in taken:
            name += "_drafted"
        taken.add(name)
        yield grasp.model_copy(update={"id": name})
    yield from (as_proposal(grasp) for grasp in evidence.grasps if grasp not in kept)


def _foreign_runtimes(evidence: AssetEvidence) -> Iterator[ForeignRuntime]:
    """Yield each runtime, with its seal's state in its status.

    The report itself stays behind with the files it was run on.
    """
    unverified = {seal.path for seal in evidence.seals if seal.state != "valid"}
    for runtime in evidence.foreign_runtimes:
        status = f"{runtime.status}, seal unverified" if runtime.path in unverified else runtime.status
        yield runtime.model_copy(update={"status": status, "path": DRAFT_PATH})


def _notes(evidence: AssetEvidence) -> Iterator[str]:
    for mismatch in evidence.mismatches:
        if mismatch.actual is None:
            yield f"The original package lacks {mismatch.path}, which {mismatch.recorded_in} lists."
        else:
            yield f"In the original package {mismatch.path}, which is not used, differs from its recorded digest."
    for seal in evidence.seals:
        if seal.state != "valid":
            yield f"The original package's {seal.subject} seal is {seal.state}: {seal.detail}."
    for disagreement in evidence.disagreements:
        yield f"The original package contradicts itself: {disagreement.message}."
    yield from evidence.unused
