"""A part's MJCF in the form that the converter to USD takes."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial import ConvexHull

BASE = "fixed:base"


def write_convertible(mjcf: str, folder: Path) -> Path:
    """Write the part and its meshes into the folder, and return the path of the MJCF file."""
    root = ElementTree.fromstring(mjcf)
    for compiler in root.iter("compiler"):
        compiler.set("meshdir", ".")
    # Newton itself makes a fixed root movable; a mocap body would become a free one that is held still.
    for body in root.iter("body"):
        body.attrib.pop("mocap", None)
    _give_a_base(root)
    for parent in list(root.iter()):  # `newton_terrain` adds the height fields
        parent[:] = [child for child in parent if child.tag != "hfield" and "hfield" not in child.attrib]
    for index, mesh in enumerate(root.findall("asset/mesh")):
        vertices = np.array(mesh.attrib.pop("vertex").split(), dtype=float).reshape(-1, 3)
        mesh.attrib.pop("face", None)
        mesh.set("file", f"{index}.obj")  # the converter reads no inline mesh
        mesh.attrib.setdefault("maxhullvert", str(len(vertices)))  # or Newton would keep only 64
        (folder / mesh.attrib["file"]).write_text(_hull_as_obj(vertices), encoding="utf-8")
    path = folder / "part.xml"
    path.write_bytes(ElementTree.tostring(root, encoding="utf-8"))
    return path


def _give_a_base(root: ElementTree.Element) -> None:
    """Hang a tree that is jointed to the world from a fixed body, or the converter makes no articulation of it."""
    for world in root.findall("worldbody"):
        top = next(world.iter("body"), None)
        if top is not None and any(joint.get("type") != "free" for joint in top.findall("joint")):
            base = ElementTree.Element("body", name=BASE)
            base.extend(world)
            world[:] = [base]


def _hull_as_obj(vertices: np.ndarray) -> str:
    hull = ConvexHull(vertices)
    faces = hull.simplices.copy()
    first, second, third = vertices[faces].transpose(1, 0, 2)
    faces_inwards = (np.cross(second - first, third - first) * hull.equations[:, :3]).sum(-1) < 0
    faces[faces_inwards] = faces[faces_inwards, ::-1]
    lines = [f"v {x!r} {y!r} {z!r}" for x, y, z in vertices.tolist()]
    lines += [f"f {a} {b} {c}" for a, b, c in (faces + 1).tolist()]
    return "\n".join(lines) + "\n"
