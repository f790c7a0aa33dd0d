"""Finer convex pieces for the part of a body that something touches. The rest stays as coarse as it was."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_fill_holes
from trimesh import Trimesh
from trimesh.util import concatenate

from envassay.assets.geometry.convex import exact_hull, hull
from envassay.assets.geometry.shell_distance import Shell, sample
from envassay.assets.geometry.solids import ConvexUnion, clipped, clipped_to_box, inside
from envassay.assets.geometry.surfaces import transformed, welded
from envassay.assets.scene.compose import rotation
from envassay.manifests.evidence.fidelity import Zone

CUT_MARGIN = 0.008
"""The cut reaches this far past the zones, so that the coarse pieces' cut faces stay out of the jaws' way."""
MAX_CELLS = 120
SLIVER = 2e-4
Decompose = Callable[[Trimesh, float], list[np.ndarray]]
"""From a solid and the concavity to allow, in metres, to the vertices of convex pieces."""


class _OrientedBox(NamedTuple):
    frame: np.ndarray
    """From the box's axes to the body's. The corners are along the box's axes."""
    low: np.ndarray
    high: np.ndarray


class _Voxels(NamedTuple):
    solid: Trimesh
    cell: float
    """The length of a voxel's edge."""


def refined_colliders(
    visuals: Sequence[Trimesh],
    colliders: Sequence[Trimesh],
    zones: Sequence[Zone],
    concavity: float,
    decompose: Decompose,
) -> list[Trimesh]:
    """Return the colliders with finer pieces inside the zones. Without zones the whole body is decomposed."""
    if not visuals:
        return list(colliders)
    if not zones:
        whole = concatenate(visuals)
        return [hull(_cloud(piece)) for piece in decompose(welded(whole.vertices, whole.faces), concavity)]
    frame, low, high = _enclosing_box(zones)
    into_box = np.linalg.inv(frame)
    surface = Shell([transformed(mesh, into_box) for mesh in visuals])
    pieces: list[Trimesh] = []
    for collider in colliders:
        pieces += _outside_box(transformed(collider, into_box), low, high, surface)
    voxels = _voxelised(surface, low, high, concavity)
    if voxels:
        for vertices in decompose(voxels.solid, concavity):
            pieces.append(hull(_cloud(_snapped(vertices, surface, voxels.cell))))
    return [transformed(piece, frame) for piece in pieces]


def _enclosing_box(zones: Sequence[Zone]) -> _OrientedBox:
    """Return one box around all zones, along the axes of whichever makes it smallest."""
    signs = np.array(list(product((-1, 1), repeat=3)))
    corners = np.concatenate([zone.pos + rotation(zone.quat).apply(signs * zone.half_size) for zone in zones])
    frame = np.eye(4)
    orientations = [rotation(zone.quat).as_matrix() for zone in zones]
    frame[:3, :3] = min(orientations, key=lambda axes: np.ptp(corners @ axes, axis=0).prod())
    local = corners @ frame[:3, :3]
    return _OrientedBox(frame, local.min(axis=0) - CUT_MARGIN, local.max(axis=0) + CUT_MARGIN)


def _outside_box(piece: Trimesh, low: np.ndarray, high: np.ndarray, surface: Shell) -> Iterator[Trimesh]:
    """Yield what is left of a piece without the box, as up to six convex parts, each shrunk to the body it holds."""
    parts: list[Trimesh] = []
    rest = piece
    # Across the approach first: that cut alone usually leaves most of the body in one part.
    for axis, (limits, side) in product((2, 1, 0), ((high, 1), (low, -1))):
        beyond = _solid(clipped(rest.triangles, axis, limits[axis], side).reshape(-1, 3))
        within = _solid(clipped(rest.triangles, axis, limits[axis], -side).reshape(-1, 3))
        if within is None:
            yield piece
            return
        if beyond:
            parts.append(beyond)
        rest = within
    for part in parts:
        corners = np.array(part.vertices)
        on_body = inside(surface.meshes, corners) | (surface.distances(corners) < SLIVER)
        contained = surface.points[ConvexUnion([part]).contains(surface.points)]
        shrunk = _solid(np.r_[corners[on_body], contained])
        if shrunk:
            yield hull(shrunk)


def _voxelised(surface: Shell, low: np.ndarray, high: np.ndarray, concavity: float) -> _Voxels | None:
    """Return the body within the box as a closed mesh of voxels. Unlike a slice, that needs no closed scan."""
    triangles = clipped_to_box(surface.triangles, low, high)
    if not len(triangles):
        return None
    corners = surface.triangles.reshape(-1, 3)
    low, high = np.maximum(low, corners.min(axis=0)), np.minimum(high, corners.max(axis=0))
    cell = max(concavity / 2.5, float((high - low).max()) / MAX_CELLS)
    shape = np.floor((high - low) / cell).astype(int) + 1
    low = (low + high - shape * cell) / 2
    centres = low + (np.indices(shape).reshape(3, -1).T + 0.5) * cell
    filled = inside(surface.meshes, centres).reshape(shape)
    # Walls thinner than a voxel, and sheets that enclose nothing, are kept as the voxels that they pass through.
    skin = sample(triangles, cell / 3, 500_000).points
    skin_cells = ((skin - low) / cell).astype(int).clip(0, shape - 1)
    filled[tuple(skin_cells.T)] = True
    voxels = _voxel_faces(binary_fill_holes(filled))
    return _Voxels(Trimesh(low + voxels.vertices * cell, voxels.faces, process=False), cell)


def _voxel_faces(filled: np.ndarray) -> Trimesh:
    quads = []
    for axis in range(3):
        steps = np.diff(filled.astype(int), axis=axis, prepend=0, append=0)
        u = np.eye(3)[(axis + 1) % 3]
        v = np.eye(3)[(axis + 2) % 3]
        ring = np.array([0 * u, u, u + v, v])
        quads += [np.argwhere(steps < 0)[:, None] + ring, np.argwhere(steps > 0)[:, None] + ring[::-1]]
    two_triangles = [0, 1, 2, 0, 2, 3]
    corners = np.concatenate(quads)[:, two_triangles].reshape(-1, 3)
    return Trimesh(corners, np.arange(len(corners)).reshape(-1, 3))


def _snapped(vertices: np.ndarray, surface: Shell, cell: float) -> np.ndarray:
    """Move the corners of the voxels' steps back onto the surface, so that a flat face is flat again."""
    nearest = surface.nearest(vertices)
    stepped = (np.linalg.norm(nearest - vertices, axis=1) < 2 * cell) & ~inside(surface.meshes, vertices)
    snapped = np.where(stepped[:, None], nearest, vertices)
    return snapped if _solid(snapped) else vertices


def _solid(points: np.ndarray) -> Trimesh | None:
    """Return the hull, unless it is too thin to matter."""
    if len(points) < 4:
        return None
    centred = points - points.mean(axis=0)
    _, principal_axes = np.linalg.eigh(centred.T @ centred)
    thickness = np.ptp(centred @ principal_axes, axis=0).min()
    return exact_hull(_cloud(points)) if thickness > SLIVER else None


def _cloud(points: np.ndarray) -> Trimesh:
    return Trimesh(points, process=False)
