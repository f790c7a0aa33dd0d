"""An asset package's evidence, checked against the USD that will be simulated."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.geometry.convex import outline_volume
from envassay.assets.importers.usd.read import read_usd
from envassay.assets.model import AssetModel
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import RELATIVE_TOLERANCE, AssetEvidence, Disagreement, agree
from envassay.upstream.formats import (
    PHYSICS,
    SIMREADY,
    DriveEntry,
    JointEntry,
    MassProperties,
    SimreadyManifest,
    manifest_path,
)
from envassay.upstream.reading.package import AssetPackage, open_package
from envassay.upstream.reading.parts import is_rejected, same_limits
from envassay.upstream.reading.properties import root_mass_entry
from envassay.upstream.reading.stated_physics import StageFacts, read_stage_facts

POSITION_TOLERANCE = 1e-5  # metres


def inspect_package(root: Path) -> AssetEvidence:
    return cross_check(open_package(root)).evidence


def cross_check(package: AssetPackage) -> AssetPackage:
    """Add to the evidence whatever the manifests and the USD state differently, and what the import loses."""
    evidence = package.evidence
    files = package.files
    if package.simready is None:
        return package
    usd = files.root / evidence.usd_root
    model = read_usd(usd, within=files.root)
    stage = read_stage_facts(usd, within=files.root)
    for layer in stage.layers:
        files.consume(layer.resolve().relative_to(files.root.resolve()).as_posix())
    disagreements = (
        *evidence.disagreements,
        *_units(files.root, package.simready, stage),
        *_mass(package, model, stage),
        *_seal(package, stage),
        *_friction(package, stage),
        *_joints(package, model, stage),
        *_drives(package, stage),
        *_grasp_links(evidence, model),
    )
    unused = tuple(dict.fromkeys((*evidence.unused, *model.losses, *_uncapped_drives(model))))
    update = {
        "mismatches": files.mismatches,
        "disagreements": disagreements,
        "unused": unused,
        "volume": outline_volume(model),
    }
    return replace(package, evidence=evidence.model_copy(update=update))


def _uncapped_drives(model: AssetModel) -> Iterator[str]:
    """Name each ceiling that the package keeps and the simulator cannot apply."""
    for joint in model.joints:
        drive = joint.drive
        if drive and drive.max_force and (drive.stiffness or drive.damping):
            unit = "N m" if joint.kind == "hinge" else "N"
            yield (
                f"The maxForce of {joint.name}'s drive, {drive.max_force:g} {unit}, is not simulated: "
                "its spring and damper may push harder."
            )


def _differs(field: str, recorded: object, found: object, manifest: str = PHYSICS) -> Disagreement:
    return Disagreement(
        field=field,
        message=f"{manifest} gives {_shown(recorded)} for {field}, but the USD has {_shown(found)}",
        recorded=recorded if isinstance(recorded, float) else None,
        found=found if isinstance(found, float) else None,
    )


def _shown(value: object) -> str:
    if value is None:
        return "nothing"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _units(root: Path, simready: SimreadyManifest, stage: StageFacts) -> Iterator[Disagreement]:
    file = root / manifest_path(SIMREADY)
    length = re.fullmatch(r"met(?:er|re)s_per_unit_(\d+(?:[._]\d+)?)", simready.units_policy)
    if length is None:
        raise InputError(file, "units_policy", f"unknown units {simready.units_policy!r}; use meters_per_unit_1")
    metres = float(length[1].replace("_", "."))
    if not agree(metres, stage.metres_per_unit):
        yield _differs("metres_per_unit", metres, stage.metres_per_unit, SIMREADY)
    if not simready.axis_policy.startswith(("z_up", "y_up")):
        raise InputError(file, "axis_policy", f"unknown axes {simready.axis_policy!r}; use z_up_normalised_root")
    up = simready.axis_policy[0].upper()
    if up != stage.up_axis:
        yield _differs("up_axis", up, stage.up_axis, SIMREADY)


def _mass(package: AssetPackage, model: AssetModel, stage: StageFacts) -> Iterator[Disagreement]:
    mass = package.evidence.mass
    if mass is None:
        return
    stated = {entry.prim_path: entry for entry in stage.masses}
    on_root = stated.get(stage.root_prim)
    simulated = [link.inertial.mass for link in model.links if link.inertial]
    total = float(sum(simulated))
    if on_root and on_root.mass and not agree(mass.value, on_root.mass):
        yield _differs("mass", mass.value, on_root.mass)
    elif simulated and not agree(mass.value, total):
        message = f"the asset's mass is recorded as {mass.value:g} kg, but its links in the USD total {total:g} kg"
        yield Disagreement(field="mass.links", message=message, recorded=mass.value, found=total)
    elif not simulated and not on_root and mass.validated:
        yield _differs("mass", mass.value, None)

    record: MassProperties
    listed = root_mass_entry(package.physics)
    if package.sealed:
        record = package.sealed.record
    elif listed:
        record = listed.entry
    else:
        return
    # A rigid asset is simulated with its one link's inertia, wherever in the USD that is stated.
    inertial = model.links[0].inertial if len(model.links) == 1 else None
    if inertial:
        centre = inertial.centre
        inertia = inertial.inertia
    elif on_root and on_root.center_of_mass and on_root.diagonal_inertia:
        centre = np.array(on_root.center_of_mass)
        inertia = _tensor(on_root)
    else:
        return
    if (stage.up_axis, stage.metres_per_unit) != ("Z", 1.0):
        return
    if record.center_of_mass and math.dist(record.center_of_mass, centre) > POSITION_TOLERANCE:
        yield _differs("mass.center_of_mass", list(record.center_of_mass), np.round(centre, 6).tolist())
    if record.diagonal_inertia:
        error = np.abs(_tensor(record) - inertia).max() / max(record.diagonal_inertia)
        if error > RELATIVE_TOLERANCE:
            found = [float(f"{moment:.6g}") for moment in np.diag(inertia)]
            yield _differs("mass.diagonal_inertia", list(record.diagonal_inertia), found)


def _tensor(entry: MassProperties) -> np.ndarray:
    axes = Rotation.from_quat(entry.principal_axes or (1, 0, 0, 0), scalar_first=True).as_matrix()
    return np.asarray(axes @ np.diag(entry.diagonal_inertia or (0, 0, 0)) @ axes.T)


def _seal(package: AssetPackage, stage: StageFacts) -> Iterator[Disagreement]:
    sealed = package.sealed.record.evidence_fingerprint if package.sealed else None
    if sealed != stage.seal_fingerprint:
        yield _differs("mass.seal_fingerprint", sealed, stage.seal_fingerprint, "the sealed mass record")


def _friction(package: AssetPackage, stage: StageFacts) -> Iterator[Disagreement]:
    friction = package.evidence.friction
    found = []
    for material in stage.materials:
        found += [value for value in (material.dynamic_friction, material.static_friction) if value is not None]
    if friction and friction.validated and found and not any(agree(friction.value, value) for value in found):
        yield _differs("friction", friction.value, found[0], friction.source)


def _joints(package: AssetPackage, model: AssetModel, stage: StageFacts) -> Iterator[Disagreement]:
    recorded = {joint.joint_name: joint for joint in package.physics.joints if not is_rejected(joint)}
    found = {joint.joint_name: joint for joint in stage.joints}
    for joint in stage.joints:
        if joint.joint_name not in recorded and joint.joint_type != "fixed":
            yield _differs(f"joints.{joint.joint_name}", None, f"a {joint.joint_type} joint")
    ranges = {joint.name: joint.range for joint in package.evidence.joints}
    simulated = {joint.name: joint.range for joint in model.joints}
    for name, joint in recorded.items():
        if name not in found:
            yield _differs(f"joints.{name}", f"a {joint.joint_type} joint", None)
            continue
        yield from _joint_frames(joint, found[name])
        if joint.joint_type == "fixed" or joint.joint_type != found[name].joint_type:
            continue
        if name not in simulated:
            yield Disagreement(field=f"joints.{name}", message=f"{name} is recorded, but the import cannot carry it")
        elif not same_limits(ranges[name], simulated[name]):
            yield _differs(f"joints.{name}.limits", _shown_limits(joint), _shown_limits(found[name]))


def _shown_limits(joint: JointEntry) -> str:
    return f"{joint.lower_limit} to {joint.upper_limit} {joint.limit_unit}"


def _joint_frames(recorded: JointEntry, found: JointEntry) -> Iterator[Disagreement]:
    for key in ("joint_type", "body0", "body1", "axis", "local_pos0", "local_pos1", "local_rot0", "local_rot1"):
        in_manifest = getattr(recorded, key)
        in_usd = getattr(found, key)
        if not in_manifest or (key == "axis" and in_usd is None):
            continue
        if key.startswith("local_pos"):
            same = math.dist(in_manifest, in_usd) <= POSITION_TOLERANCE
        elif key.startswith("local_rot"):
            same = _same_rotation(in_manifest, in_usd)
        else:
            same = in_manifest == in_usd
        if not same:
            yield _differs(f"joints.{recorded.joint_name}.{key}", in_manifest, in_usd)


def _same_rotation(a: Sequence[float], b: Sequence[float]) -> bool:
    """Say whether two quaternions are one rotation, as q and −q are. Neither need be of unit length."""
    lengths = math.hypot(*a) * math.hypot(*b)
    return lengths > 0 and abs(float(np.dot(a, b))) / lengths > 1 - 1e-8


def _drives(package: AssetPackage, stage: StageFacts) -> Iterator[Disagreement]:
    recorded = {drive.joint_name: drive for drive in package.physics.drives}
    found = {drive.joint_name: drive for drive in stage.drives}
    for joint in stage.joints:
        name = joint.joint_name
        if name in recorded and name in found:
            yield from _drive_settings(recorded[name], found[name])
        elif name in recorded:
            yield _differs(f"drives.{name}", "a drive", None)
        elif name in found:
            yield _differs(f"drives.{name}", None, "a drive")


def _drive_settings(recorded: DriveEntry, found: DriveEntry) -> Iterator[Disagreement]:
    for key in ("type", "stiffness", "damping", "max_force", "target_position"):
        in_manifest = getattr(recorded, key)
        in_usd = getattr(found, key)
        if in_manifest is None or in_manifest == in_usd:
            continue
        if key == "type" or in_usd is None or not agree(in_manifest, in_usd):
            yield _differs(f"drives.{recorded.joint_name}.{key}", in_manifest, in_usd)


def _grasp_links(evidence: AssetEvidence, model: AssetModel) -> Iterator[Disagreement]:
    links = [link.name for link in model.links]
    for grasp in evidence.grasps:
        if grasp.link is not None and grasp.link not in links:
            yield _differs(f"grasps.{grasp.id}.link", grasp.link, "only " + ", ".join(links))
