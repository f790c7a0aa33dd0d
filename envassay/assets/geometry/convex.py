"""Convex hulls with few vertices, which is what keeps contact generation fast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from trimesh import Trimesh
from trimesh.triangles import closest_point

from envassay.assets.model import AssetModel

HULL_TOLERANCE = 0.5e-3
USUAL_HULL_VERTICES = 64
MAX_HULL_VERTICES = 1024
FLAT_THICKNESS = 0.2e-3
_POINTS_PER_BLOCK = 4096


class _HullGaps(NamedTuple):
    distances: np.ndarray
    facets: np.ndarray


def hull(mesh: Trimesh, max_vertices: int = MAX_HULL_VERTICES) -> Trimesh:
    """Return the convex hull on 64 of its vertices, or on as many more as bring it within 0.5 mm of the true hull.

    `max_vertices` wins over the tolerance. A flat mesh is given a thickness of 0.2 mm.
    """
    points = _hull_points(mesh)
    if len(points) <= min(USUAL_HULL_VERTICES, max_vertices):
        return _hull_mesh(points)
    chosen = _simplex(points)
    while len(chosen) < max_vertices:
        inner = ConvexHull(points[chosen], qhull_options="Q12")
        tolerance = HULL_TOLERANCE if len(chosen) >= USUAL_HULL_VERTICES else 1e-9
        blocks = np.array_split(points, len(points) // _POINTS_PER_BLOCK + 1)
        measured = [_gaps(block, inner, tolerance) for block in blocks]
        gaps = np.concatenate([block.distances for block in measured])
        facets = np.concatenate([block.facets for block in measured])
        outside = np.flatnonzero(gaps > tolerance)
        if not len(outside):
            break
        outside = outside[np.argsort(-gaps[outside], kind="stable")]
        _, first_of_each_facet = np.unique(facets[outside], return_index=True)
        farthest_of_each_facet = outside[np.sort(first_of_each_facet)]
        to_add = min(1 + len(chosen) // 64 * 4, max_vertices - len(chosen))
        chosen += farthest_of_each_facet[:to_add].tolist()
    return _hull_mesh(points[sorted(chosen)])


def exact_hull(mesh: Trimesh) -> Trimesh:
    """Return the hull with every vertex, for a piece that was made to be a collider."""
    return _hull_mesh(_hull_points(mesh))


def depth_in_hull(point: np.ndarray, meshes: Sequence[Trimesh]) -> float:
    """Return how far a point lies inside the hull of some meshes. Outside it the depth is negative."""
    planes = _outline(meshes).equations
    return -float((planes[:, :3] @ point + planes[:, 3]).max())


def outline_volume(asset: AssetModel) -> float:
    """Return the volume of the convex hull around the whole asset, in m³."""
    return float(_outline([mesh for link in asset.links for mesh in (*link.visuals, *link.colliders)]).volume)


def _outline(meshes: Sequence[Trimesh]) -> ConvexHull:
    points = np.concatenate([mesh.vertices for mesh in meshes])
    return ConvexHull(_hull_points(Trimesh(points, process=False)), qhull_options="Q12")


def flat_directions(points: np.ndarray) -> list[np.ndarray]:
    """List the principal axes along which some points have no thickness."""
    centred = points - points.mean(axis=0)
    _, principal_axes = np.linalg.eigh(centred.T @ centred)
    return [axis for axis in principal_axes.T if np.ptp(centred @ axis) < FLAT_THICKNESS / 10]


def _hull_points(mesh: Trimesh) -> np.ndarray:
    points = np.array(mesh.vertices, dtype=float)
    for axis in flat_directions(points):
        points = np.concatenate([points - axis * FLAT_THICKNESS / 2, points + axis * FLAT_THICKNESS / 2])
    return points[ConvexHull(points, qhull_options="Q12").vertices]


def _simplex(points: np.ndarray) -> list[int]:
    """Return the indices of four far-apart points that span a volume."""
    chosen = [int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmax())]
    residual = points - points[chosen[0]]
    for _ in range(3):
        chosen.append(int(np.linalg.norm(residual, axis=1).argmax()))
        direction = residual[chosen[-1]] / np.linalg.norm(residual[chosen[-1]])
        residual = residual - np.outer(residual @ direction, direction)
    return chosen


def _gaps(points: np.ndarray, inner: ConvexHull, tolerance: float) -> _HullGaps:
    """Measure how far each point is outside the hull, and find the facet that it is highest above."""
    normals, offsets = inner.equations[:, :3], inner.equations[:, 3]
    heights = points @ normals.T + offsets
    gaps = heights.max(axis=1)
    if gaps.max() <= tolerance:
        # Beyond a sharp edge a point is farther from the hull than from any facet's plane.
        point, facet = np.nonzero(heights > 1e-9)
        nearest = closest_point(inner.points[inner.simplices[facet]], points[point])
        gaps[point] = np.inf
        np.minimum.at(gaps, point, np.linalg.norm(nearest - points[point], axis=1))
    return _HullGaps(gaps, heights.argmax(axis=1))


def _hull_mesh(points: np.ndarray) -> Trimesh:
    shell = ConvexHull(points, qhull_options="Q12")
    faces = shell.simplices
    inward = np.linalg.det(points[faces] - points.mean(axis=0)) < 0
    mesh = Trimesh(points, np.where(inward[:, None], faces[:, ::-1], faces), process=False)
    mesh.remove_unreferenced_vertices()
    return mesh
