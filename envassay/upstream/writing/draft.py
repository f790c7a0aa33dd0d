"""The two records from which every other file of a drafted package is generated."""

from typing import TypeVar

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from envassay.manifests.evidence.asset import Cited, ForeignRuntime, Grasp, Origin, Placements, Quantity, Viewpoint
from envassay.manifests.evidence.posterior import Posterior
from envassay.manifests.inputs.measurements import Friction, Mass, Measured, MeasuredLayout, OwnGrasp, Ranged
from envassay.manifests.record import Stored
from envassay.upstream.formats import PropertyRecord

DRAFT_PATH = "evidence/draft.json"
ATTESTATION_PATH = "evidence/attestation.json"
DERIVED = "derived_from_geometry"

C = TypeVar("C", bound=Cited)


class Draft(Stored):
    """What the source stated or established, and what was derived from it. Attestation never changes it."""

    asset_id: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    """Also the name of the asset's folder."""
    profile: tuple[str, str] | None = None
    origins: tuple[Origin, ...]
    losses: tuple[str, ...]
    mass: Quantity | None
    friction: Quantity | None = None
    grasps: tuple[Grasp, ...]
    viewpoints: tuple[Viewpoint, ...] = ()
    layout: Placements | None = None
    scenarios: tuple[str, ...] = ()
    nonvisual: tuple[PropertyRecord, ...] = ()
    foreign_runtimes: tuple[ForeignRuntime, ...] = ()
    inferred: dict[str, Quantity] = Field(default_factory=dict)

    @property
    def model_path(self) -> str:
        """Return the path of the model as drafted.

        The simulated USD is made from it, so that repeated attestation cannot drift.
        """
        return f"source-assets/{self.asset_id}.usda"

    @property
    def usd_root(self) -> str:
        return f"assets/{self.asset_id}/{self.asset_id}.usda"


class PackageAttestation(Stored):
    """What a person vouched for."""

    by: str
    mass: Mass | None
    friction: Friction | None
    geometry: bool
    """The shapes, colliders and joints are accepted."""
    grasps: tuple[str, ...]
    viewpoints: bool
    layout: MeasuredLayout | None
    nonvisual: dict[str, Quantity]
    posterior: Posterior | None = None
    own_grasps: tuple[Grasp, ...] = ()


def attested(draft: Draft, attestation: PackageAttestation | None) -> Draft:
    """Return the draft with a person's measurements in place of its own values, and the accepted grasps validated."""
    if attestation is None:
        return draft
    accepted = {"status": "validated", "validated": True, "method": DERIVED, "source": ATTESTATION_PATH}
    grasps = (grasp.model_copy(update=accepted) if grasp.id in attestation.grasps else grasp for grasp in draft.grasps)
    mass = as_quantity(attestation.mass) if attestation.mass else draft.mass
    friction = as_quantity(attestation.friction) if attestation.friction else draft.friction
    changes: dict[str, object] = {"mass": mass, "friction": friction, "grasps": (*grasps, *attestation.own_grasps)}
    if posterior := attestation.posterior:
        inferred = posterior.revision()
        for name in {"mass", "friction"} & set(inferred):
            changes[name] = inferred.pop(name).model_copy(update={"source": ATTESTATION_PATH})
        records = (
            Origin(name=record.id, digest=record.stated_digest(), kind="posterior") for record in posterior.lineage
        )
        logs = (log for record in posterior.lineage for log in record.logs)
        changes |= {"inferred": inferred, "origins": (*draft.origins, *records, *logs)}
    if attestation.viewpoints:
        changes["viewpoints"] = tuple(viewpoint.model_copy(update=accepted) for viewpoint in draft.viewpoints)
    if layout := attestation.layout:
        positions = [(x, y, 0) for x, y in layout.positions]
        citation = accepted | {"method": layout.method}
        changes["layout"] = Placements(**citation, positions=positions)
    kept = [record for record in draft.nonvisual if record.property_name not in attestation.nonvisual]
    measured = [
        PropertyRecord(property_name=name, value=known.value, unit=known.unit, method=known.method)
        for name, known in attestation.nonvisual.items()
    ]
    changes["nonvisual"] = (*kept, *measured)
    return draft.model_copy(update=changes)


def as_proposal(fact: C) -> C:
    return fact.model_copy(update={"status": "proposal", "validated": False})


def as_grasp(id: str, own: OwnGrasp) -> Grasp:
    turn, _ = Rotation.align_vectors([own.approach, own.closing], [(0, 0, 1), (0, 1, 0)], weights=(np.inf, 1))
    return Grasp(
        id=id,
        link=own.link,
        pos=own.position,
        quat=(turn.as_quat(canonical=True, scalar_first=True).round(9) + 0.0).tolist(),
        width=own.width,
        confidence=1.0,
        source=ATTESTATION_PATH,
        status="validated",
        validated=True,
        method="measured",
    )


def as_quantity(measured: Measured) -> Quantity:
    return Quantity(
        source=ATTESTATION_PATH,
        status="validated",
        validated=True,
        method=measured.method,
        value=measured.si_value,
        range=measured.si_range,
        unit=measured.si_unit,
        distribution=measured.distribution if isinstance(measured, Ranged) else "uniform",
    )
