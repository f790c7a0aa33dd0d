"""Mass properties: derived from geometry, moved, added together and checked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from trimesh import Trimesh
from trimesh.grouping import group_rows
from trimesh.util import concatenate

from envassay.assets.geometry.convex import FLAT_THICKNESS
from envassay.assets.geometry.surfaces import welded
from envassay.assets.model import Inertial, Link

MAX_HOLE_FRACTION = 0.2  # of the area; a can scanned without its base is at 0.14, a box without its lid at 0.2
# Geometry may omit a little of a body, so only a clear excess is called impossible.
REACH_ALLOWANCE = 2.0


class _MassDistribution(NamedTuple):
    centre: np.ndarray
    covariance: np.ndarray


def uniform_inertial(link: Link, mass: float) -> Inertial:
    """Return the link's mass properties at uniform density.

    It counts as a solid where its surface closes, with small holes capped, and otherwise as a shell.
    """
    meshes = link.visuals or link.colliders
    whole = concatenate(meshes)
    origin = whole.vertices.mean(axis=0)
    solids = [_solid_moments(mesh, origin) for mesh in meshes]
    if len(meshes) > 1 and any(solid is None for solid in solids):
        solids = [_solid_moments(welded(whole.vertices, whole.faces), origin)]  # one surface, split by material
    closed = [solid for solid in solids if solid is not None]
    if len(closed) == len(solids):
        centre, covariance = _centre_and_covariance(np.sum(closed, axis=0))
    else:
        shell_moments = _moments(_homogeneous(whole.triangles - origin), whole.area_faces)
        centre, covariance = _centre_and_covariance(shell_moments)
        covariance += np.eye(3) * FLAT_THICKNESS**2 / 12
    return Inertial(mass, origin + centre, mass * (np.trace(covariance) * np.eye(3) - covariance))


def transformed_inertial(inertial: Inertial, pose: np.ndarray) -> Inertial:
    rotation = pose[:3, :3]
    centre = rotation @ inertial.centre + pose[:3, 3]
    return Inertial(inertial.mass, centre, rotation @ inertial.inertia @ rotation.T)


def combined(parts: Sequence[Inertial]) -> Inertial:
    mass = sum(part.mass for part in parts)
    centre = np.average([part.centre for part in parts], axis=0, weights=[part.mass for part in parts])
    inertia = np.zeros((3, 3))
    for part in parts:
        arm = part.centre - centre
        inertia += part.inertia + part.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return Inertial(mass, centre, inertia)


def impossible_moments(moments: np.ndarray) -> str | None:
    """Say why no body has these principal moments, or return None if one does."""
    low, middle, high = np.sort(moments)
    if not (np.isfinite(moments).all() and low > 0):
        return "impossible inertia: each principal moment must be positive"
    if high > (low + middle) * (1 + 1e-5):  # files store single precision
        return "impossible inertia: no principal moment can exceed the sum of the other two"
    return None


def impossible_for_shape(inertial: Inertial, meshes: Sequence[Trimesh]) -> str | None:
    """Say why the mass cannot lie inside this geometry, or return None if it can. The usual cause is mixed units."""
    points = np.concatenate([mesh.vertices for mesh in meshes])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    reach = np.linalg.norm(points - middle, axis=1).max()
    offset = np.linalg.norm(inertial.centre - middle)
    gyration = np.sqrt(np.trace(inertial.inertia) / (2 * inertial.mass))
    size = f"but the geometry reaches only {reach:.3g} m; check the units"
    if not offset <= REACH_ALLOWANCE * reach:
        return f"impossible centre of mass: it is {offset:.3g} m from the middle of the body, {size}"
    if not gyration <= REACH_ALLOWANCE * reach:
        return f"impossible inertia: it puts the mass {gyration:.3g} m from its centre, {size}"
    return None


def _solid_moments(mesh: Trimesh, origin: np.ndarray) -> np.ndarray | None:
    caps = _caps(mesh)
    if not mesh.is_winding_consistent or _area(caps) >= MAX_HOLE_FRACTION * mesh.area:
        return None
    triangles = np.concatenate([mesh.triangles, caps]) - origin
    tetrahedra = np.concatenate([triangles, np.zeros((len(triangles), 1, 3))], axis=1)
    moments = _moments(_homogeneous(tetrahedra), np.linalg.det(triangles) / 6)
    signed_volume = moments[3, 3]
    if abs(signed_volume) < 1e-6 * mesh.area**1.5:
        return None
    moments *= np.sign(signed_volume)
    least_variance = np.linalg.eigvalsh(_centre_and_covariance(moments).covariance)[0]
    return moments if least_variance > 0 else None


def _caps(mesh: Trimesh) -> np.ndarray:
    """Return triangles that close each hole, as a fan about its middle."""
    rims = mesh.edges[group_rows(mesh.edges_sorted, require_count=1)].reshape(-1, 2)
    count = len(mesh.vertices)
    rim_graph = coo_array((np.ones(len(rims)), rims.T), (count, count))
    _, hole_of_vertex = connected_components(rim_graph, directed=False)
    hole = hole_of_vertex[rims[:, 0]]
    sums = np.zeros((count, 3))
    np.add.at(sums, hole, mesh.vertices[rims[:, 0]])
    middles = sums[hole] / np.bincount(hole)[hole, None]
    return np.concatenate([mesh.vertices[rims[:, ::-1]], middles[:, None]], axis=1)


def _area(triangles: np.ndarray) -> float:
    sides = triangles[:, 1:] - triangles[:, :1]
    return float(np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2)


def _homogeneous(simplices: np.ndarray) -> np.ndarray:
    return np.concatenate([simplices, np.ones((*simplices.shape[:2], 1))], axis=2)


def _moments(simplices: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """Integrate p pᵀ, for p = (x, y, z, 1), over triangles of given areas or tetrahedra of given volumes."""
    corners = simplices.shape[1]
    terms = np.concatenate([simplices, simplices.sum(axis=1, keepdims=True)], axis=1)
    return np.einsum("s,sci,scj->ij", measures, terms, terms) / (corners * (corners + 1))


def _centre_and_covariance(moments: np.ndarray) -> _MassDistribution:
    measure = moments[3, 3]  # the volume or the area
    centre = moments[:3, 3] / measure
    return _MassDistribution(centre, moments[:3, :3] / measure - np.outer(centre, centre))
