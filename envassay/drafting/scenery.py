"""Tells an arm's own base from the furniture that its file may also hold."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from envassay.assets.importers.link_tree import listed
from envassay.assets.importers.model_file import UNBOUNDED
from envassay.assets.scene.parts import subtree
from envassay.assets.scene.target import world_vertices
from envassay.drafting.chain import find_chain, rounded
from envassay.manifests.inputs.robot import Assembly

BASE_REACH = 0.35
"""Metres from the first joint, seen from above. A static body that reaches further is a table or a cart."""
MOST_OFFSET = 0.2
"""Metres by which a file may raise its robot, or move it aside, before it is put back."""
SUNK = 0.02


class Footing(NamedTuple):
    assembly: Assembly
    notes: list[str]


def stand_alone(model: mujoco.MjModel, path: Path, assembly: Assembly) -> Footing:
    """Leave out the static bodies that are not the arm's base, and stand that base on the table at the origin."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    first = find_chain(model, path).arm[0]
    anchor = data.xanchor[first]
    carrier = int(model.body_parentid[model.jnt_bodyid[first]])
    own_tree = subtree(model, int(model.body_rootid[model.jnt_bodyid[first]]))
    scenery = []
    base = [anchor[None]]
    for body in range(1, model.nbody):
        if model.body_weldid[body] or not model.body_geomnum[body]:
            continue
        geoms = np.flatnonzero((model.geom_bodyid == body) & ~np.isin(model.geom_type, UNBOUNDED)).tolist()
        points = world_vertices(model, data, geoms) if len(geoms) == model.body_geomnum[body] else None
        is_near = points is not None and np.linalg.norm(points[:, :2] - anchor[:2], axis=1).max() <= BASE_REACH
        if points is not None and body in own_tree and (is_near or (body == carrier and _is_compact(points))):
            base.append(points)
        else:
            scenery.append(model.body(body).name)
    offset = np.append(anchor[:2], np.concatenate(base)[:, 2].min())
    is_astray = np.abs(offset).max() > MOST_OFFSET or offset[2] < -SUNK
    shift = [rounded(-value, 4) for value in offset] if scenery or is_astray else [0.0, 0.0, 0.0]
    notes = []
    if scenery:
        notes.append(f"The static bodies {listed(scenery, 8)} are left out. To keep them, give the file with --scene.")
    if any(shift):
        notes.append(f"The robot is moved by {shift} m from where its file has it, to stand on the table.")
    return Footing(assembly.model_copy(update={"scenery": tuple(scenery), "shift": tuple(shift)}), notes)


def _is_compact(points: np.ndarray) -> bool:
    """Say whether a shape is a large robot's base, by being no wider than it is high, give or take a half."""
    extents = np.ptp(points, axis=0)
    return bool(extents[:2].max() < min(1.5 * extents[2], 3 * BASE_REACH))
