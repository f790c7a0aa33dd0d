"""The sensors of a scene: what touches what, and what the safety monitors watch."""

import mujoco

from envassay.assets.scene import names
from envassay.assets.scene.robot import collides
from envassay.assets.scene.table import add_contact_sensor
from envassay.manifests.inputs.robot import Embodiment

_KINDS = mujoco.mjtObj
_SENSORS = mujoco.mjtSensor


def add_sensors(spec: mujoco.MjSpec, embodiment: Embodiment, moved: str) -> None:
    """Add the contact sensors and those of the safety monitors.

    `moved` is the asset's body that the behaviour works on.
    """
    _add_contacts(spec, embodiment, moved)
    tool = {"objtype": _KINDS.mjOBJ_SITE, "objname": names.TOOL_SITE}
    spec.add_sensor(name=names.MONITORED, type=_SENSORS.mjSENS_FRAMEPOS, **tool)
    spec.add_sensor(type=_SENSORS.mjSENS_FRAMEPOS, objtype=_KINDS.mjOBJ_BODY, objname=moved)
    spec.add_sensor(type=_SENSORS.mjSENS_FRAMELINVEL, **tool)
    for kind in (_SENSORS.mjSENS_JOINTPOS, _SENSORS.mjSENS_JOINTVEL, _SENSORS.mjSENS_JOINTACTFRC):
        for joint in embodiment.arm.joints:
            spec.add_sensor(type=kind, objtype=_KINDS.mjOBJ_JOINT, objname=names.ROBOT + joint.name)


def _add_contacts(spec: mujoco.MjSpec, embodiment: Embodiment, moved: str) -> None:
    """Add sensors that each read the number of contacts and their net force."""
    model = spec.compile()
    references = {
        names.TABLE: {"reftype": _KINDS.mjOBJ_GEOM, "refname": names.TABLE},
        names.OBJECT: {"reftype": _KINDS.mjOBJ_XBODY, "refname": names.OBJECT},
    }
    colliding_geoms = [geom for geom in range(model.ngeom) if collides(model, geom)]
    solid = dict.fromkeys(model.body(model.geom_bodyid[geom]).name for geom in colliding_geoms)
    pairs = [(body, other) for body in solid if body.startswith(names.ROBOT) for other in references]
    if moved != names.OBJECT:
        references[moved] = {"reftype": _KINDS.mjOBJ_BODY, "refname": moved}
        if embodiment.gripper:
            pairs += [(names.ROBOT + body, moved) for jaw in embodiment.gripper.jaws for body in jaw]
    pairs.append((names.OBJECT, names.TABLE))
    for body, other in pairs:
        own = {"objtype": _KINDS.mjOBJ_XBODY if body == names.OBJECT else _KINDS.mjOBJ_BODY, "objname": body}
        name = names.contact_sensor(body, other)
        add_contact_sensor(spec, name, ("found", "force"), "netforce", **own, **references[other])
