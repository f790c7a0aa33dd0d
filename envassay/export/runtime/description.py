"""A compiled model as arrays that depend only on its physics, so that two frameworks' models can be compared."""

from collections.abc import Iterator
from itertools import product

import mujoco
import numpy as np

from envassay.export.runtime.options import BOX_COLLIDER, DISABLED_FLAGS, IMPLICIT_DAMPING, disabled_flags
from envassay.export.runtime.places import Places

Description = dict[str, np.ndarray]
"""By "kind: property", a row for each of the scene's elements of that kind."""

TOLERANCE = 1e-4
"""A share of a row's largest number. MJCF is written with six digits, and the frameworks hold single precision."""
UNLIMITED = 1e6
COMPARED_FLAGS = [flag for flag in DISABLED_FLAGS if flag not in (BOX_COLLIDER, IMPLICIT_DAMPING)]
DIRECTIONS = np.array([way for way in product((-1.0, 0.0, 1.0), repeat=3) if any(way)])
PLAIN = {
    "body": ("mass", "gravcomp"),
    "joint": ("type", "stiffness", "margin", "actgravcomp"),
    "dof": ("armature", "damping", "frictionloss"),
    "geom": ("friction", "condim", "priority", "solref", "solimp", "margin", "gap"),
    "actuator": ("gainprm", "biasprm", "gaintype", "biastype", "dyntype"),
}
_SHAPES = mujoco.mjtGeom


def describe(model: mujoco.MjModel, places: Places, scene: mujoco.MjModel) -> Description:
    """Describe `model` in the order of `scene`, with its joints moved apart so that every axis and offset shows."""
    data = mujoco.MjData(model)
    pose = scene.qpos0 + 0.3 * np.cos(np.arange(scene.nq))
    data.qpos[places["qpos"]] = pose
    data.mocap_pos[places["mocap"]] = 0.5
    data.mocap_quat[places["mocap"]] = 0.5
    for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon):
        compute(model, data)
    bodies = places["body"]
    joints = places["joint"]
    actuators = places["actuator"]
    found = {}
    for kind, names in PLAIN.items():
        prefix = "jnt" if kind == "joint" else kind
        for name in names:
            found[f"{kind}: {name}"] = getattr(model, f"{prefix}_{name}")[places[kind]]
    # A framework gives a geom that is only seen any contact settings. The collision partners show that it has none.
    is_solid = colliding(scene).any(1)
    for name in PLAIN["geom"]:
        found[f"geom: {name}"] = (found[f"geom: {name}"].T * is_solid).T
    axes = data.ximat[bodies].reshape(-1, 3, 3)
    limited = model.jnt_limited[joints, None]
    found |= {
        "body: pose": np.hstack([data.xpos, data.xmat, data.xipos])[bodies],
        "body: inertia": axes * model.body_inertia[bodies, None] @ axes.transpose(0, 2, 1),
        "joint: range": _ends(model.jnt_limited, model.jnt_range)[joints],
        "joint: limit's solref": model.jnt_solref[joints] * limited,
        "joint: limit's solimp": model.jnt_solimp[joints] * limited,
        "joint: spring": (model.jnt_stiffness * model.qpos_spring[model.jnt_qposadr])[joints],
        "joint: effort limit": _ends(model.jnt_actfrclimited, model.jnt_actfrcrange)[joints],
        "actuator: force limit": _ends(model.actuator_forcelimited, model.actuator_forcerange)[actuators],
        "actuator: control limit": _ends(model.actuator_ctrllimited, model.actuator_ctrlrange)[actuators],
        "geom: shape": np.array([_extent(model, data, geom) for geom in places["geom"]]),
        "model: height fields": [_heights(model, places["geom"])],
        "geom: collision partners": colliding(model)[np.ix_(places["geom"], places["geom"])],
        "model: number of colliders": [np.count_nonzero(colliding(model).any(1))],
        "model: equalities": [_equalities(model, data, places)],
        "model: explicit pairs": [np.sort(np.hstack([model.pair_friction[:, 0], model.pair_dim]))],
        "model: tendons": [np.sort(np.hstack([model.tendon_stiffness, model.tendon_damping, model.tendon_limited]))],
        "model: lengths of the tendons": [np.sort(data.ten_length)],
        "model: gravity": [model.opt.gravity],
        "model: friction cone": [[model.opt.cone, model.opt.impratio]],
        "model: disabled features": [[flag in disabled_flags(model.opt) for flag in COMPARED_FLAGS]],
        "model: solver": [model.opt.solver],
        "model: density": [model.opt.density],
        "model: viscosity": [model.opt.viscosity],
        "model: wind": [model.opt.wind],
    }
    return {name: np.array(rows, dtype=float).reshape(len(rows), -1) for name, rows in found.items()}


def differences(released: Description, compiled: Description, scene: mujoco.MjModel) -> Iterator[str]:
    for name, wanted in released.items():
        kind, _, what = name.partition(": ")
        if name not in compiled or compiled[name].shape != wanted.shape:
            yield f"The framework's model has other {what} than the release."
            continue
        allowed = TOLERANCE * np.abs(wanted).max(1, keepdims=True, initial=0) + 1e-10
        rows, columns = np.nonzero(~(np.abs(compiled[name] - wanted) <= allowed))
        if len(rows):
            row = rows[0]
            column = columns[0]
            others = len(set(rows)) - 1
            label = _label(scene, kind, row)
            if others:
                label += f" and {others} more"
            values = f"{compiled[name][row, column]:.6g} in the framework and {wanted[row, column]:.6g} in the release"
            yield f"The {what} of {label} differs: {values}."


def _label(scene: mujoco.MjModel, kind: str, row: int) -> str:
    if kind == "model":
        return "the model"
    element = scene.joint(scene.dof_jntid[row]) if kind == "dof" else getattr(scene, kind)(row)
    return element.name or f"{kind} {row}"


def _ends(limited: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.where(limited[:, None], ends.clip(-UNLIMITED, UNLIMITED), (-UNLIMITED, UNLIMITED))


def _extent(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> np.ndarray:
    """Return how far a geom reaches in each direction, which is the same however a mesh was centred or a box turned."""
    kind = model.geom_type[geom]
    size = model.geom_size[geom]
    turn = data.geom_xmat[geom].reshape(3, 3)
    local = DIRECTIONS @ turn
    if kind == _SHAPES.mjGEOM_PLANE:
        return local[:, 2] + turn[:, 2] @ data.geom_xpos[geom]
    if kind == _SHAPES.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        first = model.mesh_vertadr[mesh]
        vertices = model.mesh_vert[first : first + model.mesh_vertnum[mesh]]
        reach = (local @ vertices.T).max(1)
    elif kind == _SHAPES.mjGEOM_HFIELD:
        reach = np.abs(local) @ model.hfield_size[model.geom_dataid[geom], :3]
    elif kind == _SHAPES.mjGEOM_BOX:
        reach = np.abs(local) @ size
    elif kind == _SHAPES.mjGEOM_ELLIPSOID:
        reach = np.linalg.norm(local * size, axis=1)
    else:
        rounded = local[:, :2] if kind == _SHAPES.mjGEOM_CYLINDER else local
        reach = size[0] * np.linalg.norm(rounded, axis=1)
        if kind != _SHAPES.mjGEOM_SPHERE:
            reach += size[1] * np.abs(local[:, 2])
    return DIRECTIONS @ data.geom_xpos[geom] + reach


def _heights(model: mujoco.MjModel, geoms: np.ndarray) -> np.ndarray:
    """Return every sample of the height fields among the geoms, in metres."""
    fields = model.geom_dataid[geoms[model.geom_type[geoms] == _SHAPES.mjGEOM_HFIELD]]
    heights = [model.hfield(field).data.ravel() * model.hfield_size[field, 2] for field in fields]
    return np.concatenate([np.zeros(0), *heights])


def colliding(model: mujoco.MjModel) -> np.ndarray:
    """Return which geoms MuJoCo's filters let collide, as (geoms, geoms). Bodies that no joint moves are the world."""
    mover = np.where(model.body_dofnum[model.body_weldid] > 0, model.body_weldid, 0)
    parent = mover[model.body_parentid[mover]]
    bodies = (mover[:, None] != mover) & ~((parent[:, None] == mover) & (mover > 0))
    bodies[model.exclude_signature >> 16, model.exclude_signature & 0xFFFF] = False
    masks = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    pairs: np.ndarray = (masks | masks.T) & (bodies & bodies.T)[np.ix_(model.geom_bodyid, model.geom_bodyid)]
    pairs[model.pair_geom1, model.pair_geom2] = True
    pairs[model.pair_geom2, model.pair_geom1] = True
    return pairs


def _equalities(model: mujoco.MjModel, data: mujoco.MjData, places: Places) -> np.ndarray:
    rows = []
    for index, kind in enumerate(model.eq_type):
        joined = (model.eq_obj1id[index], model.eq_obj2id[index])
        ends = [_end_of_equality(model, data, places, index, end) for end in joined]
        settings = (*model.eq_data[index, :5], *model.eq_solref[index], *model.eq_solimp[index])
        rows.append((kind, *ends, model.eq_active0[index], *settings))
    return np.array(sorted(rows), dtype=float).ravel()


def _end_of_equality(model: mujoco.MjModel, data: mujoco.MjData, places: Places, equality: int, end: int) -> float:
    """Identify what an equality holds: a joint or a body by its index in the scene, and anything else by its pose."""
    kind = model.eq_type[equality]
    if end < 0:
        return -1
    if kind == mujoco.mjtEq.mjEQ_TENDON:
        return float(data.ten_length[end])
    if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
        return float(np.linalg.norm(data.site_xpos[end]))
    between = places["joint" if kind == mujoco.mjtEq.mjEQ_JOINT else "body"].tolist()
    return between.index(end) if end in between else -1
