"""Finds the place on an object, or in a container, where the task's object is to rest."""

import mujoco
import numpy as np

from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene.ground import Plumb
from envassay.assets.scene.parts import Parts
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Target

LEVEL = 0.002
"""Metres by which a surface may rise or fall and still be the same one."""
BEARINGS = 16
STRIDE = 0.002


def world_vertices(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> np.ndarray:
    bodies = [data.body(model.geom_bodyid[geom]) for geom in geoms]
    return np.concatenate(
        [
            geom_mesh(model, geom).vertices @ body.xmat.reshape(3, 3).T + body.xpos
            for geom, body in zip(geoms, bodies, strict=True)
        ]
    )


def find_target(parts: Parts, name: str, floor: float) -> Target:
    """Drop a plumb line at the middle of the entity, and see how far the surface that it meets is level."""
    choices = [entity.name for entity in parts.others.values() if entity.body and entity.name != parts.object]
    if name not in choices:
        known = ", ".join(choices) or "none"
        raise InputError("request.yaml", "scene.target", f"{name!r} is no other object or fixture; there is {known}")
    assert parts.object
    geoms = parts.geoms_of(parts.others[name])
    plumb = Plumb(parts.model, geoms)
    vertices = world_vertices(plumb.model, plumb.data, geoms)
    low = vertices.min(0)
    high = vertices.max(0)
    middle = (low[:2] + high[:2]) / 2

    def height_at(point: np.ndarray) -> float:
        return plumb.drop((*point, high[2] + 0.01))[0]

    surface = height_at(middle)
    if np.isnan(surface):
        raise InputError("request.yaml", "scene.target", f"{name} has no surface at its middle to rest on")
    angles = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], -1)
    radius = STRIDE
    while all(abs(height_at(point) - surface) <= LEVEL for point in middle + radius * circle):
        radius += STRIDE
    rim = float(high[2] - surface)
    # Inside a rim the whole object has to fit. On an open surface its centre has to be well supported.
    held = world_vertices(plumb.model, plumb.data, parts.geoms_of(parts.others[parts.object]))
    room = radius - float(np.ptp(held[:, :2], axis=0).max()) / 2 if rim > LEVEL else 0.6 * radius
    body = plumb.data.body(parts.others[name].body)
    pos = (np.append(middle, surface) - body.xpos) @ body.xmat.reshape(3, 3)
    return Target(entity=name, pos=pos.round(6).tolist(), rise=round(surface - floor, 6), rim=round(rim, 6), room=room)
