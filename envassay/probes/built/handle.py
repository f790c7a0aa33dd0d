"""Moves a drawer's handle along its front, to part the handle from the furniture that carries it."""

from dataclasses import replace
from typing import NamedTuple

import mujoco
import numpy as np

from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene.compose import rotation
from envassay.tasks.blueprint import Blueprint

# These are the columns of a vertex in the frame of the front.
INWARD = 0
SIDEWAYS = 1
UPRIGHT = 2


class Handle(NamedTuple):
    geoms: list[str]
    sideways: np.ndarray
    """The direction that is level and along the front, in the asset's frame."""
    room: tuple[float, float]
    """How far it can move each way and stay on the front."""


def find_handle(blueprint: Blueprint) -> Handle | None:
    """Find the pieces of a sliding link that stand wholly before its broadest one, as the tool approaches."""
    scene = blueprint.scene
    layout = blueprint.layout
    if not scene.travel or scene.travel.hinged or not scene.grasp:
        return None
    inward = rotation(scene.grasp.quat).apply((0, 0, 1))
    sideways = np.cross(rotation(scene.object_quat).inv().apply((0, 0, 1)), inward)
    if np.linalg.norm(sideways) < 0.9:
        return None
    sideways /= np.linalg.norm(sideways)
    frame = np.stack([inward, sideways, np.cross(inward, sideways)], -1)
    points = {
        layout.model.geom(geom).name: geom_mesh(layout.model, geom).vertices @ frame
        for geom in np.flatnonzero(layout.model.geom_bodyid == layout.object_body).tolist()
    }
    front = max(points.values(), key=lambda piece: np.ptp(piece[:, SIDEWAYS]) * np.ptp(piece[:, UPRIGHT]))
    geoms = [name for name, piece in points.items() if piece[:, INWARD].mean() < front[:, INWARD].min()]
    if not geoms:
        return None
    across = np.concatenate([points[name][:, SIDEWAYS] for name in geoms])
    room = (front[:, SIDEWAYS].min() - across.min(), front[:, SIDEWAYS].max() - across.max())
    return Handle(geoms, sideways, room)


def with_handle_shifted(blueprint: Blueprint, shift: float) -> Blueprint:
    handle = find_handle(blueprint)
    scene = blueprint.scene
    spec = mujoco.MjSpec.from_string(blueprint.mjcf)
    assert handle and scene.grasp
    for name in handle.geoms:
        spec.geom(name).pos += shift * handle.sideways
    spec.compile()
    grasp = scene.grasp.model_copy(update={"pos": tuple((scene.grasp.pos + shift * handle.sideways).tolist())})
    changes = {"mjcf": blueprint.store.put(spec.to_xml().encode()), "grasp": grasp}
    return replace(blueprint, scene=scene.model_copy(update=changes))
