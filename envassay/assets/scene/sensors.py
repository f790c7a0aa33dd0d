"""The sensors of a scene: what touches what, and what the safety monitors watch."""

from collections.abc import Iterable, Sequence

import mujoco

from envassay.assets.scene import names
from envassay.assets.scene.parts import SAFETY_FILE, Pair, Parts, watched_sites
from envassay.assets.scene.table import add_contact_sensor

_KINDS = mujoco.mjtObj
_SENSORS = mujoco.mjtSensor
Side = tuple[mujoco.mjtObj, str]


def add_monitored_sensors(spec: mujoco.MjSpec, parts: Parts, moved: Sequence[str]) -> None:
    """Add the sensors of the safety monitors. `moved` are the bodies of the task's objects."""
    sites = [{"objtype": _KINDS.mjOBJ_SITE, "objname": parts.prefix + site} for site in watched_sites(parts.embodiment)]
    points = [*sites, *({"objtype": _KINDS.mjOBJ_BODY, "objname": body} for body in moved)]
    for index, point in enumerate(points):
        spec.add_sensor(name="" if index else names.MONITORED, type=_SENSORS.mjSENS_FRAMEPOS, **point)
    for site in sites:
        spec.add_sensor(type=_SENSORS.mjSENS_FRAMELINVEL, **site)
    for kind in (_SENSORS.mjSENS_JOINTPOS, _SENSORS.mjSENS_JOINTVEL, _SENSORS.mjSENS_JOINTACTFRC):
        for joint in parts.embodiment.joints:
            spec.add_sensor(type=kind, objtype=_KINDS.mjOBJ_JOINT, objname=parts.prefix + joint.name)


def add_touch_sensors(
    spec: mujoco.MjSpec, parts: Parts, handle: str | None, declared: Iterable[Pair], legal: Sequence[Pair] | None
) -> None:
    """Add sensors that each read the number of contacts of a pair, and their net force.

    `handle` is the link of an articulated asset that the jaws work on.
    """
    sides: dict[Pair, tuple[Side, Side]] = {}
    for one, other in parts.outer_pairs:
        first = _entity_side(parts, one) if one in parts.others else (_KINDS.mjOBJ_BODY, one)
        sides[one, other] = (first, _entity_side(parts, other))
    if handle and parts.embodiment.gripper:
        for body in (parts.prefix + body for jaw in parts.embodiment.gripper.jaws for body in jaw):
            sides[body, handle] = ((_KINDS.mjOBJ_BODY, body), (_KINDS.mjOBJ_BODY, handle))
    inner = [(robot, robot) for robot in parts.robots]
    inner += [pair for pairs in parts.legal_inner_pairs(legal or ()).values() for pair in pairs]
    for pairs, file, field in ((inner, SAFETY_FILE, "legal_contacts"), (declared, "request.yaml", "scene.contacts")):
        for one, other in pairs:
            if parts.pairs_between(one, other) is None:
                sides[one, other] = (_side(parts, one, file, field), _side(parts, other, file, field))
    for pair, ((kind, name), (other_kind, other_name)) in sides.items():
        matching = {"objtype": kind, "objname": name, "reftype": other_kind, "refname": other_name}
        add_contact_sensor(spec, names.contact_sensor(*pair), ("found", "force"), "netforce", **matching)


def _entity_side(parts: Parts, name: str) -> Side:
    if name in parts.robots:
        return _KINDS.mjOBJ_XBODY, parts.robots[name][0]
    entity = parts.others[name]
    if entity.geom:
        return _KINDS.mjOBJ_GEOM, entity.geom
    assert entity.body
    is_one_body = entity.kind == "fixture" and len(parts.bodies_of(entity)) == 1
    return _KINDS.mjOBJ_BODY if is_one_body else _KINDS.mjOBJ_XBODY, entity.body


def _side(parts: Parts, name: str, file: str, field: str) -> Side:
    if len(parts.other_names.get(name, ())) == 1:
        return _entity_side(parts, parts.other_names[name][0])
    body, is_branch = parts.top_of(name, file, field)
    return _KINDS.mjOBJ_XBODY if is_branch else _KINDS.mjOBJ_BODY, body
