"""Changes to a drafted package: attesting it, and proposing new colliders for it."""

import difflib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from envassay.assets.geometry.convex import depth_in_hull
from envassay.assets.model import AssetModel
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import DigestMismatch, Origin, Vouched
from envassay.manifests.evidence.posterior import Posterior
from envassay.manifests.inputs.line_ends import RESTORE_LINE_ENDS, differs_only_in_line_ends
from envassay.manifests.inputs.measurements import PROPOSALS, Measurements, OwnGrasp
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.si_units import NONVISUAL_UNITS
from envassay.manifests.store.replacing import replacing
from envassay.upstream.reading.package import AssetPackage, open_package
from envassay.upstream.writing.draft import (
    ATTESTATION_PATH,
    DRAFT_PATH,
    Draft,
    PackageAttestation,
    as_grasp,
    as_quantity,
    attested,
)
from envassay.upstream.writing.files import read_model, write_model, write_package

REVISED = "The imported colliders have since been revised; the lineage lists each revision."


def attest_package(root: Path, measurements: Measurements, by: str, posterior: Posterior | None = None) -> None:
    """Validate what `measurements` gives and accepts.

    This replaces any earlier attestation rather than adding to it.
    """
    if not by.strip():
        raise InputError("--by", None, "give the name of the person who vouches for the measurements")
    _, draft = open_drafted(root)
    ids = [grasp.id for grasp in draft.grasps]
    if clashes := set(ids) & set(measurements.grasps):
        raise InputError("measurements.yaml", f"grasps.{min(clashes)}", "is the id of a drafted grasp; choose another")
    if measurements.grasps:
        _require_on_the_asset(measurements.grasps, read_model(root, draft))
    ids += measurements.grasps
    for name in measurements.named_grasps:
        if name not in ids:
            close = difflib.get_close_matches(name, [*PROPOSALS, *ids], n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join([*PROPOSALS, *ids])}"
            raise InputError("measurements.yaml", "accept_proposals", f"'{name}' is not a proposal; {hint}")
    nonvisual = {name: getattr(measurements, name) for name in NONVISUAL_UNITS}
    attestation = PackageAttestation(
        by=by.strip(),
        mass=measurements.mass,
        friction=measurements.friction,
        geometry=measurements.accepts("geometry"),
        grasps=tuple(grasp.id for grasp in draft.grasps if not grasp.validated and measurements.accepts(grasp.id)),
        viewpoints=measurements.accepts("viewpoints"),
        layout=measurements.layout,
        own_grasps=[as_grasp(id, own) for id, own in measurements.grasps.items()],
        nonvisual={name: as_quantity(given) for name, given in nonvisual.items() if given},
    )
    if posterior:
        _require_same_prior(attested(draft, attestation), posterior)
    with replacing(root) as folder:
        write_package(folder, draft, attestation.model_copy(update={"posterior": posterior}))


def _require_on_the_asset(grasps: Mapping[str, OwnGrasp], model: AssetModel) -> None:
    moving = [joint.child for joint in model.joints]
    for id, grasp in grasps.items():
        if grasp.link not in moving and (moving or grasp.link):
            wanted = f"one of the moving links, {', '.join(moving)}" if moving else "left out for a rigid asset"
            raise InputError("measurements.yaml", f"grasps.{id}.link", f"should be {wanted}")
        shapes = [mesh for link in model.links if grasp.link in (None, link.name) for mesh in link.visuals]
        if depth_in_hull(np.array(grasp.position), shapes) < 0:
            corners = np.concatenate([mesh.bounds for mesh in shapes]).round(3) + 0.0
            extent = f"from {corners.min(axis=0).tolist()} to {corners.max(axis=0).tolist()} m"
            raise InputError("measurements.yaml", f"grasps.{id}.position", f"is outside the asset, which lies {extent}")


def accepted_posterior(root: Path) -> Posterior | None:
    if not (root / ATTESTATION_PATH).exists():
        return None
    return read_json(root / ATTESTATION_PATH, PackageAttestation).posterior


def vouched_for(root: Path) -> Vouched | None:
    """Read what a drafted package was last attested with, if it ever was."""
    if not (root / ATTESTATION_PATH).exists():
        return None
    attestation = read_json(root / ATTESTATION_PATH, PackageAttestation)
    measured = {"mass": attestation.mass, "friction": attestation.friction}
    accepts = {"geometry": attestation.geometry, "viewpoints": attestation.viewpoints}
    accepted = [name for name, is_accepted in accepts.items() if is_accepted]
    return Vouched(
        by=attestation.by,
        quantities={name: as_quantity(given) for name, given in measured.items() if given} | attestation.nonvisual,
        layout=attestation.layout.positions if attestation.layout else (),
        posterior=attestation.posterior.id if attestation.posterior else None,
        accepted=(*accepted, *attestation.grasps),
    )


def refuse_converted_line_ends(root: Path, mismatch: DigestMismatch) -> None:
    """Raise if the file differs from its recorded digest in nothing but its line ends."""
    if not (mismatch.actual and mismatch.recorded):
        return
    if differs_only_in_line_ends((root / mismatch.path).read_bytes(), mismatch.recorded):
        message = f"differs from its digest in {mismatch.recorded_in} only in its line ends. {RESTORE_LINE_ENDS}"
        raise InputError(root / mismatch.path, None, message)


def _require_same_prior(recorded: Draft, posterior: Posterior) -> None:
    priors = {axis.name: axis.prior for record in reversed(posterior.lineage) for axis in record.axes}
    for name, known in (("mass", recorded.mass), ("friction", recorded.friction)):
        if name in priors and not (known and known.validated and known.range == priors[name]):
            message = (
                f"was inferred from another record of {name}; remove it, attest, and run `envassay posterior` again"
            )
            raise InputError("measurements.yaml", "posterior", message)


def revise_geometry(root: Path, model: AssetModel, reason: str) -> None:
    """Replace the package's colliders with those of `model`, and take nothing else from it.

    Measurements stand; the geometry is a proposal until attested again.
    """
    package, draft = open_drafted(root)
    drafted = read_model(root, draft)
    colliders = {link.name: link.colliders for link in model.links}
    names = [link.name for link in drafted.links]
    if sorted(colliders) != sorted(names):
        raise InputError(root, None, f"has the links {', '.join(names)}, but the revision has {', '.join(colliders)}")
    links = tuple(replace(link, colliders=colliders[link.name]) for link in drafted.links)

    previous = Origin(name=reason, digest=package.evidence.fingerprint, kind="revision")
    losses = tuple(dict.fromkeys((*draft.losses, REVISED)))
    draft = draft.model_copy(update={"origins": (*draft.origins, previous), "losses": losses})
    attestation = None
    if ATTESTATION_PATH in package.files.consumed:
        attestation = read_json(root / ATTESTATION_PATH, PackageAttestation).model_copy(update={"geometry": False})
    with replacing(root) as folder:
        write_model(folder, draft, replace(drafted, links=links))
        write_package(folder, draft, attestation)


def open_drafted(root: Path) -> tuple[AssetPackage, Draft]:
    package = open_package(root)
    files = package.files
    if not (package.simready and package.simready.extensions.envassay) and DRAFT_PATH not in files.digests:
        message = (
            "was not drafted by envassay, and is never written to; "
            "draft a revision with `envassay init DIR --asset PROJECT`"
        )
        raise InputError(root, None, message)
    files.consume(DRAFT_PATH)
    if ATTESTATION_PATH in files.digests:
        files.consume(ATTESTATION_PATH)
    if files.mismatches:
        mismatch = files.mismatches[0]
        refuse_converted_line_ends(root, mismatch)
        if not mismatch.actual:
            problem = "is absent, but listed in"
        elif mismatch.recorded:
            problem = "does not match its digest in"
        else:
            problem = "is not listed in"
        message = f"{problem} {mismatch.recorded_in}; restore it, or draft the package again with `envassay init`"
        raise InputError(root / mismatch.path, None, message)
    return package, read_json(root / DRAFT_PATH, Draft)
