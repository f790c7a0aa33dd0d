"""A robot file and its embodiment record into the model that is simulated."""

from functools import lru_cache
from itertools import product
from pathlib import Path

import mujoco
import numpy as np
from trimesh import Trimesh

from envassay.assets.importers.mesh import hull
from envassay.assets.importers.model_file import compile_spec, geom_mesh
from envassay.assets.importers.stated_inertia import state_inertia
from envassay.assets.scene import names
from envassay.assets.scene.assembly import EMBODIMENT_FILE, assembled, drop_orphaned_pairs, file_in, name_bodies
from envassay.assets.scene.base import make_floating, make_planar, set_placement
from envassay.assets.scene.parts import collides, subtree
from envassay.assets.scene.pieces import add_piece
from envassay.assets.scene.servos import add_servos
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.robot import ARM, Embodiment, Hulls
from envassay.manifests.record import Quat, Vec3


def load_robot(folder: Path, embodiment: Embodiment) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    path = folder / embodiment.model
    spec = assembled(folder, embodiment.model, embodiment.assembly)
    model = compile_spec(spec, path)
    if embodiment.base:
        make_planar(spec, path)
        name_bodies(spec)
        model = compile_spec(spec, path)
    if embodiment.floating or embodiment.groups or embodiment.whole_scene:
        name_bodies(spec)
        model = compile_spec(spec, path)
    _require_names(model, embodiment)
    if embodiment.floating:
        make_floating(spec, embodiment.floating, path)
        model = compile_spec(spec, path)
    return spec, model


def load_hulls(folder: Path, embodiment: Embodiment) -> Hulls:
    if embodiment.colliders is None:
        return Hulls(bodies={})
    return read_json(file_in(folder, embodiment.colliders.file, "colliders.file"), Hulls)


def simulated_robot(folder: Path, embodiment: Embodiment) -> mujoco.MjSpec:
    spec, model = load_robot(folder, embodiment)
    return make_simulated(spec, model, embodiment, load_hulls(folder, embodiment))


def make_simulated(spec: mujoco.MjSpec, model: mujoco.MjModel, embodiment: Embodiment, hulls: Hulls) -> mujoco.MjSpec:
    """Leave the model with collision shapes only, the record's servos, gravity compensation and the record's sites."""
    _freeze_inertia(spec, model)
    robot = robot_bodies(spec, model, embodiment)
    for top in robot_tops(model, embodiment) if embodiment.whole_scene else [0]:
        own = set(subtree(model, top))
        _exclude_base(spec, model, [body for body in robot if body.id in own])
    _keep_colliders(spec, model, hulls, keeps_scenery=embodiment.whole_scene)
    own_names = _remove_actuators(spec, model, embodiment)
    unused = [*spec.keys, *spec.lights]
    if not embodiment.whole_scene:
        unused += spec.cameras
    for element in unused:
        spec.delete(element)
    spec.nkey = 0  # or MuJoCo warns of a conflict when the robot is attached
    add_servos(spec, embodiment, own_names)
    for sensor in list(spec.sensors):
        if not ((embodiment.whole_scene or embodiment.floating) and _senses_what_is_left(spec, sensor)):
            spec.delete(sensor)
    if embodiment.compensates_gravity and not embodiment.floating:
        for body in robot:
            body.gravcomp = 1
    _add_sites(spec, model, embodiment)
    return spec


def robot_bodies(spec: mujoco.MjSpec, model: mujoco.MjModel, embodiment: Embodiment) -> list[mujoco.MjsBody]:
    if not embodiment.whole_scene:
        return list(spec.bodies[1:])
    own = {body for top in robot_tops(model, embodiment) for body in subtree(model, top)}
    return [body for body in spec.bodies if body.id in own]


def robot_tops(model: mujoco.MjModel, embodiment: Embodiment) -> list[int]:
    """Find each robot's base in a whole scene: the floating body, or the body that carries a first moving link."""
    if embodiment.floating:
        return [model.body(embodiment.floating.body).id]
    tops = []
    for joint in embodiment.joints:
        body = int(model.joint(joint.name).bodyid[0])
        while model.body_weldid[model.body_parentid[body]]:
            body = int(model.body_parentid[body])
        tops.append(int(model.body_parentid[body]) or body)
    return list(dict.fromkeys(tops))


def _remove_actuators(spec: mujoco.MjSpec, model: mujoco.MjModel, embodiment: Embodiment) -> dict[str, str]:
    """Make way for the record's servos, and return the names that a whole scene has for them, by what they drive.

    A whole scene keeps any other actuator that takes one control, which stays at zero.
    """
    driven = {joint.name for joint in embodiment.joints}
    for gripper in embodiment.grippers.values():
        driven |= {gripper.driven, *gripper.open_joint_pos}
    own_names: dict[str, str] = {}
    for actuator, controls in zip(list(spec.actuators), model.actuator_ctrlnum, strict=True):
        if embodiment.whole_scene and actuator.target in driven:
            own_names.setdefault(actuator.target, actuator.name)
        if not embodiment.whole_scene or actuator.target in driven or controls != 1:
            spec.delete(actuator)
    return own_names


def _senses_what_is_left(spec: mujoco.MjSpec, sensor: mujoco.MjsSensor) -> bool:
    finders = {
        mujoco.mjtObj.mjOBJ_GEOM: spec.geom,
        mujoco.mjtObj.mjOBJ_CAMERA: spec.camera,
        mujoco.mjtObj.mjOBJ_ACTUATOR: spec.actuator,
        mujoco.mjtObj.mjOBJ_MESH: spec.mesh,
    }
    sensed = ((sensor.objtype, sensor.objname), (sensor.reftype, sensor.refname))
    return all(finders[kind](name) for kind, name in sensed if kind in finders)


def _add_sites(spec: mujoco.MjSpec, model: mujoco.MjModel, embodiment: Embodiment) -> None:
    def add(name: str, body: str, pos: Vec3, quat: Quat = (1, 0, 0, 0)) -> None:
        spec.body(body).add_site(name=name, pos=pos, quat=quat, size=(0.003, 0, 0), group=4)

    if tool := embodiment.tool:
        add(names.TOOL, tool.body, tool.pos, tool.quat)
    else:  # a moving base is watched as a tool is, in a frame that is level and faces forwards
        base = model.body(embodiment.floating.body if embodiment.floating else 1)
        w, x, y, z = base.quat
        add(names.TOOL, base.name, (0, 0, 0), (w, -x, -y, -z))
    for name, group in embodiment.groups.items():
        if group.tool:
            add(names.tool_site(name), group.tool.body, group.tool.pos, group.tool.quat)
        if group.foot:
            add(names.foot_site(name), group.foot.body, group.foot.pos)
    if camera := embodiment.camera:
        add(names.CAMERA, camera.body, camera.pos, camera.quat)


def _freeze_inertia(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """State each body's inertia explicitly, so that what came from geoms survives their removal."""
    name_bodies(spec)
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    for body in spec.bodies[1:]:
        compiled = model.body(body.id)
        state_inertia(body, compiled.mass[0], compiled.ipos, compiled.inertia, compiled.iquat)


def _exclude_base(spec: mujoco.MjSpec, model: mujoco.MjModel, robot: list[mujoco.MjsBody]) -> None:
    """Exclude contacts between one robot's base and its first links.

    MuJoCo lets a link collide with its parent when that parent is fixed to the world.
    """
    fixed = [body.name for body in robot if model.body_weldid[body.id] == 0]
    first_links = [body.name for body in robot if body.joints and model.body_weldid[model.body_parentid[body.id]] == 0]
    for base, link in product(fixed, first_links):
        spec.add_exclude(bodyname1=base, bodyname2=link)


def _keep_colliders(spec: mujoco.MjSpec, model: mujoco.MjModel, hulls: Hulls, keeps_scenery: bool) -> None:
    """Replace meshes with their hulls, written inline.

    Scenery in a robot's own file goes, since the drafted scene has a table or a floor.
    """
    old_assets = (*spec.meshes, *spec.materials, *spec.textures)
    _inline_height_fields(spec, model)
    _drop_materials(spec)
    for geom, index in [(geom, geom.id) for geom in spec.geoms]:
        body = geom.parent
        is_mesh = model.geom_type[index] == mujoco.mjtGeom.mjGEOM_MESH
        material = model.geom_matid[index]
        rgba = model.mat_rgba[material] if material >= 0 else model.geom_rgba[index]
        is_fitted = bool(geom.meshname) and not is_mesh
        geom.meshname = ""
        geom.rgba = rgba
        geom.group = 0
        replaced = body.name in hulls.bodies and collides(model, index)
        is_scenery = model.geom_bodyid[index] == 0 and not keeps_scenery
        is_visual_mesh = is_mesh and not collides(model, index)
        if is_scenery or replaced or is_visual_mesh:
            spec.delete(geom)
        elif is_mesh:
            set_placement(geom, (0, 0, 0), (1, 0, 0, 0))
            geom.meshname = f"hull:{index}"
            spec.add_mesh(name=geom.meshname, uservert=_hull_of(geom_mesh(model, index).vertices.tobytes()))
        else:
            geom.size = model.geom_size[index]
            if is_fitted:  # the compiler took its pose from the mesh, as well as its size
                set_placement(geom, model.geom_pos[index], model.geom_quat[index])
    drop_orphaned_pairs(spec)
    for asset in old_assets:
        spec.delete(asset)
    for name, pieces in hulls.bodies.items():
        if spec.body(name) is None:
            raise InputError(EMBODIMENT_FILE, "colliders.file", f"names the body {name!r}, which the model lacks")
        for index, vertices in enumerate(pieces):
            piece = add_piece(spec, spec.body(name), f"piece:{name}:{index}", np.array(vertices))
            piece.rgba = (0.9, 0.7, 0.2, 1)


@lru_cache(maxsize=256)
def _hull_of(vertices: bytes) -> tuple[float, ...]:
    """Return a mesh's hull. It is cached, since one command builds the same robot many times."""
    return tuple(hull(Trimesh(np.frombuffer(vertices).reshape(-1, 3), process=False)).vertices.ravel())


def _drop_materials(spec: mujoco.MjSpec) -> None:
    """Clear every mention of a material or a mesh that a default class would give back when the model is read again."""
    for geom in spec.geoms:
        geom.material = ""
        geom.classname.geom.material = ""
        geom.classname.geom.meshname = ""
    for site in spec.sites:
        site.material = ""
        site.classname.site.material = ""
    for tendon in spec.tendons:
        tendon.material = ""
    spec.default.geom.material = ""


def _inline_height_fields(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    for index, field in enumerate(spec.hfields):
        compiled = model.hfield(index)
        field.file = field.content_type = ""
        field.nrow = int(compiled.nrow[0])
        field.ncol = int(compiled.ncol[0])
        field.userdata = compiled.data.ravel()


def _require_names(model: mujoco.MjModel, embodiment: Embodiment) -> None:
    kinds = mujoco.mjtObj
    wanted = []
    for name, group in embodiment.joint_groups.items():
        is_arm = embodiment.arm and name == ARM
        where = "" if is_arm else f"groups.{name}."
        wanted += [
            ("arm.joints" if is_arm else f"{where}joints", kinds.mjOBJ_JOINT, each.name) for each in group.joints
        ]
        if group.tool:
            wanted.append((f"{where}tool.body", kinds.mjOBJ_BODY, group.tool.body))
        if group.foot:
            wanted.append((f"{where}foot.body", kinds.mjOBJ_BODY, group.foot.body))
        if gripper := group.gripper:
            driven_kind = kinds.mjOBJ_JOINT if gripper.transmission == "joint" else kinds.mjOBJ_TENDON
            wanted.append((f"{where}gripper.driven", driven_kind, gripper.driven))
            wanted += [(f"{where}gripper.jaws", kinds.mjOBJ_BODY, body) for jaw in gripper.jaws for body in jaw]
            jaw_joints = (*gripper.followers, *gripper.open_joint_pos)
            wanted += [(f"{where}gripper", kinds.mjOBJ_JOINT, joint) for joint in jaw_joints]
    for field, part in (("tool", embodiment.tool), ("camera", embodiment.camera), ("floating", embodiment.floating)):
        if part:
            wanted.append((f"{field}.body", kinds.mjOBJ_BODY, part.body))
    for field, kind, name in wanted:
        if mujoco.mj_name2id(model, kind, name) < 0:
            raise InputError(EMBODIMENT_FILE, field, f"names {name!r}, which {embodiment.model} does not have")
