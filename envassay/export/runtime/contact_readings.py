"""The released scene's contact sensors, worked out from an engine's contacts, for a model that has none."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.assets.scene import names

_KINDS = mujoco.mjtObj
_SENSORS = mujoco.mjtSensor
PAIR_READINGS = 4
"""A pair's sensor reads the number of contacts, and then their net force."""


class Contacts(NamedTuple):
    """Each field has a row for each place in the engine's buffer, of which only the `active` hold a contact."""

    active: Tensor
    world: Tensor
    geoms: Tensor
    distance: Tensor
    force: Tensor
    """The force of the first geom on the second, in the world frame."""


class ContactReadings:
    """This works out each pair's number of contacts and net force, and the deepest overlap."""

    def __init__(self, scene: mujoco.MjModel, geoms: np.ndarray, host_geoms: int, device: torch.device) -> None:
        pairs = np.flatnonzero((scene.sensor_type == _SENSORS.mjSENS_CONTACT) & (scene.sensor_objid >= 0))
        sides = np.zeros((2, host_geoms, len(pairs)), np.float32)
        for column, sensor in enumerate(pairs):
            sides[0, geoms, column] = _members(scene, scene.sensor_objtype[sensor], scene.sensor_objid[sensor])
            sides[1, geoms, column] = _members(scene, scene.sensor_reftype[sensor], scene.sensor_refid[sensor])
        self.first, self.second = torch.tensor(sides, device=device)
        self.columns = torch.tensor(scene.sensor_adr[pairs, None] + np.arange(PAIR_READINGS), device=device).flatten()
        self.deepest = int(scene.sensor(names.PENETRATION).adr[0])

    def fill(self, readings: Tensor, contacts: Contacts) -> None:
        active = contacts.active
        world = (contacts.world * contacts.active).long()
        one, other = (contacts.geoms * active[:, None]).long().T
        sign = (self.first[one] * self.second[other] - self.first[other] * self.second[one]) * active[:, None]
        force = torch.where(active[:, None], contacts.force, 0)
        counts = sign.abs()[..., None]
        forces = sign[..., None] * force[:, None]
        by_contact = torch.cat([counts, forces], -1).flatten(1)
        by_world = readings.new_zeros(len(readings), by_contact.shape[1]).index_add(0, world, by_contact)
        readings[:, self.columns] = by_world
        zeros = readings.new_zeros(len(readings))
        distance = torch.where(active, contacts.distance, 0)
        readings[:, self.deepest] = zeros.index_add(0, world, active.float())
        readings[:, self.deepest + 1] = zeros.scatter_reduce(0, world, distance, "amin")


def _members(scene: mujoco.MjModel, kind: int, index: int) -> np.ndarray:
    """Mark the geoms on one side of a sensor, which names a geom, a body, or the tree of a body at the top."""
    if kind == _KINDS.mjOBJ_GEOM:
        return np.arange(scene.ngeom) == index
    owners = scene.body_rootid[scene.geom_bodyid] if kind == _KINDS.mjOBJ_XBODY else scene.geom_bodyid
    return np.array(owners == index)
