"""A release's MJCF as the frameworks' older MuJoCo reads it: whole, and as the robot, the asset and the table."""

import copy
import itertools
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from envassay.assets.scene import names

NEWER = {
    "adhesionside",
    "capstan",
    "distortion",
    "embed",
    "enclosed",
    "ffrange",
    "fricmix",
    "fuse",
    "imax",
    "ipc",
    "ki",
    "passthrough",
    "pid",
    "plastic",
    "posrange",
    "primalnoslip",
    "section",
    "sectionsize",
    "shear",
    "slewmax",
    "softness",
    "speculative",
    "springyield",
    "tensionref",
    "turns",
    "velrange",
    "yield",
}
"""Elements and attributes of MuJoCo 4.2's physics that 3.11 lacks."""
SECTIONS = {
    "compiler",
    "option",
    "size",
    "default",
    "asset",
    "worldbody",
    "contact",
    "equality",
    "tendon",
    "actuator",
    "sensor",
    "visual",
    "statistic",
    "custom",
}
SHARED_NAMES = ("class", "childclass", "mesh")


def beyond_older_mujoco(mjcf: str) -> Iterator[str]:
    root = ElementTree.fromstring(mjcf)
    used = {word for element in root.iter() for word in (element.tag, *element.attrib)}
    unknown_sections = {section.tag for section in root} - SECTIONS
    for word in sorted((used & NEWER) | unknown_sections):
        yield f"robot: its model uses `{word}`, which the framework's MuJoCo cannot be given"


def portable_files(mjcf: str) -> dict[str, bytes]:
    """Return the MJCF of the scene and of each part, by path. Every number keeps the text that it was released with."""
    root = ElementTree.fromstring(mjcf)
    for option in root.iter("option"):
        option.set("integrator", "implicitfast")
    for actuator in root.iter("general"):
        actuator.attrib.pop("input", None)  # a label; the gains say the same
    for body in root.findall("worldbody/body"):
        _name_everything(body)
    parts = {"scene": root}
    for name in ("robot", names.OBJECT, names.TABLE):
        parts[name] = _part(root, name)
    return {f"scene/{name}.xml": ElementTree.tostring(part, encoding="utf-8") + b"\n" for name, part in parts.items()}


def _name_everything(top: Element) -> None:
    """Name each nameless body, joint and geom, since names are how they are found again in the framework's model."""
    prefix = top.attrib["name"].partition("/")[0]
    taken = {element.get("name") for element in top.iter()}
    for tag in ("body", "joint", "geom"):
        numbered = (f"{prefix}/{tag}_{number}" for number in itertools.count())
        free = (name for name in numbered if name not in taken)
        for element in top.iter(tag):
            if not element.get("name"):
                element.set("name", next(free))


def _part(scene: Element, part: str) -> Element:
    root = copy.deepcopy(scene)
    root.set("model", part)
    root[:] = [section for section in root if section.tag not in ("option", "sensor", "size", "visual", "statistic")]
    for path in ("worldbody", "contact"):
        for section in root.findall(path):
            section[:] = [child for child in section if _owners(child) == {part}]
    if part != "robot":  # only a robot's file brings these
        root[:] = [section for section in root if section.tag in ("compiler", "asset", "worldbody", "contact")]
    meshes = {geom.get("mesh") for geom in root.iter("geom")}
    for assets in root.findall("asset"):
        assets[:] = [asset for asset in assets if asset.get("name") in meshes]
    for section in root:
        if section.tag != "asset":
            _remove_prefix(section, f"{part}/")
    return root


def _remove_prefix(section: Element, prefix: str) -> None:
    for element in section.iter():
        for key, value in element.items():
            if key not in SHARED_NAMES:
                element.set(key, value.removeprefix(prefix))


def _owners(element: Element) -> set[str]:
    named = [value for key, value in element.items() if key in ("body1", "body2", "geom1", "geom2")]
    if not named:
        named = [element.get("name", "")]
    return {name.partition("/")[0] for name in named}
