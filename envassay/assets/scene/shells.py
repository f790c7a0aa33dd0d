"""What a robot's bodies look like, and what they collide as."""

import mujoco
import numpy as np
import trimesh
from trimesh import Trimesh

from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene.robot import collides


def visual_meshes(model: mujoco.MjModel, body: int) -> list[Trimesh]:
    """In the body's frame. A body without shapes for show looks like its collision shapes, before any hull."""
    geoms = np.flatnonzero(model.geom_bodyid == body).tolist()
    return [geom_mesh(model, geom) for geom in [g for g in geoms if not collides(model, g)] or geoms]


def sample_surface(meshes: list[Trimesh], spacing: float, most: int = 200_000) -> tuple[np.ndarray, np.ndarray]:
    """Points about `spacing` apart and their normals; the same ones every time."""
    if not meshes:
        return np.zeros((0, 3)), np.zeros((0, 3))
    surface = trimesh.util.concatenate(meshes)
    points, faces = trimesh.sample.sample_surface(surface, int(np.clip(surface.area / spacing**2, 500, most)), seed=0)
    return np.asarray(points), np.asarray(surface.face_normals[faces])
