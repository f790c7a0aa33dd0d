"""A model whose robot and asset were attached under `robot/` and `object/`, as mjlab does, made into the scene."""

from typing import NamedTuple

import mujoco

from envassay.assets.scene import names
from envassay.export.runtime.bundle import Bundle
from envassay.export.runtime.places import Places, locate

SENSORS = "released/"


class Located(NamedTuple):
    places: Places
    readings: slice
    """Where the scene's sensor readings lie among the model's."""


def attached_name(name: str) -> str:
    kept = name in ("", "world", names.TABLE) or name.startswith((names.ROBOT, f"{names.OBJECT}/"))
    return name if kept else f"{names.OBJECT}/{name}"


def join_entities(spec: mujoco.MjSpec, bundle: Bundle) -> None:
    """Add what belongs to neither entity: the table, the sensors, and a mobile base's freedom from the floor."""
    scene = mujoco.MjSpec.from_string(bundle.blueprint.mjcf)
    spec.attach(mujoco.MjSpec.from_string(bundle.part("table")), prefix="", frame=spec.worldbody.add_frame())
    for exclude in scene.excludes:
        if exclude.bodyname1 == "world":
            spec.add_exclude(bodyname1="world", bodyname2=exclude.bodyname2)
    for index, sensor in enumerate(scene.sensors):
        spec.add_sensor(
            name=f"{SENSORS}{index}",
            objname=attached_name(sensor.objname),
            refname=attached_name(sensor.refname),
            **{name: getattr(sensor, name) for name in ("type", "objtype", "reftype", "intprm")},
        )
    for body in spec.bodies:
        if body.name.startswith(f"{names.OBJECT}/"):
            body.simple = False  # MuJoCo's shortcut would ignore a centre of mass that a reset moves


def locate_entities(scene: mujoco.MjModel, model: mujoco.MjModel) -> Located:
    """Find the scene's elements and its sensor readings in the model."""

    def find(kind: str, name: str) -> int:
        return mujoco.mj_name2id(model, mujoco.mju_str2Type(kind), attached_name(name))

    first = int(model.sensor(f"{SENSORS}0").adr[0])
    return Located(locate(scene, model, find), slice(first, first + scene.nsensordata))
