"""Finer convex pieces for the part of a body that something touches. The rest stays as coarse as it was."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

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

ROOM = 0.008
"""The cut reaches this far past the zones, so that the coarse pieces' cut faces stay out of the jaws' way."""
MAX_CELLS = 120
SLIVER = 2e-4
Decompose = Callable[[Trimesh, float], list[np.ndarray]]
"""From a solid and the concavity to allow, in metres, to the vertices of convex pieces."""


def refined_colliders(
    visuals: Sequence[Trimesh],
    colliders: Sequence[Trimesh],
    zones: Sequence[Zone],
    concavity: float,
    decompose: Decompose,
) -> list[Trimesh]:
    """Without zones the whole body is decomposed."""
    if not visuals:
        return list(colliders)
    if not zones:
        whole = concatenate(visuals)
        return [hull(_cloud(piece)) for piece in decompose(welded(whole.vertices, whole.faces), concavity)]
    frame, low, high = _enclosing_box(zones)
    surface = Shell([transformed(mesh, np.linalg.inv(frame)) for mesh in visuals])
    pieces = [
        part
        for piece in colliders
        for part in _outside_box(transformed(piece, np.linalg.inv(frame)), low, high, surface)
    ]
    if carved := _carved(surface, low, high, concavity):
        solid, cell = carved
        pieces += [hull(_cloud(_snapped(piece, surface, cell))) for piece in decompose(solid, concavity)]
    return [transformed(piece, frame) for piece in pieces]


def _enclosing_box(zones: Sequence[Zone]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One box around all zones, along the axes of whichever makes it smallest."""
    signs = np.array(list(product((-1, 1), repeat=3)))
    corners = np.concatenate([zone.pos + rotation(zone.quat).apply(signs * zone.half_size) for zone in zones])
    frame = np.eye(4)
    frame[:3, :3] = min((rotation(z.quat).as_matrix() for z in zones), key=lambda m: np.ptp(corners @ m, axis=0).prod())
    local = corners @ frame[:3, :3]
    return frame, local.min(axis=0) - ROOM, local.max(axis=0) + ROOM


def _outside_box(piece: Trimesh, low: np.ndarray, high: np.ndarray, surface: Shell) -> Iterator[Trimesh]:
    """What is left of a piece without the box, as up to six convex parts, each drawn in to the body that it holds."""
    parts = list[Trimesh]()
    rest = piece
    # Across the approach first: that cut alone usually leaves most of the body in one part.
    for axis, (limits, side) in product((2, 1, 0), ((high, 1), (low, -1))):
        beyond, within = (_solid(clipped(rest.triangles, axis, limits[axis], s).reshape(-1, 3)) for s in (side, -side))
        if within is None:
            yield piece
            return
        parts = [*parts, *([beyond] if beyond else [])]
        rest = within
    for part in parts:
        corners = np.array(part.vertices)
        real = inside(surface.meshes, corners) | (surface.distances(corners) < SLIVER)
        if drawn_in := _solid(np.r_[corners[real], surface.points[ConvexUnion([part]).contains(surface.points)]]):
            yield hull(drawn_in)


def _carved(surface: Shell, low: np.ndarray, high: np.ndarray, concavity: float) -> tuple[Trimesh, float] | None:
    """The body within the box as a closed mesh of cubes, and their size. Unlike a slice, that needs no closed scan."""
    triangles = clipped_to_box(surface.triangles, low, high)
    if not len(triangles):
        return None
    corners = surface.triangles.reshape(-1, 3)
    low, high = np.maximum(low, corners.min(axis=0)), np.minimum(high, corners.max(axis=0))
    cell = max(concavity / 2.5, float((high - low).max()) / MAX_CELLS)
    shape = np.floor((high - low) / cell).astype(int) + 1
    low = (low + high - shape * cell) / 2
    filled = inside(surface.meshes, low + (np.indices(shape).reshape(3, -1).T + 0.5) * cell).reshape(shape)
    # Walls thinner than a cube, and sheets that enclose nothing, are kept as the cubes that they pass through.
    skin = sample(triangles, cell / 3, 500_000)[0]
    filled[tuple(((skin - low) / cell).astype(int).clip(0, shape - 1).T)] = True
    cubes = _cube_faces(binary_fill_holes(filled))
    return Trimesh(low + cubes.vertices * cell, cubes.faces, process=False), cell


def _cube_faces(filled: np.ndarray) -> Trimesh:
    quads = []
    for axis in range(3):
        steps = np.diff(filled.astype(int), axis=axis, prepend=0, append=0)
        u = np.eye(3)[(axis + 1) % 3]
        v = np.eye(3)[(axis + 2) % 3]
        ring = np.array([0 * u, u, u + v, v])
        quads += [np.argwhere(steps < 0)[:, None] + ring, np.argwhere(steps > 0)[:, None] + ring[::-1]]
    corners = np.concatenate(quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Trimesh(corners, np.arange(len(corners)).reshape(-1, 3))


def _snapped(vertices: np.ndarray, surface: Shell, cell: float) -> np.ndarray:
    """Corners of the cubes' steps go back onto the surface, so that a flat face is flat again."""
    nearest = surface.nearest(vertices)
    stepped = (np.linalg.norm(nearest - vertices, axis=1) < 2 * cell) & ~inside(surface.meshes, vertices)
    snapped = np.where(stepped[:, None], nearest, vertices)
    return snapped if _solid(snapped) else vertices


def _solid(points: np.ndarray) -> Trimesh | None:
    """The hull, unless it is too thin to matter."""
    if len(points) < 4:
        return None
    centred = points - points.mean(axis=0)
    thickness = np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1], axis=0).min()
    return exact_hull(_cloud(points)) if thickness > SLIVER else None


def _cloud(points: np.ndarray) -> Trimesh:
    return Trimesh(points, process=False)
