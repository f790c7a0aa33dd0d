"""Writes an asset as one self-contained USD text layer. The same asset always gives the same bytes."""

from pathlib import Path

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, Vt
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from envassay.assets.importers.link_tree import identifier
from envassay.assets.importers.usd.read import LINK_NAME
from envassay.assets.model import AssetModel, Inertial, Joint, Link


def write_usd(model: AssetModel, path: Path) -> None:
    """Write the asset to `path`.

    A single link is the default prim itself. Otherwise links are `/<name>/<link>`, and joints `/<name>/Joints/<joint>`.
    """
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    root = stage.DefinePrim(f"/{identifier(model.name)}", "Xform")
    stage.SetDefaultPrim(root)
    if len(model.links) == 1:
        root.CreateAttribute(LINK_NAME, Sdf.ValueTypeNames.String).Set(model.links[0].name)
        _write_link(root, model.links[0])
    else:
        UsdPhysics.ArticulationRootAPI.Apply(root)
        bodies = {link.name: _child(root, identifier(link.name), "Xform") for link in model.links}
        for link in model.links:
            _write_link(bodies[link.name], link)
        scope = root.GetChild("Joints") or _child(root, "Joints", "Scope")
        for joint in model.joints:
            _write_joint(scope, joint, bodies)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(stage.GetRootLayer().ExportToString().encode())


def _child(parent: Usd.Prim, name: str, kind: str) -> Usd.Prim:
    return parent.GetStage().DefinePrim(parent.GetPath().AppendChild(name), kind)


def _write_link(prim: Usd.Prim, link: Link) -> None:
    UsdPhysics.RigidBodyAPI.Apply(prim)
    if link.inertial:
        _write_mass(prim, link.inertial)
    for index, visual in enumerate(link.visuals):
        _write_mesh(prim, f"visual_{index}", visual)
    for index, collider in enumerate(link.colliders):
        shape = _write_mesh(prim, f"collider_{index}", collider)
        shape.CreatePurposeAttr(UsdGeom.Tokens.proxy)
        UsdPhysics.CollisionAPI.Apply(shape.GetPrim())
        UsdPhysics.MeshCollisionAPI.Apply(shape.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.convexHull)


def _write_mesh(parent: Usd.Prim, name: str, mesh: Trimesh) -> UsdGeom.Mesh:
    shape = UsdGeom.Mesh(_child(parent, name, "Mesh"))
    points = Vt.Vec3fArray.FromNumpy(np.asarray(mesh.vertices, dtype=np.float32))
    shape.CreatePointsAttr(points)
    shape.CreateExtentAttr(UsdGeom.PointBased.ComputeExtent(points))
    shape.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(mesh.faces), 3, dtype=np.int32)))
    shape.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(np.asarray(mesh.faces, dtype=np.int32).ravel()))
    shape.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    return shape


def _write_mass(prim: Usd.Prim, inertial: Inertial) -> None:
    moments = np.diag(inertial.inertia)
    axes = np.eye(3)
    if not np.allclose(inertial.inertia, np.diag(moments), rtol=0, atol=1e-9 * moments.max()):
        moments, axes = np.linalg.eigh(inertial.inertia)
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    mass = UsdPhysics.MassAPI.Apply(prim)
    mass.CreateMassAttr(float(inertial.mass))
    mass.CreateCenterOfMassAttr(_vector(inertial.centre))
    mass.CreateDiagonalInertiaAttr(_vector(moments))
    mass.CreatePrincipalAxesAttr(_quaternion(Rotation.from_matrix(axes)))


def _write_joint(scope: Usd.Prim, joint: Joint, bodies: dict[str, Usd.Prim]) -> None:
    hinge = joint.kind == "hinge"
    schema = UsdPhysics.RevoluteJoint if hinge else UsdPhysics.PrismaticJoint
    written = schema.Define(scope.GetStage(), scope.GetPath().AppendChild(identifier(joint.name)))
    nearest = int(np.abs(joint.axis).argmax())
    to_axis, _ = Rotation.align_vectors(np.array(joint.axis, dtype=float), np.eye(3)[nearest])
    frame = _quaternion(to_axis)
    written.CreateAxisAttr("XYZ"[nearest])
    written.CreateBody0Rel().AddTarget(bodies[joint.parent].GetPath())
    written.CreateBody1Rel().AddTarget(bodies[joint.child].GetPath())
    written.CreateLocalPos0Attr(_vector(joint.anchor))
    written.CreateLocalPos1Attr(_vector(joint.anchor))
    written.CreateLocalRot0Attr(frame)
    written.CreateLocalRot1Attr(frame)
    unit = np.radians(1) if hinge else 1.0
    if joint.range:
        lower, upper = joint.range
        written.CreateLowerLimitAttr(float(lower / unit))
        written.CreateUpperLimitAttr(float(upper / unit))
    if joint.drive:
        drive = UsdPhysics.DriveAPI.Apply(written.GetPrim(), "angular" if hinge else "linear")
        drive.CreateTypeAttr(UsdPhysics.Tokens.force)
        drive.CreateStiffnessAttr(float(joint.drive.stiffness * unit))
        drive.CreateDampingAttr(float(joint.drive.damping * unit))
        drive.CreateTargetPositionAttr(float(joint.drive.target / unit))
        if joint.drive.max_force is not None:
            drive.CreateMaxForceAttr(float(joint.drive.max_force))


def _vector(values: np.ndarray) -> Gf.Vec3f:
    return Gf.Vec3f(*map(float, values))


def _quaternion(rotation: Rotation) -> Gf.Quatf:
    return Gf.Quatf(*map(float, rotation.as_quat(canonical=True, scalar_first=True)))
