"""The viewpoints, layout and nonvisual properties that a package records."""

from collections.abc import Iterator

from envassay.manifests.evidence.asset import Placements, Quantity, Viewpoint
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.si_units import NONVISUAL_UNITS, to_si
from envassay.upstream.formats import (
    LAYOUT,
    NONVISUAL,
    PHYSICS,
    LayoutManifest,
    NonvisualManifest,
    PhysicsManifest,
    manifest_path,
)
from envassay.upstream.reading.files import PackageFiles


def read_viewpoints(physics: PhysicsManifest) -> Iterator[Viewpoint]:
    for index, entry in enumerate(physics.affordances.viewpoints):
        yield Viewpoint(
            source=f"{PHYSICS}:affordances.viewpoints[{index}]",
            status=entry.stated_status,
            validated=entry.accepted,
            method=entry.method or "unstated",
            id=entry.viewpoint_id,
            pos=entry.position,
            target=entry.target,
        )


def read_layout(files: PackageFiles, asset_id: str) -> Placements | None:
    """Read the package's layout, if it places this asset.

    A layout that cannot be built whole is not validated, since a missing obstacle would flatter a policy.
    """
    if not files.consume(manifest_path(LAYOUT)):
        return None
    layout = read_json(files.root / manifest_path(LAYOUT), LayoutManifest)
    positions = [entry.position for entry in layout.placements if entry.position and entry.asset_id == asset_id]
    whole = len(positions) == len(layout.placements)
    if not positions:
        return None
    return Placements(
        source=f"{LAYOUT}:placements",
        status=layout.stated_status
        if whole
        else "incomplete (some placements are of other assets or have no position)",
        validated=layout.accepted and whole,
        method=layout.method or "unstated",
        positions=positions,
    )


def read_nonvisual(nonvisual: NonvisualManifest) -> dict[str, Quantity]:
    """Read the nonvisual properties in SI units.

    Of several records of one property, the first validated one is taken.
    """
    found: dict[str, Quantity] = {}
    for index, record in enumerate(nonvisual.properties):
        name = record.property_name
        if name not in NONVISUAL_UNITS:
            continue
        if type(record.value) not in (int, float) or not 0 <= record.value < 1e300:
            continue
        try:
            value = to_si(record.value, record.unit, NONVISUAL_UNITS[name])
        except ValueError:
            continue  # it is listed among the records that are not used
        if name not in found or (record.accepted and not found[name].validated):
            found[name] = Quantity(
                source=f"{NONVISUAL}:properties[{index}]",
                status=record.stated_status,
                validated=record.accepted,
                method=record.method or "unstated",
                value=value,
                range=None,
                unit=NONVISUAL_UNITS[name],
            )
    return found
