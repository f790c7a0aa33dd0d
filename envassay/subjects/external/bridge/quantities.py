"""Reads the quantities on which a request declares ranges and safety limits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import BadQuantity
from .physics import Simulators
from .spaces import to_numpy

OWNERS = {
    "body": ("body_", "xpos", "xquat", "xipos", "cvel", "cacc", "cfrc_", "subtree_", "xfrc_"),
    "geom": ("geom_",),
    "site": ("site_",),
    "joint": ("jnt_", "dof_", "qpos", "qvel", "qacc", "qfrc_"),
    "actuator": ("actuator_", "ctrl"),
    "tendon": ("tendon_", "ten_"),
    "sensor": ("sensordata",),
}
"""By kind of element, how the names of MuJoCo's fields begin that have rows for it."""


class DeclaredQuantity:
    """A quantity is some entries of a MuJoCo field, of the observation or of `info`."""

    def __init__(self, name: str, field: str, of: str | None, index: int | None) -> None:
        self.name = name
        self.field = field
        self.of = of
        self.index = index

    def read(self, observation: np.ndarray, info: Mapping[str, Any], simulators: Simulators | None) -> np.ndarray:
        """Return its entries, with a row for each world."""
        worlds = len(observation)
        if self.field == "observation":
            return np.array([self._column(row) for row in observation])
        if self.field == "info":
            if self.of is None or self.of not in info:
                raise BadQuantity(self.name, f"info has no key {self.of!r}; it has {', '.join(map(str, info))}")
            rows = to_numpy(info[self.of]).astype(float).reshape(worlds, -1)
            return np.array([self._column(row) for row in rows])
        if simulators is None:
            raise BadQuantity(self.name, "no MuJoCo state can be reached, so field has to be observation or info")
        fields = enumerate(self._whole_fields(simulators))
        return np.array([self._column(self._rows(values, simulators, world)) for world, values in fields])

    def _whole_fields(self, simulators: Simulators) -> list[np.ndarray]:
        try:
            if self.field == "gravity":
                return [np.array(simulators.model(world).opt.gravity) for world in range(simulators.worlds)]
            if hasattr(simulators.model(0), self.field):
                models = map(simulators.model, range(simulators.worlds))
                return [np.array(getattr(model, self.field), float) for model in models]
            return simulators.read(self.field)
        except (AttributeError, TypeError, ValueError):
            raise BadQuantity(self.name, f"{self.field} is no array of MjModel or MjData") from None

    def _rows(self, values: np.ndarray, simulators: Simulators, world: int) -> np.ndarray:
        if self.of is None:
            return values
        kind = next((kind for kind, starts in OWNERS.items() if self.field.startswith(starts)), None)
        if kind is None:
            raise BadQuantity(self.name, f"the rows of {self.field} have no names; use index instead of of")
        model = simulators.model(world)
        try:
            element = getattr(model, kind)(self.of).id
        except KeyError as error:
            raise BadQuantity(self.name, f"the model has no such {kind}. {error.args[0]}") from None
        if kind == "sensor":
            return values[model.sensor_adr[element] :][: model.sensor_dim[element]]
        if self.field.startswith("qpos"):
            ends = [*model.jnt_qposadr, model.nq]
            return values[ends[element] : ends[element + 1]]
        if kind == "joint" and not self.field.startswith("jnt_"):
            return np.asarray(values[model.dof_jntid == element])
        return np.asarray(values[element])

    def _column(self, values: np.ndarray) -> np.ndarray:
        values = np.atleast_1d(values)
        if not values.size:
            raise BadQuantity(self.name, f"{self.field} is empty in this model")
        if self.index is None:
            return values.ravel()
        if self.index >= values.shape[-1]:
            raise BadQuantity(self.name, f"index should be below {values.shape[-1]}")
        return values[..., self.index].ravel()
