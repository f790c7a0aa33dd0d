"""Mesh files as assets, and the two things that every asset derives from a mesh: its hull and its inertia."""

import io
import json
import re
from pathlib import Path

import numpy as np
import trimesh
from trimesh import Trimesh

from envassay.assets.geometry.convex import hull
from envassay.assets.geometry.inertia import uniform_inertial
from envassay.assets.geometry.surfaces import Y_UP_TO_Z_UP, scaling, transformed, welded
from envassay.assets.importers.limits import check_faces, check_file
from envassay.assets.importers.link_tree import identifier
from envassay.assets.model import AssetModel, Link
from envassay.manifests.errors import InputError

__all__ = ["hull", "read_mesh", "read_surface", "uniform_inertial"]

_GLTF_GEOMETRY_EXTENSIONS = re.compile("draco|meshopt|quantization|instancing")


def read_mesh(path: Path, metres_per_unit: float = 1.0) -> AssetModel:
    """One link: the file's surface, and its hull as the collider."""
    visual, losses = read_surface(path)
    visual = transformed(visual, scaling(metres_per_unit))
    if path.suffix.lower() == ".glb":
        visual = transformed(visual, Y_UP_TO_Z_UP)
    losses.append("A mesh file has no collider, so the convex hull of its surface is used.")
    name = identifier(path.stem)
    return AssetModel(name, (Link(name, (visual,), (hull(visual),)),), losses=tuple(losses))


def read_surface(path: Path) -> tuple[Trimesh, list[str]]:
    """Every triangle of an STL, OBJ, PLY or GLB file, in the file's own units and axes, and what was left out."""
    check_file(path)
    kind = path.suffix.lower().lstrip(".")
    try:
        content = path.read_bytes()
        losses = _read_header(path, kind, content)
        # Given only bytes, trimesh cannot follow a name in the file to another file.
        scene = trimesh.load_scene(io.BytesIO(content), file_type=kind, process=False, skip_materials=True)
        nodes = [(matrix, scene.geometry[name]) for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    except InputError:
        raise
    except Exception as error:  # trimesh's parsers fail with whatever the damage happens to cause
        raise InputError(path, None, f"is truncated or is not a valid {kind.upper()} file ({error})") from None

    surfaces = [(matrix, part) for matrix, part in nodes if isinstance(part, Trimesh) and len(part.faces)]
    if not surfaces:
        raise InputError(path, None, "holds no triangles: it is empty, truncated, or only points and lines")
    if len(surfaces) < len(nodes):
        losses.append("Points and lines are left out.")
    check_faces(path, sum(len(part.faces) for _, part in surfaces))
    for matrix, part in surfaces:
        if part.vertices.shape[1:] != (3,) or not (np.isfinite(part.vertices).all() and np.isfinite(matrix).all()):
            raise InputError(path, "vertices", "each must be three finite numbers")
        if part.faces.shape[1:] != (3,) or part.faces.min() < 0 or part.faces.max() >= len(part.vertices):
            raise InputError(path, "faces", "one names a vertex that the file does not have")
    if any(part.visual.defined for _, part in surfaces):
        losses.append("Colours, materials and textures are left out.")

    whole = trimesh.util.concatenate([transformed(part, matrix) for matrix, part in surfaces])
    surface = welded(whole.vertices, whole.faces)
    if not surface.area > 0:
        raise InputError(path, "faces", "every triangle has zero area")
    if surface.is_watertight and surface.is_winding_consistent and np.linalg.det(surface.triangles).sum() < 0:
        surface.invert()
    if kind in ("obj", "ply") and (surface.face_adjacency_angles > np.pi - 1e-3).any():
        losses.append("Some faces fold back on themselves, as concave polygons do when read; export triangles.")
    return surface, losses


def _read_header(path: Path, kind: str, content: bytes) -> list[str]:
    """Refuses what trimesh would read slowly or wrongly, and returns what it drops without a word."""
    if kind == "stl" and len(content) == 84 + 50 * (count := int.from_bytes(content[80:84], "little")):
        check_faces(path, count)
    if kind == "obj":
        check_faces(path, content.count(b"\nf "))
        return ["The material library is left out."] if b"mtllib" in content else []
    if kind == "ply":
        header, _, body = content.partition(b"end_header")
        rows = {name: int(count) for name, count in re.findall(rb"element (\w+) +(\d+)", header)}
        check_faces(path, rows.get(b"face", 0))
        if b"format ascii" in header and body.strip().count(b"\n") + 1 < sum(rows.values()):
            raise InputError(path, None, "is truncated: it has fewer rows than its header declares")
    if kind == "glb":
        document = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
        for extension in filter(_GLTF_GEOMETRY_EXTENSIONS.search, document.get("extensionsUsed", ())):
            raise InputError(path, "extensionsUsed", f"{extension} is not supported; export without it")
        primitives = [primitive for mesh in document.get("meshes", ()) for primitive in mesh["primitives"]]
        if any("sparse" in document["accessors"][part["attributes"]["POSITION"]] for part in primitives):
            raise InputError(path, "accessors", "sparse positions are not supported; export without them")
        left_out = {
            "Materials and textures": document.get("materials"),
            "Animations": document.get("animations"),
            "Skins": document.get("skins"),
            "Morph targets": any("targets" in part for part in primitives),
            "Triangle fans": any(part.get("mode") == 6 for part in primitives),
            "Scenes other than the default": document.get("scenes", [])[1:],
        }
        return [f"{what} are left out." for what, present in left_out.items() if present]
    return []
