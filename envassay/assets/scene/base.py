"""A mobile robot as one rigid body that slides and turns on the floor."""

from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene import names
from envassay.manifests.errors import InputError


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
