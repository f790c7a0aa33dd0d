"""UsdPhysics joints, drives and masses, in SI units and the asset's frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pxr import Usd, UsdPhysics
from scipy.linalg import polar
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from envassay.assets.geometry.inertia import impossible_moments, uniform_inertial
from envassay.assets.importers.link_tree import WORLD, SourceJoint
from envassay.assets.importers.usd.shapes import Inherited, StageContents, value
from envassay.assets.model import Drive, Inertial, Joint, Link
from envassay.manifests.errors import InputError

# How far a joint's two frames may disagree, other than by the joint's own motion.
MAX_FRAME_GAP = 0.5e-3
MAX_FRAME_TILT = np.radians(0.1)

_AXES = {"X": 0, "Y": 1, "Z": 2}


@dataclass(frozen=True)
class PhysicsReader:
    contents: StageContents
    metres: float
    kilograms: float
    losses: list[str]
    proposes: bool
    """Whether an impossible inertia is passed on, to be replaced. Otherwise it is refused."""

    def connection(self, prim: Usd.Prim) -> SourceJoint | None:
        key = str(prim.GetPath())
        if not value(prim, "physics:jointEnabled", True):
            self.losses.append(f"The disabled joint {key} is left out.")
            return None
        hinge = prim.IsA(UsdPhysics.RevoluteJoint)
        fixed = prim.IsA(UsdPhysics.FixedJoint)
        if not (hinge or fixed or prim.IsA(UsdPhysics.PrismaticJoint)):
            message = f"a {prim.GetTypeName()} cannot be imported; use a revolute, prismatic or fixed joint"
            raise InputError(self.contents.path, key, message)
        first_side = self._side(prim, "0")
        second_side = self._side(prim, "1")
        first, second = first_side.body, second_side.body
        if fixed and (first == second or WORLD in (first, second)):
            return SourceJoint(key, first, second)  # where the world holds the asset is no part of the asset
        if first == second:
            message = "both its sides are on one rigid body; give the moving part PhysicsRigidBodyAPI"
            raise InputError(self.contents.path, key, message)

        first_frame = self._frame(prim, "0", first_side.matrix)
        second_frame = self._frame(prim, "1", second_side.matrix)
        token = value(prim, "physics:axis", "X")
        if token not in _AXES:
            raise self._error(prim, "physics:axis", f"must be X, Y or Z (got {token!r})")
        axis = np.eye(3)[_AXES[token]]
        turn_axis = axis if hinge else np.zeros(3)
        slide_axis = np.zeros(3) if hinge or fixed else axis
        to_zero = self._to_zero(key, first_frame, second_frame, turn_axis, slide_axis)
        if fixed:
            return SourceJoint(key, first, second)
        if value(prim, "physics:collisionEnabled"):
            self.losses.append(f"Collisions between the two bodies of {key} are left out.")
        limits = self._limits(prim, np.radians(1) if hinge else self.metres)
        stretch = np.linalg.norm(first_frame[:3, _AXES[token]] @ first_side.matrix[:3, :3]) / self.metres
        if limits and not hinge and abs(stretch - 1) > 1e-3:
            self.losses.append(f"The limits of {key} are in the stage's units; the scale of its body does not apply.")
        anchor = first_frame[:3, 3]
        direction = first_frame[:3, :3] @ axis
        drive = self._drive(prim, hinge)
        joint = Joint(prim.GetName(), "hinge" if hinge else "slide", first, second, anchor, direction, limits, drive)
        return SourceJoint(key, first, second, joint, to_zero)

    def mass(self, prim: Usd.Prim) -> float | None:
        attribute = prim.GetAttribute("physics:mass")
        if not (attribute and attribute.HasAuthoredValue()):
            return None
        mass = float(value(prim, "physics:mass"))
        if mass == 0 and value(prim, "physics:density", 0) > 0:
            return None
        if not 0 < mass < np.inf:
            raise self._error(prim, "physics:mass", f"must be positive (got {mass:g}); state the mass or remove it")
        if not prim.HasAPI(UsdPhysics.MassAPI):
            self.losses.append(f"The mass on {prim.GetPath()} is left out, because the prim lacks PhysicsMassAPI.")
            return None
        return mass * self.kilograms

    def inertial(self, prim: Usd.Prim, matrix: np.ndarray, meshes: Sequence[Trimesh]) -> Inertial | None:
        """Return the mass properties that the prim states.

        Where it states a mass alone, the rest comes from the meshes at uniform density.
        """
        mass = self.mass(prim)
        # The schema's fallbacks, minus infinity and zero, mean "not stated".
        centre = np.array(value(prim, "physics:centerOfMass", [-np.inf] * 3), dtype=float)
        moments = np.array(value(prim, "physics:diagonalInertia", [0] * 3), dtype=float)
        has_centre = not np.isneginf(centre).all()
        has_moments = moments.any()
        if has_moments:
            reason = impossible_moments(moments)
            if reason and not (self.proposes and meshes):
                raise self._error(prim, "physics:diagonalInertia", reason)
        if has_centre and not np.isfinite(centre).all():
            raise self._error(prim, "physics:centerOfMass", "must be finite")
        if mass is None:
            if has_centre or has_moments:
                self.losses.append(f"The centre of mass and inertia of {prim.GetPath()} are left out: it has no mass.")
            return None
        if has_centre and has_moments:
            derived = Inertial(mass, np.zeros(3), np.zeros((3, 3)))
        elif meshes:
            derived = uniform_inertial(Link("", tuple(meshes), ()), mass)
        elif has_moments:
            derived = Inertial(mass, matrix[:3, 3], np.zeros((3, 3)))
        else:
            raise self._error(prim, "physics:diagonalInertia", "is required for a body with a mass and no geometry")
        rotation, _ = polar(matrix[:3, :3])
        axes = rotation @ self._rotation(prim, "physics:principalAxes")
        centre = matrix[:3, :3] @ centre + matrix[:3, 3] if has_centre else derived.centre
        inertia = axes * moments @ axes.T * self.kilograms * self.metres**2 if has_moments else derived.inertia
        return Inertial(mass, centre, inertia)

    def _side(self, prim: Usd.Prim, side: str) -> Inherited:
        targets = prim.GetRelationship(f"physics:body{side}").GetTargets()
        if not targets:
            return Inherited(self.contents.to_asset)
        if len(targets) > 1 or str(targets[0]) not in self.contents.placements:
            named = ", ".join(map(str, targets))
            raise self._error(prim, f"physics:body{side}", f"must name one prim of the asset (got {named})")
        return self.contents.placements[str(targets[0])]

    def _frame(self, prim: Usd.Prim, side: str, matrix: np.ndarray) -> np.ndarray:
        if not np.linalg.det(matrix[:3, :3]) > 0:
            message = "is mirrored or flattened by its scale, which leaves the joint's direction undefined; apply it"
            raise self._error(prim, f"physics:body{side}", message)
        frame = np.eye(4)
        rotation, _ = polar(matrix[:3, :3])
        frame[:3, :3] = rotation @ self._rotation(prim, f"physics:localRot{side}")
        frame[:, 3] = matrix @ [*value(prim, f"physics:localPos{side}"), 1.0]
        return frame

    def _rotation(self, prim: Usd.Prim, name: str) -> np.ndarray:
        stated = value(prim, name)
        xyzw = np.array([*stated.GetImaginary(), stated.GetReal()]) if stated is not None else np.zeros(4)
        if not np.isfinite(xyzw).all():
            raise self._error(prim, name, "must be finite")
        return Rotation.from_quat(xyzw).as_matrix() if xyzw.any() else np.eye(3)

    def _to_zero(
        self, key: str, first_frame: np.ndarray, second_frame: np.ndarray, turn_axis: np.ndarray, slide_axis: np.ndarray
    ) -> np.ndarray:
        """Return the transform that takes the second body to the joint's zero. An axis without motion is all zeros."""
        offset = np.linalg.inv(first_frame) @ second_frame
        rotation = Rotation.from_matrix(offset[:3, :3])
        shift = offset[:3, 3]
        xyzw = rotation.as_quat(canonical=True)
        angle = 2 * np.arctan2(xyzw[:3] @ turn_axis, xyzw[3])
        travel = shift @ slide_axis
        tilt = (Rotation.from_rotvec(-angle * turn_axis) * rotation).magnitude()
        gap = np.linalg.norm(shift - travel * slide_axis)
        if not (gap <= MAX_FRAME_GAP and tilt <= MAX_FRAME_TILT):
            message = (
                f"its two frames are {gap * 1e3:.3g} mm and {np.degrees(tilt):.3g}° apart, so the bodies would jump "
                "when simulated; correct physics:localPos0/1 and physics:localRot0/1"
            )
            raise InputError(self.contents.path, key, message)
        if abs(angle) < 1e-5 and abs(travel) < 1e-6:
            return np.eye(4)
        position = f"{np.degrees(angle):.4g}°" if turn_axis.any() else f"{travel:.4g} m"
        self.losses.append(f"{key} is authored at {position}, and is imported at zero.")
        return first_frame @ np.linalg.inv(second_frame)

    def _limits(self, prim: Usd.Prim, unit: float) -> tuple[float, float] | None:
        lower, upper = value(prim, "physics:lowerLimit"), value(prim, "physics:upperLimit")
        if (lower, upper) == (-np.inf, np.inf):
            return None
        if not -np.inf < lower < upper < np.inf:
            message = f"needs two finite limits, lower below upper, or none (got {lower:g} and {upper:g})"
            raise self._error(prim, "physics:lowerLimit", message)
        return float(lower * unit), float(upper * unit)

    def _drive(self, prim: Usd.Prim, hinge: bool) -> Drive | None:
        kind = "angular" if hinge else "linear"
        prefix = f"drive:{kind}:physics:"
        applied = prim.HasAPI(UsdPhysics.DriveAPI, kind)
        drives = [name for name in prim.GetAuthoredPropertyNames() if name.startswith(("drive:", "limit:"))]
        if any(not (applied and name.startswith(prefix)) for name in drives):
            self.losses.append(f"Drive and limit settings of {prim.GetPath()} outside its {kind} drive are left out.")
        if not applied:
            return None
        if value(prim, prefix + "type") != "force":
            self.losses.append(f"The drive of {prim.GetPath()} is left out: it sets an acceleration, not a force.")
            return None
        if value(prim, prefix + "targetVelocity"):
            self.losses.append(f"The target velocity of {prim.GetPath()} is left out.")
        stiffness = float(value(prim, prefix + "stiffness"))
        damping = float(value(prim, prefix + "damping"))
        max_force = float(value(prim, prefix + "maxForce"))
        target = float(value(prim, prefix + "targetPosition"))
        if not (np.isfinite([stiffness, damping, target]).all() and min(stiffness, damping) >= 0 and max_force >= 0):
            raise self._error(prim, f"drive:{kind}", "needs finite numbers, and no negative gain or maxForce")
        position_unit = float(np.radians(1)) if hinge else self.metres
        effort_unit = self.kilograms * self.metres ** (2 if hinge else 1)
        gain_unit = effort_unit / position_unit
        return Drive(
            stiffness=stiffness * gain_unit,
            damping=damping * gain_unit,
            max_force=max_force * effort_unit if max_force < np.inf else None,
            target=target * position_unit,
        )

    def _error(self, prim: Usd.Prim, attribute: str, message: str) -> InputError:
        return InputError(self.contents.path, f"{prim.GetPath()}.{attribute}", message)
