"""A convex piece as a geom."""

import mujoco
import numpy as np


def add_piece(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, vertices: np.ndarray) -> mujoco.MjsGeom:
    """Add a convex piece to the body.

    An axis-aligned box becomes a box geom, which collides faster and with more contact points than a mesh.
    """
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    centre = (low + high) / 2
    half = (high - low) / 2
    at_corners = np.allclose(np.abs(vertices - centre), half, atol=1e-6)
    if at_corners and len(np.unique(vertices > centre, axis=0)) == 8:
        geom = body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=half)
    else:
        spec.add_mesh(name=name, uservert=vertices.ravel())
        geom = body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name)
    geom.contype = geom.conaffinity = 1
    return geom
