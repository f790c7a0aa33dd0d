"""What lies inside a surface or a convex piece, and cutting triangles with planes."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, cKDTree
from trimesh import Trimesh

# Rays are moved aside by these metres, so that those of a regular grid miss the edges of a regular mesh.
_RAY_OFFSET = np.array([1.37e-8, 2.93e-8])
_TRIANGLES_PER_BLOCK = 1024


class _Crossings(NamedTuple):
    """Each row is one place where a ray along z passes through a triangle."""

    ray: np.ndarray
    height: np.ndarray
    sign: np.ndarray


def inside(meshes: Sequence[Trimesh], points: np.ndarray) -> np.ndarray:
    """Say which points one of the meshes encloses.

    Being enclosed along two of the three axes is enough, so that a hole in a scan does not empty it.
    """
    enclosed = np.zeros(len(points), bool)
    for mesh in meshes:
        near = np.flatnonzero(~enclosed & within(points, *mesh.bounds))
        if len(near):
            votes = np.zeros(len(near), int)
            for shift in range(3):
                votes += _enclosed(np.roll(mesh.triangles, shift, -1), np.roll(points[near], shift, -1))
            enclosed[near] = votes >= 2
    return enclosed


def within(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def _enclosed(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Say whether the line along z has entered the surface before the point, and leaves it as often as it enters."""
    distinct, ray_of = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    rays = cKDTree(np.column_stack([distinct.real, distinct.imag]) + _RAY_OFFSET)
    flat = triangles[..., :2]
    triangles = triangles[((flat.max(axis=1) >= rays.mins) & (flat.min(axis=1) <= rays.maxes)).all(axis=1)]
    if not len(triangles):
        return np.zeros(len(points), bool)
    blocks = np.array_split(triangles, len(triangles) // _TRIANGLES_PER_BLOCK + 1)
    crossings = [_crossings(block, rays) for block in blocks]
    ray = np.concatenate([found.ray for found in crossings])
    height = np.concatenate([found.height for found in crossings])
    sign = np.concatenate([found.sign for found in crossings])
    # Complex numbers sort by their real part first: here by ray, then by height.
    keys = ray + 1j * height
    order = np.argsort(keys)
    sorted_keys = keys[order]
    totals = np.r_[0, np.cumsum(sign[order])]
    start = totals[np.searchsorted(sorted_keys, ray_of - 0.5)]
    here = totals[np.searchsorted(sorted_keys, ray_of + 1j * points[:, 2])]
    end = totals[np.searchsorted(sorted_keys, ray_of + 0.5)]
    return (here != start) & (end == start)


def _crossings(triangles: np.ndarray, rays: cKDTree) -> _Crossings:
    low, high = triangles[..., :2].min(axis=1), triangles[..., :2].max(axis=1)
    near = rays.query_ball_point((low + high) / 2, (high - low).max(axis=1) / 2, p=np.inf, return_sorted=False)
    ray = np.fromiter(chain.from_iterable(near), int)
    face = np.repeat(np.arange(len(near)), list(map(len, near)))
    boxed = within(rays.data[ray], low[face], high[face])
    ray = ray[boxed]
    corners = triangles[face[boxed]]
    spokes = corners[..., :2] - rays.data[ray, None]
    first, second = np.roll(spokes, -1, axis=1), np.roll(spokes, -2, axis=1)
    weights = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
    hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    areas = weights[hit].sum(axis=1)
    heights = (weights[hit] * corners[hit, :, 2]).sum(axis=1) / areas
    return _Crossings(ray[hit], heights, np.sign(areas))


class ConvexUnion:
    def __init__(self, pieces: Sequence[Trimesh]) -> None:
        self._pieces = [(piece.bounds, ConvexHull(piece.vertices, qhull_options="Q12").equations) for piece in pieces]

    def contains(self, points: np.ndarray) -> np.ndarray:
        held = np.zeros(len(points), bool)
        for bounds, planes in self._pieces:
            left = np.flatnonzero(~held & within(points, *bounds))
            for block in np.array_split(planes, len(planes) // 32 + 1):
                normals, offsets = block[:, :3], block[:, 3]
                left = left[(points[left] @ normals.T + offsets <= 0).all(axis=1)]
            held[left] = True
        return held


def clipped(triangles: np.ndarray, axis: int, limit: float, side: int) -> np.ndarray:
    """Return the parts of the triangles above (`side` 1) or below (−1) a limit on one axis, wound as they were."""
    heights = side * (triangles[..., axis] - limit)
    kept = heights >= 0
    parts = [triangles[kept.all(axis=1)]]
    for count in (1, 2):
        cut = np.flatnonzero(kept.sum(axis=1) == count)
        # Each triangle is turned to start at the corner that is alone on its side of the limit.
        alone = kept[cut] if count == 1 else ~kept[cut]
        order = (alone.argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = triangles[cut[:, None], order].swapaxes(0, 1)
        height_a, height_b, height_c = np.split(heights[cut[:, None], order], 3, axis=1)
        ab = a + (b - a) * (height_a / (height_a - height_b))
        ac = a + (c - a) * (height_a / (height_a - height_c))
        if count == 1:
            parts.append(np.stack((a, ab, ac), axis=1))
        else:
            parts.append(np.stack((ab, b, c), axis=1))
            parts.append(np.stack((ab, c, ac), axis=1))
    return np.concatenate(parts)


def clipped_to_box(triangles: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    for axis in range(3):
        triangles = clipped(triangles, axis, low[axis], 1)
        triangles = clipped(triangles, axis, high[axis], -1)
    return triangles
