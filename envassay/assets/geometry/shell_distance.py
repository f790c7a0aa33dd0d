"""A body's visible surface and the outside of its colliders, and the distance from a point to each."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from trimesh import Trimesh
from trimesh.triangles import closest_point

from envassay.assets.geometry.solids import ConvexUnion, inside

TOUCHING = 5e-5
CRACK = 1e-3
"""A gap between two pieces that is narrower than `CRACK` admits nothing, so it counts as closed."""
INDEX_SPACING = 1e-3
MAX_INDEX = 80_000
NEIGHBOURS = 12


class TriangleSamples(NamedTuple):
    points: np.ndarray
    faces: np.ndarray


class _SampleIndex(NamedTuple):
    tree: cKDTree
    faces: np.ndarray


def sample(triangles: np.ndarray, spacing: float, most: int) -> TriangleSamples:
    """Spread points evenly by area, the same ones every time, and return them with the triangle of each."""
    areas = np.cumsum(np.linalg.norm(_scaled_normals(triangles), axis=1)) / 2
    if not len(areas) or areas[-1] < 1e-12:
        return TriangleSamples(np.zeros((0, 3)), np.zeros(0, int))
    count = int(np.clip(areas[-1] / spacing**2, 1, most))
    rng = np.random.default_rng(0)
    faces = np.searchsorted(areas, (np.arange(count) + rng.random(count)) / count * areas[-1])
    barycentric = rng.dirichlet(np.ones(3), count)
    return TriangleSamples(np.einsum("pc,pci->pi", barycentric, triangles[faces]), faces)


def unit_normals(triangles: np.ndarray) -> np.ndarray:
    normals = _scaled_normals(triangles)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)


def _scaled_normals(triangles: np.ndarray) -> np.ndarray:
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


class Shell:
    """A shell is the surface of visual meshes, which may be open and may overlap."""

    def __init__(self, meshes: Sequence[Trimesh]) -> None:
        self.meshes = list(meshes)
        triangles = np.concatenate([np.zeros((0, 3, 3)), *(mesh.triangles for mesh in meshes)])
        self.triangles = triangles[np.linalg.norm(_scaled_normals(triangles), axis=1) > 1e-14]

    def exposed(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Say which points are exposed. A face is buried if both its sides are inside, whichever way it is wound."""
        sides = inside(self.meshes, np.concatenate([points + TOUCHING * normals, points - TOUCHING * normals]))
        front, back = sides[: len(points)], sides[len(points) :]
        return ~(front & back)

    def outside_samples(self, triangles: np.ndarray, spacing: float, most: int) -> np.ndarray:
        """Sample the exposed parts of `triangles`, which are this shell's own or parts of them."""
        points, faces = sample(triangles, spacing, most)
        return points[self.exposed(points, unit_normals(triangles[faces]))]

    @property
    def points(self) -> np.ndarray:
        return self._index.tree.data

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Find the closest point on the triangles of the nearest samples.

        It is on the surface, so it is never too near.
        """
        tree, faces = self._index
        if not tree.n or not len(points):
            return np.full_like(points, np.inf)
        _, near = tree.query(points, range(1, min(NEIGHBOURS, tree.n) + 1))
        triangles = self.triangles[faces[near.ravel()]]
        # In millimetres, because trimesh's tolerances take a small triangle in metres for a degenerate one.
        found = closest_point(1e3 * triangles, 1e3 * np.repeat(points, near.shape[1], axis=0)) / 1e3
        usable = np.isfinite(found).all(axis=1) & self._on_shell(found, triangles)
        found = np.where(usable[:, None], found, tree.data[near.ravel()]).reshape(*near.shape, 3)
        closest = np.linalg.norm(found - points[:, None], axis=2).argmin(axis=1)
        return found[np.arange(len(points)), closest]

    def distances(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.nearest(points) - points, axis=1)

    def _on_shell(self, points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        return np.ones(len(points), bool)

    @cached_property
    def _index(self) -> _SampleIndex:
        points, faces = sample(self.triangles, INDEX_SPACING, MAX_INDEX)
        points = np.r_[points, self.triangles.mean(axis=1)]
        faces = np.r_[faces, np.arange(len(self.triangles))]
        kept = self._on_shell(points, self.triangles[faces])
        return _SampleIndex(cKDTree(points[kept], balanced_tree=False, compact_nodes=False), faces[kept])


class CollisionShell(Shell):
    """A collision shell is the outside of a union of convex pieces.

    A face within or against another piece can touch nothing.
    """

    def __init__(self, pieces: Sequence[Trimesh]) -> None:
        super().__init__(pieces)
        self._union = ConvexUnion(pieces)

    def exposed(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        if len(self.meshes) < 2:
            return np.ones(len(points), bool)
        return ~(self._union.contains(points + TOUCHING * normals) | self._union.contains(points + CRACK * normals))

    def _on_shell(self, points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        return self.exposed(points, unit_normals(triangles))


def same_shapes(visual: Shell, collision: Shell) -> bool:
    """Say whether the two are one set of shapes, with the same corners and the same area."""
    if not (visual.meshes and collision.meshes):
        return False
    visual_area = sum(mesh.area for mesh in visual.meshes)
    collision_area = sum(mesh.area for mesh in collision.meshes)
    if not np.isclose(visual_area, collision_area, rtol=0.02, atol=0):
        return False
    visual_corners = np.concatenate([mesh.vertices for mesh in visual.meshes])
    collision_corners = np.concatenate([mesh.vertices for mesh in collision.meshes])
    distances, _ = cKDTree(visual_corners).query(collision_corners)
    if distances.max() > 1e-6:
        return False
    # A round primitive's collider keeps only some of its corners.
    return all(mesh.is_convex for mesh in visual.meshes)
