"""A sentence for each thing that a package records and the environment does not use."""

import posixpath
import re
from collections.abc import Iterator

from envassay.manifests.evidence.asset import Placements, Quantity
from envassay.manifests.inputs.reading import MAX_JSON_BYTES, read_json, read_text
from envassay.upstream.formats import (
    LAYOUT,
    MATERIAL,
    NONVISUAL,
    LayoutManifest,
    MaterialManifest,
    NonvisualManifest,
    PhysicsManifest,
    PropertyRecord,
    UpstreamMutationPlan,
    manifest_path,
)
from envassay.upstream.reading.files import PackageFiles
from envassay.upstream.reading.parts import JOINT_KINDS
from envassay.upstream.reading.properties import FRICTION_NAMES


def unused_properties(material: MaterialManifest, used: Quantity | None) -> Iterator[str]:
    """Name each material record that is not simulated. `used` is the friction that was chosen."""
    for index, record in enumerate(material.physical_property_proposals):
        if record.value is None or record.property_name == "mass":
            continue
        if record.property_name not in FRICTION_NAMES:
            yield f"The material record {describe(record)} is not simulated."
        elif used and used.source != f"{MATERIAL}:physical_property_proposals[{index}]" and record.value != used.value:
            yield f"The material record {describe(record)} is not used: the asset gets one friction, {used.value:g}."


def unused_nonvisual(nonvisual: NonvisualManifest, usable: dict[str, Quantity]) -> Iterator[str]:
    sources = {quantity.source for quantity in usable.values() if quantity.validated}
    for index, record in enumerate(nonvisual.properties):
        if f"{NONVISUAL}:properties[{index}]" not in sources:
            yield f"The nonvisual record {describe(record)} feeds no observation."


def describe(record: PropertyRecord) -> str:
    value = "no value" if record.value is None else f"{record.value} {record.unit or ''}".strip()
    return f"{record.property_name} ({value}, {record.stated_status})"


def unused_joints(physics: PhysicsManifest) -> Iterator[str]:
    for joint in physics.joints:
        if joint.joint_type not in JOINT_KINDS:
            yield f"The {joint.joint_type} joint {joint.joint_name} is {joint.stated_status}, and is not simulated."


def unused_files(files: PackageFiles, usd_root: str, layout: Placements | None) -> Iterator[str]:
    path = manifest_path(LAYOUT)
    if layout is None and path in files.digests:
        count = len(read_json(files.root / path, LayoutManifest).placements)
        yield f"The placements of {path} ({count}) are not applied; none gives a position of this asset."
    # A mutation plan has no fixed place.
    for path in files.digests:
        if re.search(r"mutation[-_]plan\.json$", path):
            count = len(read_json(files.root / path, UpstreamMutationPlan).operations)
            yield f"The operations of {path} ({count}) are not applied."
    path = posixpath.join(posixpath.dirname(usd_root), "variants.usda")
    if path in files.digests:
        names = re.findall(r'variantSet\s+"([^"]+)"', read_text(files.root / path, MAX_JSON_BYTES))
        if names:
            yield f"The variant sets of {path} ({', '.join(dict.fromkeys(names))}) stay at their default selections."
