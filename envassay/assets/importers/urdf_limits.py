"""A URDF's position limits. MuJoCo leaves a joint unlimited, without an error, unless it has two that make a range."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from envassay.assets.importers.model_sources import parse_xml
from envassay.manifests.errors import InputError

ENDS = ("lower", "upper")


def complete_limits(root: Element) -> None:
    """Where a joint states only one limit, write out the other, which URDF defines as zero."""
    for joint in _limited_joints(root):
        limit = joint.find("limit")
        if limit is not None and any(end in limit.attrib for end in ENDS):
            limit.attrib = dict.fromkeys(ENDS, "0") | limit.attrib


def limit_notes(path: Path) -> list[str]:
    """Say which limits are assumed or left out, and refuse those that no position meets. MJCF has no such notes."""
    root = parse_xml(path)
    if root.tag != "robot":
        return []
    return [note for joint in _limited_joints(root) for note in _notes(path, joint)]


def _limited_joints(root: Element) -> list[Element]:
    return [joint for joint in root.findall("joint") if joint.get("type") in ("revolute", "prismatic")]


def _notes(path: Path, joint: Element) -> Iterator[str]:
    name = joint.get("name")
    limit = joint.find("limit")
    stated = {} if limit is None else limit.attrib
    try:
        lower, upper = (float(stated.get(end, 0)) for end in ENDS)
    except ValueError:
        raise InputError(path, f"joint {name}", "its lower and upper limits must be numbers") from None
    missing = [end for end in ENDS if end not in stated]
    if lower > upper:
        message = f"its lower limit, {lower:g}, is above its upper limit, {upper:g}; state both (a missing one is 0)"
        raise InputError(path, f"joint {name}", message)
    if lower == upper:
        yield f"The limits of {name} make no range, so it is taken as unlimited. State both, or make the joint fixed."
    elif missing:
        yield f"{name} states no {missing[0]} limit, so that is 0, as URDF defines."
    if joint.find("safety_controller") is not None:
        yield f"The soft limits of {name}, in its safety_controller, are left out."
