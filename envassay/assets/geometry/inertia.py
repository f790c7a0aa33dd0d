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
LEAST_GYRATION = 0.02
"""Of a body's reach. Even a lead weight in a foam shell is spread more widely than this."""
BALANCED = 0.999
"""Just inside the triangle inequality, so that rounding cannot break it again."""


class ProposedInertial(NamedTuple):
    inertial: Inertial
    note: str
    """Empty if the stated one stands."""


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


def principal_axes(inertia: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal moments, and their axes as the columns of a rotation."""
    moments, axes = np.linalg.eigh(inertia)
    axes[:, 2] *= np.sign(np.linalg.det(axes))
    return moments, axes


def combined(parts: Sequence[Inertial]) -> Inertial:
    mass = sum(part.mass for part in parts)
    centre = np.average([part.centre for part in parts], axis=0, weights=[part.mass for part in parts])
    inertia = np.zeros((3, 3))
    for part in parts:
        arm = part.centre - centre
        inertia += part.inertia + part.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return Inertial(mass, centre, inertia)


def impossible_moments(moments: np.ndarray, slack: float = 1e-5) -> str | None:
    """Say why no body has these principal moments, or return None if one does.

    The slack allows for files that store single precision. MuJoCo allows none.
    """
    low, middle, high = np.sort(moments)
    if not (np.isfinite(moments).all() and low > 0):
        return "impossible inertia: each principal moment must be positive"
    if high > (low + middle) * (1 + slack):
        return "impossible inertia: no principal moment can exceed the sum of the other two"
    return None


def impossible_centre(inertial: Inertial, meshes: Sequence[Trimesh]) -> str | None:
    """Say why the centre of mass cannot belong to this geometry, or return None. The usual cause is mixed units."""
    middle, reach = _middle_and_reach(meshes)
    offset = np.linalg.norm(inertial.centre - middle)
    if offset <= REACH_ALLOWANCE * reach:
        return None
    size = f"but the geometry reaches only {reach:.3g} m; check the units"
    return f"impossible centre of mass: it is {offset:.3g} m from the middle of the body, {size}"


def impossible_spread(inertial: Inertial, meshes: Sequence[Trimesh]) -> str | None:
    """Say why the mass cannot lie inside this geometry, or return None if it can."""
    _, reach = _middle_and_reach(meshes)
    gyration = _gyration(inertial)
    if gyration <= REACH_ALLOWANCE * reach:
        return None
    size = f"but the geometry reaches only {reach:.3g} m"
    return f"impossible inertia: it puts the mass {gyration:.3g} m from its centre, {size}"


def usable_inertial(
    stated: Inertial, name: str, meshes: Sequence[Trimesh], allowance: float = REACH_ALLOWANCE
) -> ProposedInertial:
    """Keep a body's mass and centre, and propose another inertia if the stated one is impossible or a placeholder."""
    moments, axes = np.linalg.eigh(np.nan_to_num(stated.inertia, posinf=0, neginf=0))
    _, reach = _middle_and_reach(meshes)
    is_placeholder = moments[0] <= 0 or not LEAST_GYRATION * reach <= _gyration(stated) <= allowance * reach
    if is_placeholder:
        inertia = uniform_inertial(Link(name, tuple(meshes), ()), stated.mass).inertia
        problem = f"is a placeholder, or impossible for {stated.mass:.3g} kg within {reach:.2g} m"
        proposal = "An inertia from its geometry"
    elif impossible_moments(moments, slack=0):
        inertia = axes * [moments[0], moments[1], BALANCED * (moments[0] + moments[1])] @ axes.T
        problem = "is impossible, since one principal moment exceeds the sum of the others"
        proposal = "A balanced inertia"
    else:
        return ProposedInertial(stated, "")
    note = (
        f"The inertia of {name}, {_listed(moments)} kg m², {problem}. "
        f"{proposal} is proposed: {_listed(np.linalg.eigvalsh(inertia))}."
    )
    return ProposedInertial(Inertial(stated.mass, stated.centre, inertia), note)


def _listed(moments: np.ndarray) -> str:
    return "{:.3g}, {:.3g} and {:.3g}".format(*moments)


def _gyration(inertial: Inertial) -> float:
    return float(np.sqrt(np.abs(np.trace(inertial.inertia)) / (2 * inertial.mass)))


def _middle_and_reach(meshes: Sequence[Trimesh]) -> tuple[np.ndarray, float]:
    points = np.concatenate([mesh.vertices for mesh in meshes])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return middle, float(np.linalg.norm(points - middle, axis=1).max())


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
