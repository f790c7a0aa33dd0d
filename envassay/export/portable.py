"""A release's MJCF as the frameworks' older MuJoCo reads it: whole, and as its entities and its scenery."""

import itertools
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from envassay.export.splitting import SplitScene
from envassay.manifests.inputs.design import Scene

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
FOUND_BY_NAME = ("body", "joint", "freejoint", "geom", "camera")


def beyond_older_mujoco(mjcf: str) -> Iterator[str]:
    root = ElementTree.fromstring(mjcf)
    used = {word for element in root.iter() for word in (element.tag, *element.attrib)}
    unknown_sections = {section.tag for section in root} - SECTIONS
    for word in sorted((used & NEWER) | unknown_sections):
        yield f"robot: its model uses `{word}`, which the framework's MuJoCo cannot be given"


class PortableScene:
    """Every number keeps the text that it was released with."""

    def __init__(self, mjcf: str, scene: Scene) -> None:
        self.root = ElementTree.fromstring(mjcf)
        self.integrator = "euler"
        """The release's own."""
        for option in self.root.findall("option[@integrator]"):
            self.integrator = option.attrib["integrator"].lower()
            if self.integrator == "discrete":
                option.set("integrator", "implicitfast")
        for actuator in self.root.iter("general"):
            actuator.attrib.pop("input", None)  # a label; the gains say the same
        _name_everything(self.root)
        self.split = SplitScene(self.root, scene)

    def files(self, with_sensors: bool) -> dict[str, bytes]:
        """Return the MJCF of the scene and of each part, by path. The scenery holds the sensors, if any part does."""
        split = self.split
        parts = {entity.name: split.entity_file(entity) for entity in split.entities}
        parts |= {"scene": self.root, split.scenery: split.scenery_file(with_sensors)}
        return {
            f"scene/{name}.xml": ElementTree.tostring(part, encoding="utf-8") + b"\n" for name, part in parts.items()
        }


def _name_everything(root: Element) -> None:
    """Name what has no name, since names are how elements are found again in the framework's model."""
    taken = {element.get("name") for element in root.iter()}
    for top in root.findall("worldbody/*"):
        prefix = top.get("name", "world").partition("/")[0]
        for tag in FOUND_BY_NAME:
            numbered = (f"{prefix}/{tag}_{number}" for number in itertools.count())
            for element in top.iter(tag):
                if not element.get("name"):
                    element.set("name", next(name for name in numbered if name not in taken))
                    taken.add(element.get("name"))
