"""Splits a scene's MJCF into the entities that a framework attaches, and the scenery around them.

An entity is a tree of bodies that can move, since a framework gives each entity one root. The scenery is all the rest:
what is fixed to the world, and whatever joins two entities or senses them.
"""

import copy
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from envassay.export.runtime.bundle import identifiers
from envassay.export.runtime.entities import SENSORS, attached_name, local_name
from envassay.manifests.evidence.export import ExportedEntity
from envassay.manifests.inputs.design import Scene

Key = tuple[str, str]
"""The kind of an element, and its name."""

KINDS_IN_A_TREE = {
    "body": "body",
    "joint": "joint",
    "freejoint": "joint",
    "geom": "geom",
    "site": "site",
    "camera": "camera",
}
"""By tag."""
REFERRING = {
    "body": ("body", "body1", "body2", "subtree1", "subtree2"),
    "joint": ("joint", "joint1", "joint2", "jointinparent"),
    "geom": ("geom", "geom1", "geom2"),
    "site": ("site", "site1", "site2", "refsite", "sidesite", "cranksite", "slidersite"),
    "tendon": ("tendon", "tendon1", "tendon2"),
    "actuator": ("actuator",),
    "camera": ("camera",),
}
"""The attributes that name an element of each kind."""
LISTS = ("tendon", "equality", "actuator", "contact")
"""The sections whose elements refer to others. An element refers only to those of the trees or of an earlier list."""
OF_THE_WHOLE_MODEL = ("option", "size", "visual", "statistic")
TAKEN = ("scene", "terrain", "num_envs", "env_spacing", "lazy_sensor_update", "replicate_physics", "filter_collisions")
"""The whole scene's file has the first of these names, and a framework's scene has the others."""


class SplitScene:
    """Every body, joint, geom and camera of `root` must have a name."""

    def __init__(self, root: Element, scene: Scene) -> None:
        self.root = root
        self.scenery = "scenery" if scene.embodiment.whole_scene else scene.support
        trees = {top.attrib["name"]: top for top in _tops(root.findall("worldbody")) if _can_move(top)}
        labels = _labels(trees, scene)
        reserved = (*TAKEN, self.scenery)
        names = identifiers([*reserved, *labels.values()])[len(reserved) :]
        self.entities = tuple(
            ExportedEntity(name=name, body=top, prefix=_removable_prefix(trees[top], f"{label}/"))
            for name, (top, label) in zip(names, labels.items(), strict=True)
        )
        """The robots come first."""
        self._owners = {key: entity for entity in self.entities for key in _keys(trees[entity.body])}
        self.joins: list[Element] = []
        """The tendons, equalities, actuators and contact rules that reach from an entity to anything outside it."""
        for section in LISTS:
            for element in root.findall(f"{section}/*"):
                owners = self._owners_of(element)
                if len(owners) > 1:
                    self.joins.append(element)
                elif "name" in element.attrib and (owner := owners.pop()):
                    self._owners[section, element.attrib["name"]] = owner

    def entity_file(self, entity: ExportedEntity) -> Element:
        part = self._part(entity.name, entity, with_sensors=False)
        for section in part:
            if section.tag == "worldbody":
                for element in section.iter():
                    if element.tag in KINDS_IN_A_TREE and "name" in element.attrib:
                        element.set("name", local_name(entity, element.attrib["name"]))
            elif section.tag in LISTS:
                for element, attribute, (_, name) in _references(section):
                    element.set(attribute, local_name(entity, name))
                for element in section.findall("*[@name]"):
                    element.set("name", local_name(entity, element.attrib["name"]))
        return part

    def scenery_file(self, with_sensors: bool) -> Element:
        """Give the scenery. It calls the entities' elements by the names that they have once they are attached."""
        part = self._part(self.scenery, None, with_sensors)
        for section in part:
            if section.tag in (*LISTS, "sensor"):
                for element, attribute, (kind, name) in _references(section):
                    element.set(attribute, attached_name(self._owners.get((kind, name)), name))
        for index, sensor in enumerate(part.findall("sensor/*")):
            sensor.set("name", f"{SENSORS}{index}")
        # It is attached without a prefix, so its default classes could take the names of an entity's.
        for element in part.iter():
            for attribute in {"class", "childclass"} & element.attrib.keys():
                if element.attrib[attribute] != "main":
                    element.set(attribute, f"{self.scenery}:{element.attrib[attribute]}")
        return part

    def _part(self, name: str, entity: ExportedEntity | None, with_sensors: bool) -> Element:
        part = copy.deepcopy(self.root)
        part.set("model", name)
        left_out = OF_THE_WHOLE_MODEL if with_sensors else (*OF_THE_WHOLE_MODEL, "sensor")
        part[:] = [section for section in part if section.tag not in left_out]
        for section in part:
            if section.tag == "worldbody":
                self._keep_trees(section, entity)
            elif section.tag in LISTS:
                section[:] = [element for element in section if self._owner_of(element) == entity]
        # The target may lie in another part, so `join_entities` aims the cameras again.
        for camera in part.findall(".//camera[@target]"):
            del camera.attrib["target"]
            camera.set("mode", "fixed")
        used = {(kind, element.get(kind)) for element in part.iter() for kind in ("mesh", "hfield")}
        for assets in part.findall("asset"):
            assets[:] = [asset for asset in assets if (asset.tag, asset.get("name")) in used]
        return part

    def _keep_trees(self, parent: Element, entity: ExportedEntity | None) -> None:
        for child in list(parent):
            if child.tag == "frame":
                self._keep_trees(child, entity)
                is_kept = len(child) > 0
            else:
                is_kept = self._owners.get((child.tag, child.get("name", ""))) == entity
            if not is_kept:
                parent.remove(child)

    def _owners_of(self, element: Element) -> set[ExportedEntity | None]:
        """Give the entities that an element refers to, with None for the scenery."""
        return {self._owners.get(key) for _, _, key in _references(element)} or {None}

    def _owner_of(self, element: Element) -> ExportedEntity | None:
        owners = self._owners_of(element)
        return owners.pop() if len(owners) == 1 else None


def referred_names(element: Element) -> list[str]:
    return list(dict.fromkeys(name for _, _, (_, name) in _references(element)))


def _references(parent: Element) -> Iterator[tuple[Element, str, Key]]:
    """Yield each attribute that names another element, with the element that has it."""
    for element in parent.iter():
        kinds = {attribute: kind for kind, attributes in REFERRING.items() for attribute in attributes}
        for side in ("obj", "ref"):
            kinds[f"{side}name"] = element.get(f"{side}type", "").replace("xbody", "body")
        for attribute, name in element.items():
            if attribute in kinds:
                yield element, attribute, (kinds[attribute], name)


def _tops(parents: list[Element]) -> Iterator[Element]:
    """Yield the children of the world, whatever frames they are in."""
    for parent in parents:
        yield from parent.findall("body")
        yield from _tops(parent.findall("frame"))


def _can_move(top: Element) -> bool:
    return top.get("mocap") == "true" or any(kind == "joint" for kind, _ in _keys(top))


def _keys(top: Element) -> list[Key]:
    named = [element for element in top.iter() if element.tag in KINDS_IN_A_TREE and "name" in element.attrib]
    return [(KINDS_IN_A_TREE[element.tag], element.attrib["name"]) for element in named]


def _labels(trees: dict[str, Element], scene: Scene) -> dict[str, str]:
    """Name each tree after the scene's first entity in it, or else after its top. The order is the scene's."""
    tops = {key: top for top, tree in trees.items() for key in _keys(tree)}
    first_joint = ("joint", scene.prefix + scene.embodiment.joints[0].name)
    labels: dict[str, str] = {}
    for entity in sorted(scene.entities, key=lambda each: each.kind != "robot"):
        is_drafted_robot = entity.kind == "robot" and entity.body is None
        key = first_joint if is_drafted_robot else ("body", entity.body or "")
        if key in tops:
            labels.setdefault(tops[key], entity.name)
    return labels | {top: top for top in trees if top not in labels}


def _removable_prefix(top: Element, prefix: str) -> str:
    """Return the prefix, or nothing if two of the tree's elements would have one name without it."""
    counts = Counter((kind, name.removeprefix(prefix)) for kind, name in _keys(top))
    is_ambiguous = max(counts.values()) > 1 or ("body", "world") in counts
    return "" if is_ambiguous else prefix
