"""A free body of a whole scene as an asset, with the mass and the friction that the scene's file states."""

from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.geometry.convex import hull
from envassay.assets.geometry.surfaces import transformed
from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.model import AssetModel, Inertial, Link
from envassay.assets.scene.parts import collides, subtree
from envassay.assets.scene.shells import visual_meshes
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.measurements import Friction, Mass, ObjectMeasurements

MASS_DOUBT = 0.1
FRICTION_DOUBT = 0.2
"""The proposed ranges reach this share of the stated value to each side."""


def asset_of(model: mujoco.MjModel, name: str, path: Path) -> AssetModel:
    """Read the body and all that is fixed to it, in its own frame."""
    top = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)
    if top < 0:
        raise InputError("request.yaml", "scene", f"names the object {name!r}, which is no body of {path.name}")
    bodies = subtree(model, top)
    if model.body_jntnum[bodies].sum() > 1:
        raise InputError(
            path, f"body {name}", "has joints of its own; a task's object in a whole scene has to be rigid"
        )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    into_frame = np.linalg.inv(_pose(data.xpos[top], data.xmat[top]))
    visuals = []
    colliders = []
    centre = (into_frame @ np.append(data.subtree_com[top], 1))[:3]
    inertia = np.zeros((3, 3))
    for body in bodies:
        pose = into_frame @ _pose(data.xpos[body], data.xmat[body])
        geoms = [geom for geom in np.flatnonzero(model.geom_bodyid == body).tolist() if collides(model, geom)]
        visuals += [transformed(mesh, pose) for mesh in visual_meshes(model, body)]
        colliders += [transformed(hull(geom_mesh(model, geom)), pose) for geom in geoms]
        principal = into_frame @ _pose(data.xipos[body], data.ximat[body])
        axes = principal[:3, :3]
        offset = principal[:3, 3] - centre
        inertia += axes * model.body_inertia[body] @ axes.T
        inertia += model.body_mass[body] * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    inertial = Inertial(float(model.body_subtreemass[top]), centre, inertia)
    return AssetModel(name, (Link(name, tuple(visuals), tuple(colliders), inertial),))


def stated_values(model: mujoco.MjModel, name: str) -> ObjectMeasurements:
    bodies = subtree(model, model.body(name).id)
    geoms = [geom for geom in np.flatnonzero(np.isin(model.geom_bodyid, bodies)).tolist() if collides(model, geom)]
    mass = Mass(**_around(float(model.body_subtreemass[bodies[0]]), MASS_DOUBT), unit="kg")
    return ObjectMeasurements(mass=mass, friction=stated_friction(model, geoms))


def stated_friction(model: mujoco.MjModel, geoms: list[int]) -> Friction | None:
    friction = float(model.geom_friction[geoms, 0].max(initial=0))
    return Friction(**_around(friction, FRICTION_DOUBT)) if friction > 0 else None


def _around(value: float, doubt: float) -> dict[str, object]:
    low, middle, high = (float(f"{value * factor:.6g}") for factor in (1 - doubt, 1, 1 + doubt))
    return {"value": middle, "range": (low, high), "method": "assumed"}


def _pose(position: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = matrix.reshape(3, 3)
    pose[:3, 3] = position
    return pose
