"""The geometry, grasps, joints and scenarios of a physics-articulation manifest."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import Cited, Disagreement, Grasp, RecordedJoint, agree
from envassay.manifests.record import Quat, Vec3
from envassay.upstream.formats import PHYSICS, JointEntry, LimitEntry, PhysicsManifest

UNIT_TOLERANCE = 1e-4  # admits a typed 0.7071
JOINT_KINDS: dict[str, Literal["hinge", "slide", "fixed"]] = {
    "revolute": "hinge",
    "prismatic": "slide",
    "fixed": "fixed",
}
_LIMIT_UNITS = {
    "revolute": {"degrees": math.pi / 180, "deg": math.pi / 180, "radians": 1.0, "rad": 1.0},
    "prismatic": {"metres": 1.0, "meters": 1.0, "m": 1.0},
}


def read_geometry(physics: PhysicsManifest) -> Cited:
    """Return the status of the geometry, which is as weak as the weakest collider record."""
    if not physics.colliders:
        return Cited(source=f"{PHYSICS}:colliders", status="absent", validated=False, method="unstated")
    index, collider = min(enumerate(physics.colliders), key=lambda item: item[1].accepted)
    method = collider.method or collider.approximation or "unstated"
    return Cited(
        source=f"{PHYSICS}:colliders[{index}]",
        status=collider.stated_status,
        validated=collider.accepted,
        method=method,
    )


def read_scenarios(physics: PhysicsManifest) -> tuple[str, ...]:
    """Return the scenarios' names, without those that a rigid asset marks as not applicable."""
    listed = (*physics.tuning_scenarios, *physics.validation_scenarios)
    names = (entry.scenario for entry in listed if physics.joints or not entry.status.startswith("not_applicable"))
    return tuple(dict.fromkeys(names))


def read_grasps(file: Path, physics: PhysicsManifest) -> Iterator[Grasp]:
    points = physics.affordances.grasp_points
    _refuse_repeats(file, "affordances.grasp_points", (point.grasp_id for point in points))
    for index, point in enumerate(points):
        field = f"affordances.grasp_points.{index}"
        position, quat = point.frame[:3], point.frame[3:]
        _require_unit_length(file, f"{field}.frame", "its quaternion", quat)
        _require_unit_length(file, f"{field}.approach_vector", "it", point.approach_vector)
        yield Grasp(
            source=f"{PHYSICS}:affordances.grasp_points[{index}]",
            status=point.stated_status,
            validated=point.accepted,
            method=point.method or "unstated",
            id=point.grasp_id,
            pos=position,
            quat=_facing(quat, point.approach_vector),
            width=point.gripper_width,
            confidence=point.confidence,
            link=point.link,
        )


def _require_unit_length(file: Path, field: str, what: str, vector: tuple[float, ...]) -> None:
    length = math.hypot(*vector)
    if abs(length - 1) > UNIT_TOLERANCE:
        raise InputError(file, field, f"{what} should have length 1, not {length:.6g}")


def approach_of(quat: Quat) -> Vec3:
    """Return the z axis of a unit quaternion."""
    w, x, y, z = quat
    return 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)


def read_joints(file: Path, physics: PhysicsManifest) -> Iterator[RecordedJoint]:
    _refuse_repeats(file, "joints", (joint.joint_name for joint in physics.joints))
    driven = {drive.joint_name for drive in physics.drives}
    for index, joint in enumerate(physics.joints):
        if joint.joint_type not in JOINT_KINDS:
            if is_rejected(joint):
                continue
            message = f"should be one of {', '.join(JOINT_KINDS)} (got {joint.joint_type!r})"
            raise InputError(file, f"joints.{index}.joint_type", message)
        link = None if joint.body1 is None else joint.body1.split("/")[-1]
        yield RecordedJoint(
            source=f"{PHYSICS}:joints[{index}]",
            status=joint.stated_status,
            validated=joint.accepted,
            method=joint.method or "unstated",
            name=joint.joint_name,
            kind=JOINT_KINDS[joint.joint_type],
            range=None if is_rejected(joint) else _si_limits(file, f"joints.{index}", joint.joint_type, joint),
            link=link,
            has_drive=joint.joint_name in driven,
        )


def is_rejected(joint: JointEntry) -> bool:
    """Say whether upstream refused the joint.

    It keeps such a joint in the manifest, whatever its numbers, and leaves it out of the USD.
    """
    return joint.stated_status in ("blocked", "rejected")


def limit_disagreements(file: Path, physics: PhysicsManifest) -> Iterator[Disagreement]:
    """Compare the two records of each joint's limits, in `joints` and in `limits`."""
    joints = {joint.joint_name: (index, joint) for index, joint in enumerate(physics.joints)}
    for index, limit in enumerate(physics.limits):
        field = f"joints.{limit.joint_name}.limits"
        if limit.joint_name not in joints:
            yield Disagreement(field=field, message=f"{PHYSICS} has limits for {limit.joint_name}, but no such joint")
            continue
        joint_index, joint = joints[limit.joint_name]
        if is_rejected(joint):
            continue
        own = _si_limits(file, f"joints.{joint_index}", joint.joint_type, joint)
        listed = _si_limits(file, f"limits.{index}", joint.joint_type, limit)
        if not same_limits(own, listed):
            message = f"{PHYSICS} gives {limit.joint_name} the limits {own} under joints and {listed} under limits (SI)"
            yield Disagreement(field=field, message=message)


def same_limits(a: tuple[float, float] | None, b: tuple[float, float] | None) -> bool:
    if a is None or b is None:
        return a == b
    return all(agree(x, y, 1e-6) for x, y in zip(a, b, strict=True))


def _si_limits(file: Path, field: str, joint_type: str, entry: JointEntry | LimitEntry) -> tuple[float, float] | None:
    if joint_type not in _LIMIT_UNITS or entry.lower_limit is None or entry.upper_limit is None:
        return None
    key = "limit_unit" if isinstance(entry, JointEntry) else "unit"
    unit = entry.limit_unit if isinstance(entry, JointEntry) else entry.unit
    units = _LIMIT_UNITS[joint_type]
    if unit not in units:
        message = f"unknown unit {unit!r} for a {joint_type} joint; use {next(iter(units))}"
        raise InputError(file, f"{field}.{key}", message)
    if entry.lower_limit > entry.upper_limit:
        raise InputError(file, f"{field}.lower_limit", "is above upper_limit")
    return entry.lower_limit * units[unit], entry.upper_limit * units[unit]


def _refuse_repeats(file: Path, field: str, names: Iterable[str]) -> None:
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            raise InputError(file, f"{field}.{index}", f"repeats the name {name!r}")
        seen.add(name)


def _facing(quat: Quat, approach: Vec3) -> Quat:
    """Turn the frame so that its z is the approach, keeping its y, the closing axis, as nearly as possible."""
    if abs(math.hypot(*quat) - 1) < 1e-9 and math.dist(approach_of(quat), approach) < 1e-9:
        return quat
    # Imported here because it is slow, and a package that envassay drafted never gets this far.
    from scipy.spatial.transform import Rotation

    _, y, z = Rotation.from_quat(quat, scalar_first=True).as_matrix().T
    closing = z if abs(y @ approach) > 0.99 else y
    turned, _ = Rotation.align_vectors([approach, closing], [(0, 0, 1), (0, 1, 0)], weights=[math.inf, 1])
    qw, qx, qy, qz = map(float, turned.as_quat(canonical=True, scalar_first=True))
    return qw, qx, qy, qz
