"""What a USD stage states about its physics, in the form that a physics-articulation manifest records it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pxr import Ar, Usd, UsdGeom, UsdPhysics

from envassay.assets.importers.usd.stage import composed_stage
from envassay.upstream.formats import DriveEntry, JointEntry, MassProperties, PhysicsMaterial

_JOINT_TYPES = {"PhysicsRevoluteJoint": "revolute", "PhysicsPrismaticJoint": "prismatic", "PhysicsFixedJoint": "fixed"}
_DRIVE_NAMES = {"revolute": "angular", "prismatic": "linear"}


@dataclass(frozen=True)
class StageFacts:
    """Lengths are in metres and masses in kilograms. Angles stay in degrees, and drive gains as they are written."""

    root_prim: str
    metres_per_unit: float
    up_axis: str
    layers: tuple[Path, ...]
    seal_fingerprint: str | None
    bodies: tuple[str, ...]
    masses: tuple[MassProperties, ...]
    materials: tuple[PhysicsMaterial, ...]
    joints: tuple[JointEntry, ...]
    drives: tuple[DriveEntry, ...]


def read_stage_facts(path: Path, within: Path) -> StageFacts:
    with composed_stage(path, within) as stage:
        return _facts(stage)


def _facts(stage: Any) -> StageFacts:
    files = {Ar.SplitPackageRelativePathOuter(layer.realPath)[0] for layer in stage.GetUsedLayers() if layer.realPath}
    metres = UsdGeom.GetStageMetersPerUnit(stage)
    kilograms = UsdPhysics.GetStageKilogramsPerUnit(stage)
    prims = list(stage.Traverse(Usd.TraverseInstanceProxies()))
    root = stage.GetDefaultPrim() or prims[0]
    joints = [(prim, _joint(prim, metres)) for prim in prims if prim.IsA(UsdPhysics.Joint)]
    drives = [_drive(prim, joint) for prim, joint in joints]
    return StageFacts(
        root_prim=str(root.GetPath()),
        metres_per_unit=metres,
        up_axis=UsdGeom.GetStageUpAxis(stage),
        layers=tuple(map(Path, sorted(files))),
        seal_fingerprint=_authored(root, "assetFactory:physicsEvidenceFingerprint") or None,
        bodies=tuple(str(prim.GetPath()) for prim in prims if prim.HasAPI(UsdPhysics.RigidBodyAPI)),
        masses=tuple(_mass(prim, metres, kilograms) for prim in prims if _number(prim, "physics:mass")),
        materials=tuple(
            PhysicsMaterial(
                static_friction=_number(prim, "physics:staticFriction"),
                dynamic_friction=_number(prim, "physics:dynamicFriction"),
            )
            for prim in prims
            if prim.HasAPI(UsdPhysics.MaterialAPI)
        ),
        joints=tuple(joint for _, joint in joints),
        drives=tuple(drive for drive in drives if drive),
    )


def _mass(prim: Any, metres: float, kilograms: float) -> MassProperties:
    inertia = _vector(prim, "physics:diagonalInertia", kilograms * metres**2)
    return MassProperties(
        prim_path=str(prim.GetPath()),
        mass=_number(prim, "physics:mass", kilograms),
        center_of_mass=_vector(prim, "physics:centerOfMass", metres),
        diagonal_inertia=inertia if inertia and any(inertia) else None,
        principal_axes=_rotation(prim, "physics:principalAxes"),
    )


def _joint(prim: Any, metres: float) -> JointEntry:
    kind = _JOINT_TYPES.get(prim.GetTypeName(), prim.GetTypeName())
    body0, body1 = (prim.GetRelationship(f"physics:body{side}").GetTargets() for side in (0, 1))
    scale = metres if kind == "prismatic" else 1.0
    axis = _authored(prim, "physics:axis") or "X"
    return JointEntry(
        joint_name=prim.GetName(),
        joint_type=kind,
        body0=str(body0[0]) if body0 else None,
        body1=str(body1[0]) if body1 else None,
        axis=axis if kind in _DRIVE_NAMES else None,
        local_pos0=_vector(prim, "physics:localPos0", metres) or (0.0, 0.0, 0.0),
        local_rot0=_rotation(prim, "physics:localRot0") or (1.0, 0.0, 0.0, 0.0),
        local_pos1=_vector(prim, "physics:localPos1", metres) or (0.0, 0.0, 0.0),
        local_rot1=_rotation(prim, "physics:localRot1") or (1.0, 0.0, 0.0, 0.0),
        lower_limit=_number(prim, "physics:lowerLimit", scale),
        upper_limit=_number(prim, "physics:upperLimit", scale),
        limit_unit={"revolute": "degrees", "prismatic": "metres"}.get(kind),
    )


def _drive(prim: Any, joint: JointEntry) -> DriveEntry | None:
    name = _DRIVE_NAMES.get(joint.joint_type)
    if name is None or not prim.HasAPI(UsdPhysics.DriveAPI, name):
        return None
    prefix = f"drive:{name}:physics:"
    return DriveEntry(
        joint_name=joint.joint_name,
        type=_authored(prim, prefix + "type") or "force",
        stiffness=_number(prim, prefix + "stiffness") or 0.0,
        damping=_number(prim, prefix + "damping") or 0.0,
        max_force=_number(prim, prefix + "maxForce"),
        target_position=_number(prim, prefix + "targetPosition") or 0.0,
    )


def _authored(prim: Any, name: str) -> Any:
    attribute = prim.GetAttribute(name)
    return attribute.Get() if attribute and attribute.HasAuthoredValue() else None


def _single_precision(value: float) -> float:
    """Cut a value to the digits that USD's single precision holds, so that 0.028 does not read as 0.0280000009."""
    return float(f"{value:.7g}") + 0.0


def _number(prim: Any, name: str, scale: float = 1.0) -> float | None:
    """Return a scaled attribute, or None if it is unstated.

    An infinity also gives None, as it is how USD says that there is no limit.
    """
    value = _authored(prim, name)
    return _single_precision(value * scale) if isinstance(value, int | float) and math.isfinite(value) else None


def _vector(prim: Any, name: str, scale: float) -> tuple[float, float, float] | None:
    value = _authored(prim, name)
    if value is None or not all(map(math.isfinite, value)):
        return None
    x, y, z = (_single_precision(part * scale) for part in value)
    return x, y, z


def _rotation(prim: Any, name: str) -> tuple[float, float, float, float] | None:
    value = _authored(prim, name)
    if value is None or not 0 < value.GetLength() < math.inf:
        return None
    w, x, y, z = map(_single_precision, (value.GetReal(), *value.GetImaginary()))
    return w, x, y, z
