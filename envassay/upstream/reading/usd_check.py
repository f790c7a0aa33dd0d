"""An asset package's evidence, checked against the USD that will be simulated."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.importers.usd.read import read_usd
from envassay.assets.model import AssetModel
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import RELATIVE_TOLERANCE, AssetEvidence, Disagreement, agree
from envassay.upstream.formats import PHYSICS, SIMREADY, JointEntry, MassProperties, SimreadyManifest, manifest_path
from envassay.upstream.reading.package import AssetPackage, open_package
from envassay.upstream.reading.parts import is_rejected, same_limits
from envassay.upstream.reading.properties import root_mass_entry
from envassay.upstream.reading.stated_physics import StageFacts, read_stage_facts

POSITION_TOLERANCE = 1e-5  # metres


def inspect_package(root: Path) -> AssetEvidence:
    return cross_check(open_package(root)).evidence


def cross_check(package: AssetPackage) -> AssetPackage:
    """Adds to the evidence whatever the manifests and the USD state differently, and what the import loses."""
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
    update = {"mismatches": files.mismatches, "disagreements": disagreements, "unused": unused}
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
    said, seen = (f"{v:g}" if isinstance(v, float) else "nothing" if v is None else str(v) for v in (recorded, found))
    return Disagreement(
        field=field,
        message=f"{manifest} gives {said} for {field}, but the USD has {seen}",
        recorded=recorded if isinstance(recorded, float) else None,
        found=found if isinstance(found, float) else None,
    )


def _units(root: Path, simready: SimreadyManifest, stage: StageFacts) -> Iterator[Disagreement]:
    file = root / manifest_path(SIMREADY)
    length = re.fullmatch(r"met(?:er|re)s_per_unit_(\d+(?:[._]\d+)?)", simready.units_policy)
    if length is None:
        raise InputError(file, "units_policy", f"unknown units {simready.units_policy!r}; use meters_per_unit_1")
    if not agree(metres := float(length[1].replace("_", ".")), stage.metres_per_unit):
        yield _differs("metres_per_unit", metres, stage.metres_per_unit, SIMREADY)
    if not simready.axis_policy.startswith(("z_up", "y_up")):
        raise InputError(file, "axis_policy", f"unknown axes {simready.axis_policy!r}; use z_up_normalised_root")
    if (up := simready.axis_policy[0].upper()) != stage.up_axis:
        yield _differs("up_axis", up, stage.up_axis, SIMREADY)


def _mass(package: AssetPackage, model: AssetModel, stage: StageFacts) -> Iterator[Disagreement]:
    mass = package.evidence.mass
    if mass is None:
        return
    stated = {entry.prim_path: entry for entry in stage.masses}
    on_root = stated.get(stage.root_prim)
    simulated = [link.inertial.mass for link in model.links if link.inertial]
    if on_root and on_root.mass and not agree(mass.value, on_root.mass):
        yield _differs("mass", mass.value, on_root.mass)
    elif simulated and not agree(mass.value, total := float(sum(simulated))):
        message = f"the asset's mass is recorded as {mass.value:g} kg, but its links in the USD total {total:g} kg"
        yield Disagreement(field="mass.links", message=message, recorded=mass.value, found=total)
    elif not simulated and not on_root and mass.validated:
        yield _differs("mass", mass.value, None)

    manifest = root_mass_entry(package.physics)
    record = package.sealed.record if package.sealed else manifest[1] if manifest else None
    if record is None:
        return
    # A rigid asset is simulated with its one link's inertia, wherever in the USD that is stated.
    if len(model.links) == 1 and (inertial := model.links[0].inertial):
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
    found = [v for entry in stage.materials for v in (entry.dynamic_friction, entry.static_friction) if v is not None]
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
            limits = [f"{j.lower_limit} to {j.upper_limit} {j.limit_unit}" for j in (joint, found[name])]
            yield _differs(f"joints.{name}.limits", *limits)


def _joint_frames(recorded: JointEntry, found: JointEntry) -> Iterator[Disagreement]:
    for key in ("joint_type", "body0", "body1", "axis", "local_pos0", "local_pos1", "local_rot0", "local_rot1"):
        said = getattr(recorded, key)
        seen = getattr(found, key)
        if not said or (key == "axis" and seen is None):
            continue
        if key.startswith("local_pos"):
            same = math.dist(said, seen) <= POSITION_TOLERANCE
        elif key.startswith("local_rot"):
            same = _same_rotation(said, seen)
        else:
            same = said == seen
        if not same:
            yield _differs(f"joints.{recorded.joint_name}.{key}", said, seen)


def _same_rotation(a: Sequence[float], b: Sequence[float]) -> bool:
    """Neither quaternion need be unit, and q and −q are one rotation."""
    lengths = math.hypot(*a) * math.hypot(*b)
    return lengths > 0 and abs(float(np.dot(a, b))) / lengths > 1 - 1e-8


def _drives(package: AssetPackage, stage: StageFacts) -> Iterator[Disagreement]:
    recorded = {drive.joint_name: drive for drive in package.physics.drives}
    found = {drive.joint_name: drive for drive in stage.drives}
    for name in (joint.joint_name for joint in stage.joints):
        if name not in recorded or name not in found:
            if name in recorded or name in found:
                sides = ("a drive", None) if name in recorded else (None, "a drive")
                yield _differs(f"drives.{name}", sides[0], sides[1])
            continue
        for key in ("type", "stiffness", "damping", "max_force", "target_position"):
            said = getattr(recorded[name], key)
            seen = getattr(found[name], key)
            if said is not None and said != seen and (key == "type" or seen is None or not agree(said, seen)):
                yield _differs(f"drives.{name}.{key}", said, seen)


def _grasp_links(evidence: AssetEvidence, model: AssetModel) -> Iterator[Disagreement]:
    links = [link.name for link in model.links]
    for grasp in evidence.grasps:
        if grasp.link is not None and grasp.link not in links:
            yield _differs(f"grasps.{grasp.id}.link", grasp.link, "only " + ", ".join(links))
