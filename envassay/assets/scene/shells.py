"""What a robot's bodies look like, and what they collide as."""

from typing import NamedTuple

import mujoco
import numpy as np
import trimesh
from trimesh import Trimesh

from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene.parts import collides


class SurfaceSamples(NamedTuple):
    points: np.ndarray
    normals: np.ndarray


def visual_meshes(model: mujoco.MjModel, body: int) -> list[Trimesh]:
    """Return what the body looks like, in its own frame.

    A body without visual shapes looks like its collision shapes, before any hull.
    """
    geoms = np.flatnonzero(model.geom_bodyid == body).tolist()
    visual_geoms = [geom for geom in geoms if not collides(model, geom)]
    return [geom_mesh(model, geom) for geom in visual_geoms or geoms]


def sample_surface(meshes: list[Trimesh], spacing: float, most: int = 200_000) -> SurfaceSamples:
    """Return points about `spacing` metres apart and their normals, the same ones every time."""
    if not meshes:
        return SurfaceSamples(np.zeros((0, 3)), np.zeros((0, 3)))
    surface = trimesh.util.concatenate(meshes)
    count = int(np.clip(surface.area / spacing**2, 500, most))
    points, faces = trimesh.sample.sample_surface(surface, count, seed=0)
    return SurfaceSamples(np.asarray(points), np.asarray(surface.face_normals[faces]))
