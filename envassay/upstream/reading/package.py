"""Reads an asset package's records into evidence. It never writes, and does not open the USD."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, ManifestState
from envassay.manifests.inputs.reading import load_json, read_json, validate
from envassay.upstream import formats as upstream
from envassay.upstream.formats import MATERIAL, NONVISUAL, PHYSICS, PROMOTED, SIMREADY, UpstreamManifest, manifest_path
from envassay.upstream.reading.context import read_layout, read_nonvisual, read_viewpoints
from envassay.upstream.reading.files import PackageFiles
from envassay.upstream.reading.parts import (
    limit_disagreements,
    read_geometry,
    read_grasps,
    read_joints,
    read_scenarios,
)
from envassay.upstream.reading.properties import Sealed, read_friction, read_mass
from envassay.upstream.reading.runtime import read_isaac_report
from envassay.upstream.reading.unused import unused_files, unused_joints, unused_nonvisual, unused_properties
from envassay.upstream.seals import MASS, check_seal

M = TypeVar("M", bound=UpstreamManifest)


@dataclass(frozen=True)
class AssetPackage:
    """A package holds the evidence, and the records behind it, to compare with the USD or to revise."""

    evidence: AssetEvidence
    files: PackageFiles
    simready: upstream.SimreadyManifest | None
    physics: upstream.PhysicsManifest
    nonvisual: upstream.NonvisualManifest
    sealed: Sealed | None


def read_package(root: Path) -> AssetEvidence:
    """Read a package into evidence.

    Evidence that is missing or does not match is reported in the result; a malformed file is an InputError.
    """
    return open_package(root).evidence


def open_package(root: Path) -> AssetPackage:
    files = PackageFiles(root)
    simready = _read(files, SIMREADY, upstream.SimreadyManifest)
    found_physics = _read(files, PHYSICS, upstream.PhysicsManifest)
    found_material = _read(files, MATERIAL, upstream.MaterialManifest)
    found_nonvisual = _read(files, NONVISUAL, upstream.NonvisualManifest)
    manifests: dict[str, UpstreamManifest | None] = {
        SIMREADY: simready,
        PHYSICS: found_physics,
        MATERIAL: found_material,
    }
    if found_nonvisual:
        manifests[NONVISUAL] = found_nonvisual
    physics = found_physics or upstream.PhysicsManifest()
    material = found_material or upstream.MaterialManifest()
    nonvisual = found_nonvisual or upstream.NonvisualManifest()

    usd_root = _consume_layers(files, simready) if simready else ""
    sealed = _read_sealed_mass(files, usd_root)
    isaac = read_isaac_report(files, simready, usd_root) if simready else None
    unchecked = list(_compare_evidence(files, manifests, isaac.rewritten if isaac else frozenset()))

    physics_file = root / manifest_path(PHYSICS)
    joints = tuple(read_joints(physics_file, physics))
    mass, mass_disagreements = read_mass(root, physics, material, sealed)
    friction, friction_disagreements = read_friction(root, physics, material)
    drafted = upstream.DraftExtension(format_version=1)
    if simready and simready.extensions.envassay:
        drafted = simready.extensions.envassay
    profile = simready.simready_profile if simready else upstream.Profile(profile_id="", profile_version="")
    asset_id = next((manifest.asset_id for manifest in manifests.values() if manifest), "")
    layout = read_layout(files, asset_id)
    properties = read_nonvisual(nonvisual)
    disagreements = [*mass_disagreements, *friction_disagreements, *limit_disagreements(physics_file, physics)]
    foreign_runtimes = list(drafted.foreign_runtimes)
    if isaac:
        disagreements += isaac.disagreements
        foreign_runtimes.append(isaac.runtime)
    evidence = AssetEvidence(
        asset_id=asset_id,
        usd_root=usd_root,
        fingerprint=files.fingerprint,
        profile=(profile.profile_id, profile.profile_version),
        manifests=tuple(_state(files, name, manifest) for name, manifest in manifests.items()),
        files_checked=files.checked,
        mismatches=files.mismatches,
        seals=tuple(found.seal for found in (sealed, isaac) if found),
        disagreements=tuple(disagreements),
        geometry=read_geometry(physics),
        mass=mass,
        friction=friction,
        grasps=tuple(read_grasps(physics_file, physics)),
        joints=joints,
        viewpoints=tuple(read_viewpoints(physics)),
        layout=layout,
        nonvisual=properties,
        scenarios=read_scenarios(physics),
        foreign_runtimes=tuple(foreign_runtimes),
        origins=drafted.origins,
        inferred=drafted.inferred,
        unused=(
            *drafted.losses,
            *unused_properties(material, friction),
            *unused_nonvisual(nonvisual, properties),
            *unused_joints(physics),
            *unused_files(files, usd_root, layout),
            *unchecked,
        ),
    )
    return AssetPackage(evidence, files, simready, physics, nonvisual, sealed)


def _read(files: PackageFiles, name: str, model: type[M]) -> M | None:
    path = manifest_path(name)
    return read_json(files.root / path, model) if files.consume(path) else None


def _state(files: PackageFiles, name: str, manifest: UpstreamManifest | None) -> ManifestState:
    path = manifest_path(name)
    if manifest is None:
        return ManifestState(name=name, path=path, digest=None, status="absent")
    status = manifest.stated_status
    reasons = manifest.blocked_reasons
    # A manifest that contradicts itself is as weak as its weakest status.
    if status in PROMOTED and manifest.status and manifest.status not in PROMOTED:
        status = manifest.status
    if status in PROMOTED and isinstance(manifest, upstream.SimreadyManifest) and manifest.promotion_status == "failed":
        status = "failed"
        reasons = (*reasons, "its promotion_status is failed")
    return ManifestState(name=name, path=path, digest=files.digests[path], status=status, reasons=reasons)


def _consume_layers(files: PackageFiles, simready: upstream.SimreadyManifest) -> str:
    file = manifest_path(SIMREADY)
    usd_root = files.inside(simready.usd_root_path, file, "usd_root_path")
    if not files.consume(usd_root):
        raise InputError(files.root / file, "usd_root_path", f"{usd_root} is not in the package")
    for index, layer in enumerate(simready.usd_layer_stack):
        files.consume(files.inside(layer, file, f"usd_layer_stack.{index}"))
    return usd_root


def _read_sealed_mass(files: PackageFiles, usd_root: str) -> Sealed | None:
    path = posixpath.join(posixpath.dirname(usd_root), "evidence/physics-evidence-binding.json")
    if not files.consume(path):
        return None
    raw = load_json(files.root / path)
    if isinstance(raw, dict) and not raw.get("attested_evidence"):
        return None
    record = validate(files.root / path, raw, upstream.MassBinding).attested_evidence
    assert record is not None
    for index, entry in enumerate(record.evidence):
        cited = files.inside(entry.path, path, f"attested_evidence.evidence.{index}.path")
        files.consume(cited)
        files.compare(cited, entry.sha256, path)
    return Sealed(record, check_seal(MASS, raw["attested_evidence"], path))


def _compare_evidence(
    files: PackageFiles, manifests: dict[str, UpstreamManifest | None], rewritten: frozenset[str]
) -> Iterator[str]:
    """Compare each cited file with its digest, and yield a sentence for each citation that is not a file."""
    for name, manifest in manifests.items():
        if manifest is None:
            continue
        for index, item in enumerate(manifest.evidence):
            if re.match(r"(?!file:)[a-z][a-z0-9+.-]+:", item.uri):
                yield f"The evidence {item.evidence_id} of {name} is not a file of the package, and was not checked."
                continue
            path = files.inside(item.uri.removeprefix("file:"), manifest_path(name), f"evidence.{index}.uri")
            if path not in rewritten:
                files.compare(path, item.checksum, manifest_path(name))
