"""A robot file and its embodiment record into the model that is simulated."""

from itertools import product
from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.importers.mesh import hull
from envassay.assets.importers.model_file import compile_spec, geom_mesh, open_spec
from envassay.assets.scene import names
from envassay.assets.scene.base import make_planar
from envassay.assets.scene.grip import gripper_servo
from envassay.assets.scene.pieces import add_piece
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.robot import Embodiment, Gripper, Hulls, Servo

EMBODIMENT_FILE = "robot/embodiment.yaml"
STIFF_SOLREF = (0.01, 1.0)
STIFF_SOLIMP = (0.99, 0.999, 0.001, 0.5, 2.0)


def load_robot(folder: Path, embodiment: Embodiment) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    path = folder / embodiment.model
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(EMBODIMENT_FILE, "model", "leaves the robot folder")
    spec = open_spec(path, within=folder)
    model = compile_spec(spec, path)
    if embodiment.base:
        make_planar(spec, path)
        name_bodies(spec)
        model = compile_spec(spec, path)
    _require_names(model, embodiment)
    return spec, model


def load_hulls(folder: Path, embodiment: Embodiment) -> Hulls:
    if embodiment.colliders is None:
        return Hulls(bodies={})
    path = folder / embodiment.colliders.file
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(EMBODIMENT_FILE, "colliders.file", "leaves the robot folder")
    return read_json(path, Hulls)


def simulated_robot(folder: Path, embodiment: Embodiment) -> mujoco.MjSpec:
    spec, model = load_robot(folder, embodiment)
    return make_simulated(spec, model, embodiment, load_hulls(folder, embodiment))


def make_simulated(spec: mujoco.MjSpec, model: mujoco.MjModel, embodiment: Embodiment, hulls: Hulls) -> mujoco.MjSpec:
    """Leave the robot with collision shapes only, the record's servos, gravity compensation and the tool frame."""
    _freeze_inertia(spec, model)
    _exclude_base(spec, model)
    _keep_colliders(spec, model, hulls)
    for element in (*spec.keys, *spec.sensors, *spec.actuators, *spec.lights, *spec.cameras):
        spec.delete(element)
    spec.nkey = 0  # or MuJoCo warns of a conflict when the robot is attached
    for joint in embodiment.arm.joints:
        add_servo(spec, f"servo:{joint.name}", "joint", joint.name, joint.servo, joint.drive)
        limits = spec.joint(joint.name)
        limits.actfrclimited = 1
        limits.actfrcrange = (-joint.servo.max_effort, joint.servo.max_effort)
        limits.actgravcomp = True
    if embodiment.gripper:
        drive_gripper(spec, embodiment.gripper, gripper_servo(embodiment.gripper))
    for body in spec.bodies[1:]:
        body.gravcomp = 1
    tool = embodiment.tool
    spec.body(tool.body).add_site(name=names.TOOL, pos=tool.pos, quat=tool.quat, size=(0.003, 0, 0), group=4)
    if camera := embodiment.camera:
        spec.body(camera.body).add_site(
            name=names.CAMERA, pos=camera.pos, quat=camera.quat, size=(0.003, 0, 0), group=4
        )
    return spec


def add_servo(
    spec: mujoco.MjSpec, name: str, transmission: str, target: str, servo: Servo, drive: str = "position"
) -> None:
    kind = mujoco.mjtTrn.mjTRN_JOINT if transmission == "joint" else mujoco.mjtTrn.mjTRN_TENDON
    actuator = spec.add_actuator(name=name, trntype=kind, target=target)
    if drive == "position":
        actuator.set_to_position(kp=servo.kp, kv=servo.kv)
    elif drive == "velocity":
        actuator.set_to_velocity(kv=servo.kv)
    else:
        actuator.set_to_motor()
    actuator.gear[0] = 1
    actuator.ctrllimited = 0
    actuator.forcelimited = 1
    actuator.forcerange = (-servo.max_effort, servo.max_effort)
    if servo.armature is not None and transmission == "joint":
        spec.joint(target).armature = servo.armature


def couple(spec: mujoco.MjSpec, driven: str, followers: dict[str, float]) -> None:
    for follower, ratio in followers.items():
        equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=driven)
        equality.data[:5] = (0, ratio, 0, 0, 0)
        equality.solref = STIFF_SOLREF
        equality.solimp = STIFF_SOLIMP


def drive_gripper(spec: mujoco.MjSpec, gripper: Gripper, servo: Servo) -> None:
    add_servo(spec, f"servo:{names.GRIPPER}:", gripper.transmission, gripper.driven, servo)
    couple(spec, gripper.driven, gripper.followers)
    for name in gripper.open_joint_pos:
        spec.joint(name).actfrclimited = 0  # the record's servo, or the attested force, sets the ceiling
        # With the default softness, a jaw that closes on nothing at full force sinks through its own stop.
        spec.joint(name).solref_limit = STIFF_SOLREF
        spec.joint(name).solimp_limit = STIFF_SOLIMP


def collides(model: mujoco.MjModel, geom: int) -> bool:
    return bool(
        model.geom_contype[geom] or model.geom_conaffinity[geom] or geom in (*model.pair_geom1, *model.pair_geom2)
    )


def name_bodies(spec: mujoco.MjSpec) -> None:
    for index, body in enumerate(spec.bodies):
        body.name = body.name or f"body{index}"


def _freeze_inertia(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """State each body's inertia explicitly, so that what came from geoms survives their removal."""
    name_bodies(spec)
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    for body in spec.bodies[1:]:
        compiled = model.body(body.id)
        body.fullinertia = [np.nan, 0, 0, 0, 0, 0]
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.mass = compiled.mass[0]
        body.ipos = compiled.ipos
        body.iquat = compiled.iquat
        body.inertia = compiled.inertia
        body.explicitinertial = True


def _exclude_base(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Exclude contacts between the base and the first links.

    MuJoCo lets a link collide with its parent when that parent is fixed to the world.
    """
    fixed = [body.name for body in spec.bodies[1:] if model.body_weldid[body.id] == 0]
    first_links = [
        body.name for body in spec.bodies[1:] if body.joints and model.body_weldid[model.body_parentid[body.id]] == 0
    ]
    for base, link in product(fixed, first_links):
        spec.add_exclude(bodyname1=base, bodyname2=link)


def _keep_colliders(spec: mujoco.MjSpec, model: mujoco.MjModel, hulls: Hulls) -> None:
    """Replace meshes with their hulls, written inline.

    Scenery in the robot's file goes, since the scene has a table.
    """
    old_assets = (*spec.meshes, *spec.materials, *spec.textures)
    for geom, index in [(geom, geom.id) for geom in spec.geoms]:
        body = geom.parent
        is_mesh = model.geom_type[index] == mujoco.mjtGeom.mjGEOM_MESH
        material = model.geom_matid[index]
        rgba = model.mat_rgba[material] if material >= 0 else model.geom_rgba[index]
        geom.material = ""
        geom.meshname = ""
        geom.rgba = rgba
        geom.group = 0
        replaced = body.name in hulls.bodies and collides(model, index)
        is_scenery = model.geom_bodyid[index] == 0
        is_visual_mesh = is_mesh and not collides(model, index)
        if is_scenery or replaced or is_visual_mesh:
            spec.delete(geom)
        elif is_mesh:
            geom.pos = (0, 0, 0)
            geom.quat = (1, 0, 0, 0)
            geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            geom.meshname = f"hull:{index}"
            spec.add_mesh(name=geom.meshname, uservert=hull(geom_mesh(model, index)).vertices.ravel())
        else:
            geom.size = model.geom_size[index]
    orphaned = [pair for pair in spec.pairs if not (spec.geom(pair.geomname1) and spec.geom(pair.geomname2))]
    for pair in orphaned:
        spec.delete(pair)
    for asset in old_assets:
        spec.delete(asset)
    for name, pieces in hulls.bodies.items():
        if spec.body(name) is None:
            raise InputError(EMBODIMENT_FILE, "colliders.file", f"names the body {name!r}, which the model lacks")
        for index, vertices in enumerate(pieces):
            piece = add_piece(spec, spec.body(name), f"piece:{name}:{index}", np.array(vertices))
            piece.rgba = (0.9, 0.7, 0.2, 1)


def _require_names(model: mujoco.MjModel, embodiment: Embodiment) -> None:
    gripper = embodiment.gripper
    kinds = mujoco.mjtObj
    wanted = [("arm.joints", kinds.mjOBJ_JOINT, joint.name) for joint in embodiment.arm.joints]
    wanted.append(("tool.body", kinds.mjOBJ_BODY, embodiment.tool.body))
    if embodiment.camera:
        wanted.append(("camera.body", kinds.mjOBJ_BODY, embodiment.camera.body))
    if gripper:
        driven_kind = kinds.mjOBJ_JOINT if gripper.transmission == "joint" else kinds.mjOBJ_TENDON
        wanted.append(("gripper.driven", driven_kind, gripper.driven))
        wanted += [("gripper.jaws", kinds.mjOBJ_BODY, body) for jaw in gripper.jaws for body in jaw]
        wanted += [("gripper", kinds.mjOBJ_JOINT, joint) for joint in (*gripper.followers, *gripper.open_joint_pos)]
    for field, kind, name in wanted:
        if mujoco.mj_name2id(model, kind, name) < 0:
            raise InputError(EMBODIMENT_FILE, field, f"names {name!r}, which {embodiment.model} does not have")
