"""Opens, compiles and copies MJCF and URDF models, for robots and assets alike."""

import math
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation
from trimesh import Trimesh, creation

from envassay.assets.geometry import surfaces
from envassay.assets.importers.actuators import move_passive_terms
from envassay.assets.importers.model_meshes import mend_meshes
from envassay.assets.importers.model_sources import FileReference, ModelSources, find_sources, parse_xml
from envassay.assets.importers.urdf_limits import complete_limits, limit_notes
from envassay.manifests.errors import InputError

UNBOUNDED = tuple(map(int, (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD, mujoco.mjtGeom.mjGEOM_SDF)))
"""The kinds of geom that have no closed surface."""
_DIRECTORY_SETTINGS = ("meshdir", "texturedir", "assetdir", "strippath")
_LICENCES = re.compile(r"(?i)(licen[sc]e|copying|notice)([.-].*)?")
_LOG_SETTINGS = threading.RLock()


class OpenedModel(NamedTuple):
    spec: mujoco.MjSpec
    notes: list[str]
    """A sentence for each thing that was mended or left out on the way."""


def open_model_file(path: Path, within: Path | None = None) -> OpenedModel:
    """Open an MJCF or URDF model, with its actuators' armature and damping moved to what they drive.

    A URDF keeps its fixed links, and its visuals as geoms that do not collide.
    """
    sources = find_sources(path, within)
    with _input_errors(path):
        spec = _urdf_spec(sources) if sources.is_urdf else _mjcf_spec(sources)
        move_passive_terms(spec)
        return OpenedModel(spec, [*mend_meshes(spec, sources), *limit_notes(path)])


def open_spec(path: Path, within: Path | None = None) -> mujoco.MjSpec:
    return open_model_file(path, within).spec


def compile_spec(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    """Compile the model. `path` is the file that an error is reported against."""
    with _input_errors(path):
        return spec.compile()


def urdf_speed_limits(path: Path) -> dict[str, float]:
    """Read each joint's speed limit from a URDF, in rad/s or m/s.

    MuJoCo drops these, and MJCF has none. Exporters write zero for "unknown".
    """
    root = parse_xml(Path(path))
    if root.tag != "robot":
        return {}
    limits = {}
    for joint in root.findall("joint"):
        limit = joint.find("limit")
        name = joint.get("name", "")
        if limit is None or joint.get("type") == "fixed":
            continue
        stated = limit.get("velocity", "0")
        try:
            speed = float(stated)
        except ValueError:
            raise InputError(path, f"joint {name}", f"its velocity limit must be a number (got {stated!r})") from None
        if 0 < speed < math.inf:
            limits[name] = speed
    return limits


def copy_model(path: Path, destination: Path) -> Path:
    """Copy the model, the files that it uses and its licence, and return the new model.

    A model that is already self-contained is copied byte for byte. Otherwise the names in its XML are rewritten, and
    files from outside its folder go under `external/`.
    """
    sources = find_sources(path)
    folder = sources.path.parent
    destination = Path(destination)
    places = _places(sources)
    rewrite = bool(sources.dropped_visuals) or not all(_is_portable(each, folder) for each in sources.references)
    if rewrite:
        _drop_directory_settings(sources)
        for each in sources.references:
            name = Path(os.path.relpath(places[each.file], places[each.model].parent))
            each.element.set(each.attribute, name.as_posix())
    licences = [file for file in folder.iterdir() if _LICENCES.fullmatch(file.name) and file.is_file()]
    places |= {file: Path(file.name) for file in licences}
    for file, place in places.items():
        target = destination / place
        if target.exists() and target.samefile(file):
            raise InputError(path, None, f"cannot be copied onto itself in {destination}")
        target.parent.mkdir(parents=True, exist_ok=True)
        if rewrite and file in sources.documents:
            ElementTree.ElementTree(sources.documents[file]).write(target, encoding="utf-8")
        else:
            shutil.copyfile(file, target)
    copied = destination / places[sources.path]
    find_sources(copied, within=destination)
    return copied


def geom_mesh(model: mujoco.MjModel, geom_id: int) -> Trimesh:
    """Return the geom's surface in its body's frame. For a mesh geom that is the mesh, not the hull that collides."""
    size = model.geom_size[geom_id]
    kinds = mujoco.mjtGeom
    kind = kinds(int(model.geom_type[geom_id]))
    match kind:
        case kinds.mjGEOM_MESH:
            mesh = model.geom_dataid[geom_id]
            vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            local = Trimesh(vertices, faces, process=False)
        case kinds.mjGEOM_BOX:
            local = creation.box(2 * size)
        case kinds.mjGEOM_SPHERE:
            local = surfaces.sphere(size[0])
        case kinds.mjGEOM_ELLIPSOID:
            local = surfaces.transformed(surfaces.sphere(1.0), surfaces.scaling(size))
        case kinds.mjGEOM_CYLINDER:
            local = surfaces.frustum(size[0], size[0], 2 * size[1])
        case kinds.mjGEOM_CAPSULE:
            local = surfaces.capsule(size[0], size[0], 2 * size[1])
        case _:
            raise ValueError(f"geom {geom_id} is a {kind.name}, which has no closed surface")
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(model.geom_quat[geom_id], scalar_first=True).as_matrix()
    pose[:3, 3] = model.geom_pos[geom_id]
    return surfaces.transformed(local, pose)


@contextmanager
def quiet_engine() -> Iterator[None]:
    """Keep MuJoCo from printing its warnings, and from writing its log file into the working directory."""
    with _LOG_SETTINGS:
        before = mujoco.MjLogConfig.get()
        quiet = mujoco.MjLogConfig.get()
        quiet.logto_file = quiet.logto_console = False
        quiet.set()
        try:
            yield
        finally:
            before.set()


@contextmanager
def _input_errors(path: Path) -> Iterator[None]:
    """Turn MuJoCo's errors into input errors."""
    with quiet_engine():
        try:
            yield
        except (ValueError, mujoco.FatalError) as error:
            message, _, element = str(error).strip().partition("\nElement ")
            message = re.sub(r"^((XML )?Error: )+", "", " ".join(message.split()))
            element = re.sub(r"^name |, id -?\d+|,? line 0$", "", " ".join(element.split()))
            raise InputError(path, f"element {element}" if element else None, message) from None


def _mjcf_spec(sources: ModelSources) -> mujoco.MjSpec:
    if sources.path.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(sources.path))
    # MuJoCo chooses its reader by the suffix.
    _name_files_absolutely(sources)
    return mujoco.MjSpec.from_string(ElementTree.tostring(sources.root, "unicode"))


def _urdf_spec(sources: ModelSources) -> mujoco.MjSpec:
    _name_files_absolutely(sources)
    complete_limits(sources.root)
    compiler = _child(_child(sources.root, "mujoco"), "compiler")
    compiler.attrib |= {"discardvisual": "false", "fusestatic": "false", "strippath": "false"}
    return mujoco.MjSpec.from_string(ElementTree.tostring(sources.root, "unicode"))


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _name_files_absolutely(sources: ModelSources) -> None:
    """Make the root document stand alone, with its includes written out in place."""
    _drop_directory_settings(sources)
    for each in sources.references:
        each.element.set(each.attribute, str(each.file))
    if sources.is_urdf:
        return
    for parent in sources.root.iter():
        while (include := parent.find("include")) is not None:
            place = list(parent).index(include)
            parent[place : place + 1] = sources.documents[Path(include.attrib["file"])]


def _drop_directory_settings(sources: ModelSources) -> None:
    for document in sources.documents.values():
        for compiler in document.iter("compiler"):
            compiler.attrib = {name: text for name, text in compiler.items() if name not in _DIRECTORY_SETTINGS}


def _places(sources: ModelSources) -> dict[Path, Path]:
    """Decide where each file goes in a copy. File names are kept, because MuJoCo names a mesh after its file."""
    folder = sources.path.parent
    files = dict.fromkeys([sources.path, *(each.file for each in sources.references)])
    places = {file: file.relative_to(folder) for file in files if file.is_relative_to(folder)}
    external = [file for file in files if not file.is_relative_to(folder)]
    for file in external:
        place = Path("external", file.name)
        copy = 1
        while place in places.values():
            copy += 1
            place = Path("external", str(copy), file.name)
        places[file] = place
    return places


def _is_portable(reference: FileReference, folder: Path) -> bool:
    """Say whether the name, as written, leads to the file without leaving the model's folder."""
    start = reference.model.parent
    if not (start.is_relative_to(folder) and reference.file.is_relative_to(folder)):
        return False
    reached = Path(os.path.normpath(start.relative_to(folder) / reference.written))
    return reached == reference.file.relative_to(folder)
