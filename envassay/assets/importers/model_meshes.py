"""Hands MuJoCo the meshes of a model that it would refuse or misread: flat, in several pieces, or in another format."""

from pathlib import Path

import mujoco
import numpy as np
from trimesh import Trimesh

from envassay.assets.geometry.convex import FLAT_THICKNESS, exact_hull, flat_directions
from envassay.assets.geometry.surfaces import welded
from envassay.assets.importers.link_tree import listed
from envassay.assets.importers.mesh import STL_FACE_COUNT, STL_HEADER_BYTES, has_several_groups, read_surface
from envassay.assets.importers.model_sources import CONVERTED_MESHES, ModelSources
from envassay.manifests.errors import InputError

MAX_PIECES = 256
MAX_FLAT_BYTES = 2**16
"""A label or a pane has few vertices, so a larger file is not read just to see whether it is flat."""
_MAX_MUJOCO_STL_FACES = 200_000


def mend_meshes(spec: mujoco.MjSpec, sources: ModelSources) -> list[str]:
    """Mend the meshes in place, and return a sentence for each kind of change."""
    files = {each.element.get(each.attribute): each.file for each in sources.references}
    notes = _convert_urdf_meshes(spec) if sources.is_urdf else []
    colliding = {geom.meshname for geom in spec.geoms if geom.contype or geom.conaffinity}
    flat = []
    for mesh in spec.meshes:
        vertices = _flat_vertices(mesh, files.get(mesh.file))
        name = mesh.name or Path(mesh.file).stem
        if vertices is not None and name in colliding:
            flat.append(name)
            mesh.name = name
            mesh.scale = (1, 1, 1)
            _set_surface(mesh, exact_hull(Trimesh(vertices, process=False)))
        elif vertices is not None:
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    if flat:
        notes.append(f"The mesh {listed(flat)} is flat, and is given a thickness of {1000 * FLAT_THICKNESS:g} mm.")
    return notes


def _convert_urdf_meshes(spec: mujoco.MjSpec) -> list[str]:
    notes = []
    for mesh in list(spec.meshes):
        file = Path(mesh.file)
        users = [geom for geom in spec.geoms if geom.meshname == mesh.name]
        colliders = [geom for geom in users if geom.contype or geom.conaffinity]
        if not colliders:
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # a visual may enclose no volume
        if not (file.suffix.lower() in CONVERTED_MESHES or has_several_groups(file) or _is_unreadable_stl(file)):
            continue
        try:
            surface = read_surface(file)
        except InputError as error:
            if colliders:
                raise
            notes.append(f"The visual mesh {file.name} is left out: it {error.message}.")
            for element in (*users, mesh):
                spec.delete(element)
            continue
        _set_surface(mesh, surface.mesh)
        if colliders and len(surface.parts) > 1:
            notes.append(_split(spec, mesh, colliders, surface.parts, file.name))
    return notes


def _split(
    spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, colliders: list[mujoco.MjsGeom], parts: list[Trimesh], file: str
) -> str:
    """Give each closed piece of a collision mesh a geom of its own, and say what was done."""
    if len(parts) > MAX_PIECES:
        return f"The collision mesh {file} has more than {MAX_PIECES} pieces, so it collides as one hull."
    pieces = [welded(part.vertices, part.faces) for part in parts]
    if not all(piece.is_watertight for piece in pieces):
        return f"The {len(pieces)} parts of the collision mesh {file} are not all closed, so it collides as one hull."
    for number, piece in enumerate(pieces):
        added = spec.add_mesh(name=f"{mesh.name}:{number}", scale=mesh.scale)
        _set_surface(added, piece)
        for geom in colliders:
            geom.parent.add_geom(type=geom.type, meshname=added.name, pos=geom.pos, quat=geom.quat, rgba=geom.rgba)
    for geom in colliders:
        spec.delete(geom)
    return f"The collision mesh {file} has {len(pieces)} pieces, and each collides as its own hull."


def _flat_vertices(mesh: mujoco.MjsMesh, file: Path | None) -> np.ndarray | None:
    """Return a mesh's vertices at its own scale, if it is flat."""
    vertices = np.reshape(mesh.uservert, (-1, 3))
    if file and file.suffix.lower() in (".stl", ".obj") and file.stat().st_size <= MAX_FLAT_BYTES:
        vertices = read_surface(file).mesh.vertices
    scaled: np.ndarray = vertices * mesh.scale
    return scaled if len(scaled) and np.all(mesh.scale) and flat_directions(scaled) else None


def _set_surface(mesh: mujoco.MjsMesh, surface: Trimesh) -> None:
    mesh.file = mesh.content_type = ""
    mesh.uservert = surface.vertices.ravel()
    mesh.userface = surface.faces.ravel()


def _is_unreadable_stl(file: Path) -> bool:
    if file.suffix.lower() != ".stl":
        return False
    with file.open("rb") as stream:
        header = stream.read(STL_HEADER_BYTES)
    # In a text STL these four bytes are characters, which make a far larger number.
    return int.from_bytes(header[STL_FACE_COUNT], "little") > _MAX_MUJOCO_STL_FACES
