"""Opens a robot's file as its record assembles it: with its gripper and its proposed masses, and without scenery."""

from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.importers.model_file import open_spec, quiet_engine
from envassay.assets.importers.stated_inertia import state_inertia
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import Assembly, MountedGripper

EMBODIMENT_FILE = "robot/embodiment.yaml"
GRIPPER_PREFIX = "gripper_"


def assembled(folder: Path, model: str, assembly: Assembly) -> mujoco.MjSpec:
    spec = open_spec(file_in(folder, model, "model"), within=folder)
    if assembly != Assembly():
        name_bodies(spec)
    if mounted := assembly.gripper:
        _mount(spec, open_gripper(file_in(folder, mounted.model, "assembly.gripper.model"), folder), mounted)
    for name, inertial in assembly.inertials.items():
        state_inertia(_body(spec, name, "inertials"), inertial.mass, inertial.centre, inertial.moments, inertial.quat)
    for name in assembly.scenery:
        for geom in list(_body(spec, name, "scenery").geoms):
            spec.delete(geom)
    drop_orphaned_pairs(spec)
    for body in spec.worldbody.bodies:
        body.pos = np.add(body.pos, assembly.shift)
    for pair in assembly.overlapping:
        one, other = (_body(spec, name, "overlapping").name for name in pair)
        spec.add_exclude(bodyname1=one, bodyname2=other)
    return spec


def file_in(folder: Path, name: str, field: str) -> Path:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(EMBODIMENT_FILE, field, "leaves the robot folder")
    return path


def open_gripper(path: Path, folder: Path) -> mujoco.MjSpec:
    """Open a gripper without what only shows it off alone: a floor, keyframes and a free joint."""
    spec = open_spec(path, within=folder)
    name_bodies(spec)
    floors = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    free_joints = [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    for element in (*floors, *spec.keys, *free_joints):
        spec.delete(element)
    spec.nkey = 0
    return spec


def name_bodies(spec: mujoco.MjSpec) -> None:
    for index, body in enumerate(spec.bodies):
        body.name = body.name or f"body{index}"


def drop_orphaned_pairs(spec: mujoco.MjSpec) -> None:
    for pair in list(spec.pairs):
        if not (spec.geom(pair.geomname1) and spec.geom(pair.geomname2)):
            spec.delete(pair)


def _mount(arm: mujoco.MjSpec, gripper: mujoco.MjSpec, mounted: MountedGripper) -> None:
    frame = _body(arm, mounted.body, "gripper.body").add_frame(pos=mounted.pos, quat=mounted.quat)
    gripper.option = arm.option
    with quiet_engine():
        arm.attach(gripper, prefix=GRIPPER_PREFIX, frame=frame)


def _body(spec: mujoco.MjSpec, name: str, field: str) -> mujoco.MjsBody:
    body = spec.body(name)
    if body is None:
        raise InputError(EMBODIMENT_FILE, f"assembly.{field}", f"names the body {name!r}, which the model lacks")
    return body
