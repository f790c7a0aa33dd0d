"""The table and the asset on it: the part of a scene that needs no robot."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.geometry.inertia import principal_axes
from envassay.assets.geometry.paint import Colour
from envassay.assets.importers.mesh import uniform_inertial
from envassay.assets.importers.stated_inertia import state_inertia
from envassay.assets.model import AssetModel, Inertial, Joint
from envassay.assets.scene import names
from envassay.assets.scene.contacts import ASSET_PRIORITY, EVERY_MASK, TABLE_PRIORITY, stiffen_contacts
from envassay.assets.scene.pieces import add_piece
from envassay.assets.scene.servos import STIFF_SOLIMP, STIFF_SOLREF

CONTACT_PATCH = 0.005
"""Torsional friction, in metres: about the radius of a fingertip's contact."""


def table_and_asset(asset: AssetModel, mass: float, friction: float, dt: float, fixed: bool = False) -> mujoco.MjSpec:
    """Build a model of the asset alone on the table."""
    spec = drafted_world(dt, names.TABLE)
    add_asset(spec, names.OBJECT, asset, mass, friction, fixed)
    add_penetration_sensor(spec)
    return spec


def drafted_world(dt: float, floor: str) -> mujoco.MjSpec:
    """Build a model that holds only the plane z = 0, under that name."""
    spec = mujoco.MjSpec()
    spec.modelname = "scene"
    spec.compiler.degree = False
    option = spec.option
    # The other integrators solve contacts without the servos' damping, and a firm grip then chatters and ejects.
    option.timestep = dt
    option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    # Without these two, a held object creeps out.
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    option.impratio = 10
    option.iterations = 30
    option.ls_iterations = 20
    option.tolerance = 1e-6
    table = spec.worldbody.add_geom(name=floor, type=mujoco.mjtGeom.mjGEOM_PLANE, size=(2, 2, 0.1))
    table.rgba = (0.86, 0.87, 0.89, 1)
    stiffen_contacts(table, TABLE_PRIORITY)
    table.contype = table.conaffinity = EVERY_MASK
    return spec


def add_asset(spec: mujoco.MjSpec, name: str, asset: AssetModel, mass: float, friction: float, fixed: bool) -> None:
    """Add a rigid asset, free unless `fixed`, or an articulated one with its root fixed where a reset puts it."""
    joints = {joint.child: joint for joint in asset.joints}
    bodies: dict[str, mujoco.MjsBody] = {}
    for link, inertial in zip(asset.links, link_inertials(asset, mass), strict=True):
        joint = joints.get(link.name)
        parent = bodies[joint.parent] if joint else spec.worldbody
        body = parent.add_body(name=body_name(asset, link.name, name))
        bodies[link.name] = body
        _set_inertial(body, inertial)
        if joint:
            _add_joint(body, joint)
            spec.add_exclude(bodyname1=body.name, bodyname2=bodies[joint.parent].name)
        for index, piece in enumerate(link.colliders):
            geom = add_piece(spec, body, f"{body.name}:{index}", piece.vertices)
            geom.rgba = (*default_colour(name), 1)
            geom.contype = geom.conaffinity = EVERY_MASK
            give_surface(geom, friction, is_first=name == names.OBJECT)
    root = bodies[asset.links[0].name]
    if asset.joints or fixed:
        root.mocap = True
    else:
        root.add_freejoint(name=name)


def default_colour(entity: str) -> Colour:
    return (0.85, 0.3, 0.2) if entity == names.OBJECT else (0.25, 0.55, 0.4)


def give_surface(geom: mujoco.MjsGeom, friction: float, is_first: bool) -> None:
    """Make an object's geom set the friction of its contacts. Between two objects, the task's first one does."""
    geom.condim = 4
    geom.friction = (friction, CONTACT_PATCH, 1e-4)
    stiffen_contacts(geom, ASSET_PRIORITY + is_first)


def add_penetration_sensor(spec: mujoco.MjSpec) -> None:
    add_contact_sensor(spec, names.PENETRATION, ("found", "dist"), "mindist")


def body_name(asset: AssetModel, link: str, entity: str = names.OBJECT) -> str:
    return entity if link == asset.links[0].name else f"{entity}/{link}"


def link_inertials(asset: AssetModel, mass: float) -> list[Inertial]:
    """Return each link's mass properties as the asset states them, or else with the mass spread evenly by volume.

    The volume is that of the colliders.
    """
    volumes = np.array([sum(abs(piece.volume) for piece in link.colliders) for link in asset.links])
    return [
        link.inertial or uniform_inertial(link, mass * volume / volumes.sum())
        for link, volume in zip(asset.links, volumes, strict=True)
    ]


def lowest_point(asset: AssetModel, quat: np.ndarray) -> float:
    rotation = Rotation.from_quat(quat, scalar_first=True)
    pieces = [piece for link in asset.links for piece in link.colliders]
    return min(float(rotation.apply(np.array(piece.vertices))[:, 2].min()) for piece in pieces)


def add_contact_sensor(
    spec: mujoco.MjSpec, name: str, data: tuple[str, ...], reduce: str, slots: int = 1, **matching: object
) -> None:
    bits = [int(getattr(mujoco.mjtConDataField, f"mjCONDATA_{field.upper()}")) for field in data]
    fields = sum(1 << bit for bit in bits)
    reduction = ("none", "mindist", "maxforce", "netforce").index(reduce)
    spec.add_sensor(name=name, type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=(fields, reduction, slots), **matching)


def _set_inertial(body: mujoco.MjsBody, inertial: Inertial) -> None:
    moments, axes = principal_axes(inertial.inertia)
    quat = Rotation.from_matrix(axes).as_quat(scalar_first=True)
    state_inertia(body, inertial.mass, inertial.centre, moments, quat)


def _add_joint(body: mujoco.MjsBody, joint: Joint) -> None:
    kind = mujoco.mjtJoint.mjJNT_HINGE if joint.kind == "hinge" else mujoco.mjtJoint.mjJNT_SLIDE
    added = body.add_joint(name=f"{names.OBJECT}/{joint.name}", type=kind, pos=joint.anchor, axis=joint.axis)
    added.solref_limit = STIFF_SOLREF
    added.solimp_limit = STIFF_SOLIMP
    if joint.range:
        added.limited = 1
        added.range = joint.range
    if joint.drive and joint.drive.max_force != 0:
        added.damping[0] = joint.drive.damping
        added.stiffness[0] = joint.drive.stiffness
        added.springref = joint.drive.target
