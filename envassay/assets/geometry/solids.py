"""What lies inside a surface or a convex piece, and cutting triangles with planes."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.spatial import ConvexHull, cKDTree
from trimesh import Trimesh

# Rays are moved aside by these metres, so that those of a regular grid miss the edges of a regular mesh.
_ASIDE = np.array([1.37e-8, 2.93e-8])
_TRIANGLES_PER_BLOCK = 1024


def inside(meshes: Sequence[Trimesh], points: np.ndarray) -> np.ndarray:
    """Enclosed by one of the meshes along two of the three axes, so that a hole in a scan does not empty it."""
    enclosed = np.zeros(len(points), bool)
    for mesh in meshes:
        near = np.flatnonzero(~enclosed & within(points, *mesh.bounds))
        if len(near):
            votes = sum(_enclosed(np.roll(mesh.triangles, k, -1), np.roll(points[near], k, -1)) * 1 for k in range(3))
            enclosed[near] = votes >= 2
    return enclosed


def within(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def _enclosed(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether the line along z has entered the surface before the point, and leaves it as often as it enters."""
    distinct, ray_of = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    rays = cKDTree(np.column_stack([distinct.real, distinct.imag]) + _ASIDE)
    flat = triangles[..., :2]
    triangles = triangles[((flat.max(axis=1) >= rays.mins) & (flat.min(axis=1) <= rays.maxes)).all(axis=1)]
    if not len(triangles):
        return np.zeros(len(points), bool)
    blocks = np.array_split(triangles, len(triangles) // _TRIANGLES_PER_BLOCK + 1)
    ray, height, sign = (np.concatenate(part) for part in zip(*(_crossings(b, rays) for b in blocks), strict=True))
    # Complex numbers sort by their real part first: here by ray, then by height.
    order = np.argsort(keys := ray + 1j * height)
    totals = np.r_[0, np.cumsum(sign[order])]
    start, here, end = (
        totals[np.searchsorted(keys[order], key)] for key in (ray_of - 0.5, ray_of + 1j * points[:, 2], ray_of + 0.5)
    )
    return (here != start) & (end == start)


def _crossings(triangles: np.ndarray, rays: cKDTree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
    return ray[hit], (weights[hit] * corners[hit, :, 2]).sum(axis=1) / areas, np.sign(areas)


class ConvexUnion:
    def __init__(self, pieces: Sequence[Trimesh]) -> None:
        self._pieces = [(piece.bounds, ConvexHull(piece.vertices, qhull_options="Q12").equations) for piece in pieces]

    def holds(self, points: np.ndarray) -> np.ndarray:
        held = np.zeros(len(points), bool)
        for bounds, planes in self._pieces:
            left = np.flatnonzero(~held & within(points, *bounds))
            for some in np.array_split(planes, len(planes) // 32 + 1):
                left = left[(points[left] @ some[:, :3].T + some[:, 3] <= 0).all(axis=1)]
            held[left] = True
        return held


def clipped(triangles: np.ndarray, axis: int, limit: float, side: int) -> np.ndarray:
    """The parts of the triangles above (`side` 1) or below (−1) a limit on one axis, wound as they were."""
    heights = side * (triangles[..., axis] - limit)
    kept = heights >= 0
    parts = [triangles[kept.all(axis=1)]]
    for count in (1, 2):
        cut = np.flatnonzero(kept.sum(axis=1) == count)
        order = ((kept[cut] == (count == 1)).argmax(axis=1)[:, None] + np.arange(3)) % 3
        (lone, b, c) = triangles[cut[:, None], order].swapaxes(0, 1)
        levels = heights[cut[:, None], order]
        ab, ac = (
            lone + (end - lone) * (levels[:, :1] / (levels[:, :1] - levels[:, [k]])) for k, end in ((1, b), (2, c))
        )
        parts += [np.stack(t, axis=1) for t in ([(lone, ab, ac)] if count == 1 else [(ab, b, c), (ab, c, ac)])]
    return np.concatenate(parts)


def clipped_to_box(triangles: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    for axis in range(3):
        triangles = clipped(clipped(triangles, axis, low[axis], 1), axis, high[axis], -1)
    return triangles
