"""A robot's moving base: one rigid body that slides and turns on the floor, or a free body that legs carry."""

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene import names
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import FloatingBase


def make_planar(spec: mujoco.MjSpec, path: Path) -> None:
    """Make the robot one rigid body on three planar joints.

    Wheels, legs and arms stay as the file draws them. Forwards is the file's x axis.
    """
    if len(spec.worldbody.bodies) != 1:
        raise InputError(path, None, f"has {len(spec.worldbody.bodies)} bodies at its top; a mobile base needs one")
    for elements in ("keys", "sensors", "actuators", "equalities", "tendons", "joints"):
        for element in list(getattr(spec, elements)):
            spec.delete(element)
    root = spec.worldbody.bodies[0]
    root_quat = spec.compile().body_quat[1]  # body 0 is the world
    axes = Rotation.from_quat(root_quat, scalar_first=True).inv().apply(np.eye(3))
    root.pos = (0, 0, root.pos[2])
    kinds = (mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE)
    for name, kind, axis in zip(names.BASE_JOINTS, kinds, axes, strict=True):
        joint = root.add_joint(name=name, type=kind, axis=axis, pos=(0, 0, 0), limited=0, frictionloss=0, armature=0)
        joint.damping[0] = 0
        joint.stiffness[0] = 0


def make_floating(spec: mujoco.MjSpec, floating: FloatingBase, path: Path) -> None:
    """Give the base a free joint if it has none, as in a URDF, and stand it at the origin."""
    base = spec.body(floating.body)
    if base.parent.name != spec.worldbody.name:
        raise InputError(path, f"body {floating.body}", "is a floating base, and so has to be a child of the world")
    if not base.joints:
        base.add_freejoint()
    base.joints[0].name = base.joints[0].name or "base:"
    set_placement(base, (0, 0, floating.height), floating.quat)


def set_placement(element: mujoco.MjsBody | mujoco.MjsGeom, pos: Sequence[float], quat: Sequence[float]) -> None:
    """Give a body or a geom its pose in its parent body, whatever frame the file has put it in."""
    if element.frame:
        element.set_frame(element.parent.add_frame())
    element.pos = pos
    element.quat = quat
    element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
