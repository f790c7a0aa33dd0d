"""A model whose entities were each attached under their name, as mjlab does, made into the scene."""

import warnings
from typing import NamedTuple

import mujoco
import numpy as np

from envassay.export.runtime.bundle import Bundle
from envassay.export.runtime.places import Kind, NotTheScene, Places, locate
from envassay.manifests.evidence.export import ExportedEntity

SENSORS = "released/"
UNCONFIGURED_OPTIONS = ("density", "viscosity", "wind", "magnetic", "ccd_tolerance")
"""mjlab's configuration has no field for these, and leaves them as the model has them."""


class Located(NamedTuple):
    places: Places
    readings: np.ndarray
    """Where each of the scene's sensor readings lies among the model's."""


def local_name(entity: ExportedEntity, name: str) -> str:
    """Return the name that an element of the scene has in its entity's own file."""
    return name.removeprefix(entity.prefix)


def attached_name(entity: ExportedEntity | None, name: str) -> str:
    """Return an element's name in the framework's model. Those of the scenery, which is no entity, stay as they are."""
    return f"{entity.name}/{local_name(entity, name)}" if entity else name


def owner_of(bundle: Bundle, kind: str, name: str) -> ExportedEntity | None:
    """Find the entity that holds a body, a joint, a geom or a camera of the scene."""
    scene = bundle.blueprint.layout.model
    element = getattr(scene, kind)(name)
    body = element.id if kind == "body" else element.bodyid[0]
    top = scene.body(scene.body_rootid[body]).name
    return next((entity for entity in bundle.task.entities if entity.body == top), None)


def join_entities(spec: mujoco.MjSpec, bundle: Bundle) -> None:
    """Add what belongs to no entity: the scenery, whatever joins two entities, and the sensors."""
    scene = bundle.blueprint.layout.model
    scenery = mujoco.MjSpec.from_string(bundle.part(bundle.task.scenery))
    for name in UNCONFIGURED_OPTIONS:
        setattr(spec.option, name, getattr(scene.opt, name))
    scenery.option = spec.option
    with warnings.catch_warnings(action="ignore"):  # about the empty prefix
        spec.attach(scenery, prefix="", frame=spec.worldbody.add_frame())
    for index in np.flatnonzero(scene.cam_targetbodyid >= 0):
        camera = spec.camera(_name_in_model(bundle, "camera", scene.camera(index).name))
        camera.mode = mujoco.mjtCamLight(scene.cam_mode[index])
        camera.targetbody = _name_in_model(bundle, "body", scene.body(scene.cam_targetbodyid[index]).name)
    if bundle.task.scene.object:
        for body in bundle.blueprint.layout.asset_bodies:
            # MuJoCo's shortcut would ignore a centre of mass that a reset moves.
            spec.body(_name_in_model(bundle, "body", scene.body(body).name)).simple = False


def locate_entities(bundle: Bundle, model: mujoco.MjModel) -> Located:
    """Find the scene's elements and its sensor readings in the model."""
    scene = bundle.blueprint.layout.model

    def find(kind: Kind, name: str) -> int:
        return mujoco.mj_name2id(model, mujoco.mju_str2Type(kind), _name_in_model(bundle, kind, name))

    readings: list[int] = []
    for index in range(scene.nsensor):
        found = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, f"{SENSORS}{index}")
        if found < 0 or model.sensor_dim[found] != scene.sensor_dim[index]:
            raise NotTheScene(f"The framework's model lacks the sensor {scene.sensor(index).name or index}.")
        readings += range(model.sensor_adr[found], model.sensor_adr[found] + model.sensor_dim[found])
    return Located(locate(scene, model, find), np.array(readings))


def _name_in_model(bundle: Bundle, kind: str, name: str) -> str:
    return attached_name(owner_of(bundle, kind, name), name)
