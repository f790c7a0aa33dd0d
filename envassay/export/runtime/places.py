"""Where each element of the released scene lies in a framework's own model, which has other names and another order."""

from collections.abc import Callable
from typing import Literal

import mujoco
import numpy as np

Kind = Literal["body", "joint", "geom"]
Places = dict[str, np.ndarray]
"""For `body`, `joint`, `geom`, `actuator`, `qpos`, `dof` and `mocap`: the framework's index for each of the scene's."""


class NotTheScene(Exception):
    """The framework compiled something other than what was released."""


def locate(scene: mujoco.MjModel, host: mujoco.MjModel, find: Callable[[Kind, str], int]) -> Places:
    """Find each of the scene's elements in `host`. `find` gives the framework's index for a name, or −1."""

    def each(kind: Kind, indices: range) -> list[int]:
        names = [getattr(scene, kind)(index).name for index in indices]
        found = [find(kind, name) for name in names]
        if -1 in found:
            raise NotTheScene(f"The framework's model lacks the {kind} {names[found.index(-1)]}.")
        return found

    bodies = np.array([0, *each("body", range(1, scene.nbody))])
    joints = np.array(each("joint", range(scene.njnt)))
    if (scene.nq, scene.nv, scene.nu) != (host.nq, host.nv, host.nu):
        raise NotTheScene(
            f"The framework's model has {host.nq} coordinates and {host.nu} actuators, "
            f"where the release has {scene.nq} and {scene.nu}."
        )
    owners = np.searchsorted(scene.jnt_qposadr, np.arange(scene.nq), side="right") - 1
    mocap = host.body_mocapid[bodies[scene.body_mocapid >= 0]]
    if (mocap < 0).any():
        raise NotTheScene("The framework's model has an asset that a reset cannot place.")
    places = {
        "body": bodies,
        "joint": joints,
        "geom": each("geom", range(scene.ngeom)),
        "qpos": np.arange(scene.nq) + (host.jnt_qposadr[joints] - scene.jnt_qposadr)[owners],
        "dof": np.arange(scene.nv) + (host.jnt_dofadr[joints] - scene.jnt_dofadr)[scene.dof_jntid],
        "mocap": mocap,
    }
    places["actuator"] = _actuators(scene, host, np.array(places["dof"]))
    return {kind: np.array(indices, dtype=np.int64) for kind, indices in places.items()}


def moments(model: mujoco.MjModel) -> np.ndarray:
    """Return (actuators, dofs): how fast each actuator's length changes with each joint, in the model's first pose."""
    data = mujoco.MjData(model)
    dense = np.zeros((model.nu, model.nv))
    for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
        compute(model, data)
    mujoco.mju_sparse2dense(dense, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind)
    return dense


def _actuators(scene: mujoco.MjModel, host: mujoco.MjModel, dofs: np.ndarray) -> list[int]:
    """Match the actuators by what they move, since a framework may make them anew without their names.

    Several that move the same keep their order.
    """
    same = np.isclose(moments(scene)[:, None], moments(host)[:, dofs], atol=1e-5).all(-1)
    matched: list[int] = []
    for actuator, candidates in enumerate(same):
        free = [index for index in np.flatnonzero(candidates).tolist() if index not in matched]
        if not free:
            raise NotTheScene(f"The framework's model lacks the actuator {scene.actuator(actuator).name or actuator}.")
        matched.append(free[0])
    return matched


def own_places(scene: mujoco.MjModel) -> Places:
    sizes = {
        "body": scene.nbody,
        "joint": scene.njnt,
        "geom": scene.ngeom,
        "actuator": scene.nu,
        "qpos": scene.nq,
        "dof": scene.nv,
        "mocap": scene.nmocap,
    }
    return {kind: np.arange(size) for kind, size in sizes.items()}
