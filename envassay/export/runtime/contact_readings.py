"""The released scene's contact sensors, worked out from an engine's contacts, for a model that has none."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.assets.scene.parts import subtree

_KINDS = mujoco.mjtObj
_SENSORS = mujoco.mjtSensor
PAIR_READINGS = 4
"""A pair's sensor reads the number of contacts, and then their net force."""
_FIELDS = mujoco.mjtConDataField
_NET_FORCE = 3
PAIR_SETTINGS = (1 << int(_FIELDS.mjCONDATA_FOUND) | 1 << int(_FIELDS.mjCONDATA_FORCE), _NET_FORCE, 1)
"""Such a sensor's `intprm`: what it reads, how it reduces its contacts, and its number of slots."""


def is_pair_sensor(scene: mujoco.MjModel, sensor: int) -> bool:
    """Tell whether a sensor reads the number of contacts between two things, and their net force."""
    sides = {mujoco.mjtObj(scene.sensor_objtype[sensor]), mujoco.mjtObj(scene.sensor_reftype[sensor])}
    return bool(
        scene.sensor_type[sensor] == _SENSORS.mjSENS_CONTACT
        and tuple(scene.sensor_intprm[sensor]) == PAIR_SETTINGS
        and sides <= {_KINDS.mjOBJ_GEOM, _KINDS.mjOBJ_BODY, _KINDS.mjOBJ_XBODY}
        and not (scene.sensor_cutoff[sensor] or scene.sensor_history[sensor, 0])
    )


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
        pairs = np.array([sensor for sensor in range(scene.nsensor) if is_pair_sensor(scene, sensor)])
        sides = np.zeros((2, host_geoms, len(pairs)), np.float32)
        for column, sensor in enumerate(pairs):
            sides[0, geoms, column] = _members(scene, scene.sensor_objtype[sensor], scene.sensor_objid[sensor])
            sides[1, geoms, column] = _members(scene, scene.sensor_reftype[sensor], scene.sensor_refid[sensor])
        self.first, self.second = torch.tensor(sides, device=device)
        ranks = np.zeros(host_geoms, np.int64)
        ranks[geoms] = scene.geom_type * scene.ngeom + np.arange(scene.ngeom)
        self.ranks = torch.tensor(ranks, device=device)
        """Of two geoms in contact, the release's MuJoCo names that of the lower rank first."""
        self.columns = torch.tensor(scene.sensor_adr[pairs, None] + np.arange(PAIR_READINGS), device=device).flatten()
        self.deepest = int(scene.sensor(names.PENETRATION).adr[0])

    def fill(self, readings: Tensor, contacts: Contacts) -> None:
        active = contacts.active
        world = (contacts.world * contacts.active).long()
        one, other = (contacts.geoms * active[:, None]).long().T
        forwards = self.first[one] * self.second[other]
        backwards = self.first[other] * self.second[one]
        # Within one tree a contact fits both ways. It counts once, with its geoms in the order of the release's.
        in_order = torch.where(self.ranks[one] < self.ranks[other], 1, -1)[:, None]
        sign = (forwards - backwards + forwards * backwards * in_order) * active[:, None]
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
    """Mark the geoms on one side of a sensor, which names a geom, a body, or all that hangs from a body."""
    if kind == _KINDS.mjOBJ_GEOM:
        return np.arange(scene.ngeom) == index
    bodies = subtree(scene, index) if kind == _KINDS.mjOBJ_XBODY else [index]
    return np.isin(scene.geom_bodyid, bodies)
