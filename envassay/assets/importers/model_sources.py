"""Finds every file that an MJCF or URDF model names, before MuJoCo opens any of them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from envassay.assets.importers.limits import MAX_FILES, MAX_NESTING, MAX_XML_BYTES, check_file, escapes
from envassay.manifests.errors import InputError

NATIVE_MESHES = (".stl", ".obj", ".msh")
CONVERTED_MESHES = (".dae", ".ply", ".glb")
"""A URDF may name these too, although MuJoCo does not read them."""


@dataclass(frozen=True)
class FileReference:
    element: Element
    attribute: str
    file: Path
    model: Path
    """The model file whose folder a relative name starts from."""
    written: str
    """The name, with the compiler's directory before it."""


@dataclass
class ModelSources:
    path: Path
    within: Path | None
    documents: dict[Path, Element] = field(default_factory=dict)
    references: list[FileReference] = field(default_factory=list)
    dropped_visuals: list[str] = field(default_factory=list)
    """Meshes that cannot be read. Their elements are already out of the document."""

    @property
    def root(self) -> Element:
        return self.documents[self.path]

    @property
    def is_urdf(self) -> bool:
        return self.root.tag == "robot"


class _LocatedElement(NamedTuple):
    document: Path
    element: Element


def find_sources(path: Path, within: Path | None = None) -> ModelSources:
    sources = ModelSources(_normalised(Path(path)), within)
    if escapes(sources.path, within):
        raise InputError(path, None, f"lies outside {within}")
    sources.documents[sources.path] = parse_xml(sources.path)
    if sources.is_urdf:
        _find_urdf_meshes(sources)
    elif sources.root.tag == "mujoco":
        _find_mjcf_files(sources, (sources.path,))
    else:
        raise InputError(path, f"<{sources.root.tag}>", "is neither MJCF (<mujoco>) nor URDF (<robot>)")
    return sources


def parse_xml(path: Path) -> Element:
    expand = f"is a xacro template; expand it first, with `xacro {path.name} > model.urdf`"
    check_file(path, MAX_XML_BYTES)
    if path.suffix.lower() == ".xacro":
        raise InputError(path, None, expand)
    try:
        # MuJoCo accepts `--` inside a comment, which strict XML forbids. Line numbers are kept.
        text = re.sub(rb"(?s)<!--.*?-->", lambda comment: b"\n" * comment[0].count(b"\n"), path.read_bytes())
        root = ElementTree.fromstring(re.sub(rb"^(\s+)<\?xml.*?\?>", rb"\1", text))
    except ElementTree.ParseError as error:
        raise InputError(path, f"line {error.position[0]}", f"is truncated or is not valid XML: {error}") from None
    for element in root.iter():
        if "xacro" in element.tag or any("${" in text or "$(" in text for text in element.attrib.values()):
            raise InputError(path, None, expand)
    models = list(root.iter("mujoco")) if root.tag == "robot" else [root]
    plugins = [plugin for model in models for plugin in model.iter("plugin")]
    if plugins:
        name = plugins[0].get("plugin") or plugins[0].get("instance")
        raise InputError(path, f"plugin {name}", "engine plugins are not supported; remove it from the model")
    return root


def _find_mjcf_files(sources: ModelSources, models: tuple[Path, ...]) -> None:
    """Find the files that the last of `models` names. They are a chain, in which each attaches the next."""
    model = models[-1]
    elements = _with_includes(sources, model, (model,))
    compiler: dict[str, str] = {}
    for _, element in elements:
        if element.tag != "compiler":
            continue
        settings = element.attrib
        if "assetdir" in settings:
            compiler["meshdir"] = settings["assetdir"]
            compiler["texturedir"] = settings["assetdir"]
        compiler |= settings
    for document, element in elements:
        for attribute, name in element.items():
            if not (attribute.startswith("file") and name) or element.tag == "include":
                continue
            if element.tag != "model":
                directory = compiler.get("texturedir" if element.tag == "texture" else "meshdir", "")
                relative = _posix(name).name if compiler.get("strippath") == "true" else _posix(name)
                name = str(Path(directory, relative))
            file = _add_mjcf_file(sources, model, document, element, attribute, name)
            if element.tag == "model":
                if file in models or len(models) > MAX_NESTING:
                    raise InputError(document, f"model {name}", "attaches itself, directly or through other files")
                if file not in sources.documents:
                    sources.documents[file] = parse_xml(file)
                    if sources.documents[file].tag != "mujoco":
                        raise InputError(document, f"model {name}", "only an MJCF model can be attached")
                    _find_mjcf_files(sources, (*models, file))


def _with_includes(sources: ModelSources, model: Path, chain: tuple[Path, ...]) -> list[_LocatedElement]:
    """List every element in reading order, with the file that it is written in."""
    document = chain[-1]
    found = []
    for element in sources.documents[document].iter():
        found.append(_LocatedElement(document, element))
        if element.tag == "include":
            name = element.get("file", "")
            file = _add_mjcf_file(sources, model, document, element, "file", name)
            if file in chain or len(chain) > MAX_NESTING:
                raise InputError(document, f"include {name}", "includes itself, directly or through other files")
            if file not in sources.documents:
                sources.documents[file] = parse_xml(file)
            found += _with_includes(sources, model, (*chain, file))
    return found


def _add_mjcf_file(
    sources: ModelSources, model: Path, document: Path, element: Element, attribute: str, name: str
) -> Path:
    # MuJoCo looks from the main file first, and then beside the included file that holds the element.
    candidates = [model.parent / _posix(name)]
    if document != model:
        candidates.append(document.parent / _posix(element.get(attribute, "")))
    file = _first_file(sources, document, f"{element.tag} {name}", candidates)
    sources.references.append(FileReference(element, attribute, file, model, name))
    return file


def _find_urdf_meshes(sources: ModelSources) -> None:
    compiler = sources.root.find("mujoco/compiler")
    settings = {} if compiler is None else compiler.attrib
    meshes = [
        (link, part, mesh)
        for link in sources.root.findall("link")
        for part in (*link.findall("visual"), *link.findall("collision"))
        for mesh in part.findall("geometry/mesh")
    ]
    names = [mesh.get("filename", "") for _, _, mesh in meshes]
    packages = {name.split("/")[2] for name in names if name.startswith("package://")}
    for (link, part, mesh), name in zip(meshes, names, strict=True):
        where = f"link {link.get('name')}, {part.tag} mesh {name}"
        suffix = Path(name).suffix.lower()
        candidates = _urdf_candidates(sources, name, settings, one_package=len(packages) == 1)
        is_known = suffix in (*NATIVE_MESHES, *CONVERTED_MESHES)
        if part.tag == "collision" and not is_known:
            raise InputError(sources.path, where, "this format cannot be read; convert it to STL, OBJ or DAE")
        # A robot's description is often passed on without its large visual meshes.
        is_there = is_known and any(candidate.is_file() for candidate in candidates)
        if part.tag == "visual" and suffix not in NATIVE_MESHES and not is_there:
            link.remove(part)
            sources.dropped_visuals.append(name)
            continue
        file = _first_file(sources, sources.path, where, candidates)
        sources.references.append(FileReference(mesh, "filename", file, sources.path, name))


def _urdf_candidates(sources: ModelSources, name: str, settings: dict[str, str], one_package: bool) -> list[Path]:
    folders = [folder for folder in sources.path.parents if not escapes(folder, sources.within)]
    if name.startswith("package://"):
        package, _, relative = name.removeprefix("package://").partition("/")
        package_folders = [folder if folder.name == package else folder / package for folder in folders]
        candidates = [folder / relative for folder in package_folders]
        # A download is often renamed, but with several packages the same path could be another one's mesh.
        if one_package:
            candidates += [folder / relative for folder in folders]
    else:
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        candidates = [folder / _posix(name) for folder in folders]
    directory = settings.get("meshdir", settings.get("assetdir"))
    if directory is not None:
        stated = sources.path.parent / directory
        candidates = [stated / _posix(name), *candidates, stated / _posix(name).name]
    return candidates


def _first_file(sources: ModelSources, document: Path, where: str, candidates: list[Path]) -> Path:
    candidates = [_normalised(candidate) for candidate in candidates]
    file = next((candidate for candidate in candidates if candidate.is_file()), None)
    if escapes(file or candidates[0], sources.within):
        raise InputError(document, where, f"lies outside {sources.within}; copy it into that folder")
    if file is None:
        raise InputError(document, where, f"the file is missing; it was first looked for at {candidates[0]}")
    if len(sources.references) >= MAX_FILES:
        raise InputError(sources.path, None, f"names more than the limit of {MAX_FILES:,} files")
    check_file(file)
    return file


def _posix(name: str) -> Path:
    return Path(name.replace("\\", "/"))


def _normalised(path: Path) -> Path:
    """Return the absolute path without `..`, which MuJoCo also removes before it follows any link."""
    return Path(os.path.normpath(path.absolute()))
