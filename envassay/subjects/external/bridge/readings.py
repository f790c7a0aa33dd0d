"""What an episode can bring back from one world's simulator."""

from __future__ import annotations

from typing import Any

import numpy as np

from .physics import Simulators

FREE, BALL, SLIDE, HINGE = range(4)
STRUCTURE = (
    *("body_parentid", "body_dofnum", "body_mocapid", "dof_bodyid", "dof_jntid", "geom_bodyid"),
    *("jnt_type", "jnt_bodyid", "jnt_qposadr", "eq_type", "eq_obj1id", "eq_obj2id"),
    *("actuator_trntype", "actuator_trnid", "actuator_biastype", "actuator_dyntype", "site_bodyid"),
)
Reading = dict[str, np.ndarray]


def state(simulators: Simulators) -> list[Reading]:
    """Read the state straight from the environment's own data, which is cheap."""
    fields = {name: simulators.read(name) for name in ("time", "qpos", "qvel", "ctrl", "mocap_pos", "xpos")}
    return [{name: values[world] for name, values in fields.items()} for world in range(simulators.worlds)]


def forces(simulators: Simulators) -> list[Reading]:
    """Read what the environment itself pushes."""
    actuated, applied, external = map(simulators.read, ("qfrc_actuator", "qfrc_applied", "xfrc_applied"))
    return [
        {
            "pushed_dofs": (actuated[w] != 0) | (applied[w] != 0),
            "pushed_bodies": np.count_nonzero(external[w], axis=1) > 0,
        }
        for w in range(simulators.worlds)
    ]


def poses(simulators: Simulators) -> list[Reading]:
    """Read poses and contacts. A contact is a row of two geoms, the overlap and the sliding friction."""
    readings = []
    for data in simulators.recomputed():
        contact = data.contact
        columns = [contact.geom1, contact.geom2, -contact.dist, contact.friction[:, 0]]
        rows = np.array(columns).T[(contact.exclude == 0) & (contact.geom1 >= 0) & (contact.geom2 >= 0)]
        readings.append({"position": data.xpos.copy(), "orientation": data.xquat.copy(), "contacts": rows})
    return readings


EVERY_STEP = {"state": state, "forces": forces, "poses": poses}


def structure(simulators: Simulators, world: int) -> tuple[Reading, dict[str, list[str]]]:
    model = simulators.model(world)
    mujoco = simulators.mujoco
    arrays = {name: np.array(getattr(model, name)) for name in STRUCTURE}
    # Before MuJoCo 3, the model alone says which constraints are on.
    arrays["eq_active0"] = np.array(model.eq_active0 if hasattr(model, "eq_active0") else model.eq_active)
    # Older versions tie only bodies, and give each actuator one control.
    arrays["eq_objtype"] = np.array(getattr(model, "eq_objtype", np.ones(model.neq, int)))
    arrays["actuator_ctrladr"] = np.array(getattr(model, "actuator_ctrladr", np.arange(model.nu)))
    arrays["actuator_outadr"] = np.array(getattr(model, "actuator_outadr", np.arange(model.nu)))
    kinds = {"body": (mujoco.mjtObj.mjOBJ_BODY, model.nbody), "geom": (mujoco.mjtObj.mjOBJ_GEOM, model.ngeom)}
    names = {
        label: [mujoco.mj_id2name(model, kind, index) or f"{label} {index}" for index in range(count)]
        for label, (kind, count) in kinds.items()
    }
    return arrays, names


def scatter(simulators: Simulators, random: np.random.Generator) -> None:
    """Put whatever can be touched somewhere else, in motion, whether or not any policy could get it there.

    A marker that collides with nothing stays, or a goal that never moves would seem to.
    """
    for world, qpos in enumerate(simulators.read("qpos")):
        model: Any = simulators.model(world)
        reach = 10 ** random.uniform(-2, 0)
        colliding = model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) != 0]
        solid = np.isin(model.body_rootid, model.body_rootid[colliding])
        for joint in np.flatnonzero(solid[model.jnt_bodyid]):
            kind = model.jnt_type[joint]
            first = model.jnt_qposadr[joint]
            if kind == FREE:
                qpos[first : first + 3] += reach * random.uniform(-1, 1, 3)
            if kind in (FREE, BALL):
                turn = random.normal(size=4)
                at = first + 3 * (kind == FREE)
                qpos[at : at + 4] = turn / np.linalg.norm(turn)
            elif model.jnt_limited[joint]:
                qpos[first] = random.uniform(*model.jnt_range[joint])
            else:
                qpos[first] += random.uniform(-1, 1) * (reach if kind == SLIDE else np.pi)
        simulators.write(world, qpos, reach * random.normal(size=model.nv) * solid[model.dof_bodyid])
    simulators.forward()
