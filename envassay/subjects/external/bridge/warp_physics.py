"""Reads batches that MuJoCo Warp steps. MuJoCo itself finds the contacts, in a model with each world's parameters."""

from __future__ import annotations

import copy
import importlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .errors import Unsupported
from .physics import PARAMETERS, Simulators
from .spaces import to_numpy

FURTHER_FIELDS = ("geom_quat", "geom_rbound", "geom_aabb", "body_iquat", "jnt_range", "jnt_pos", "jnt_axis")
"""Newton may also set these for each world, and they decide where bodies are and what touches."""


class WarpSimulators(Simulators):
    def __init__(self, model: Any, warp_data: Any, worlds: int) -> None:
        super().__init__([warp_data] * worlds, [])
        self.warp_data = warp_data
        self._model = copy.copy(model)
        self._data = self.mujoco.MjData(self._model)

    def own_fields(self, world: int) -> Iterable[tuple[str, np.ndarray]]:
        """Give the fields of the model that may differ between worlds, as this world has them."""
        raise NotImplementedError

    def model(self, world: int) -> Any:
        for name, values in self.own_fields(world):
            held = getattr(self._model, name, None)
            if isinstance(held, np.ndarray):
                held[:] = values.reshape(held.shape)
        return self._model

    def save(self) -> list[Callable[[], object]]:
        raise Unsupported("the state of a Warp simulation is not copied")

    def read(self, field: str) -> list[np.ndarray]:
        return list(getattr(self.warp_data, field).numpy().astype(float))

    def write(self, world: int, qpos: np.ndarray, qvel: np.ndarray) -> None:
        for held, values in ((self.warp_data.qpos, qpos), (self.warp_data.qvel, qvel)):
            rows = held.numpy().copy()
            rows[world] = values
            held.assign(rows)

    def warnings(self) -> Counter[str]:
        data = self.warp_data
        full = {
            "contact overflow": data.nacon.numpy().max() > data.naconmax,
            "constraint overflow": data.nefc.numpy().max() > data.njmax,
        }
        return Counter(name for name, overflowed in full.items() if overflowed)

    def _workspace(self, world: int) -> tuple[Any, Any]:
        return self.model(world), self._data


class MjlabSimulators(WarpSimulators):
    def __init__(self, sim: Any, worlds: int) -> None:
        super().__init__(sim.mj_model, sim.wp_data, worlds)
        self.sim = sim

    def own_fields(self, world: int) -> Iterable[tuple[str, np.ndarray]]:
        return [(name, to_numpy(getattr(self.sim.model, name)[world])) for name in self.sim.expanded_fields]

    def forward(self) -> None:
        self.sim.forward()


class NewtonSimulators(WarpSimulators):
    """Newton holds the state and the model itself, and copies them to Warp before a step.

    A reset has therefore not reached Warp yet, so that copy is made here too, before anything is read.
    """

    def __init__(self, manager: Any, sim: Any, worlds: int) -> None:
        solver = manager._solver
        super().__init__(solver.mj_model, solver.mjw_data, worlds)
        self.manager = manager
        self.solver = solver
        self.sim = sim
        self._warp = importlib.import_module("warp")
        self._engine = importlib.import_module("mujoco_warp")
        self._model.opt.timestep = float(solver.mjw_model.opt.timestep.numpy()[0])

    def catch_up(self) -> None:
        solver = self.solver
        with self._warp.ScopedDevice(solver.model.device):
            for change in self.manager._model_changes:
                solver.notify_model_changed(change)
            solver._update_mjc_data(self.warp_data, solver.model, self.manager.get_state_0())
            self._engine.kinematics(solver.mjw_model, self.warp_data)

    def own_fields(self, world: int) -> Iterable[tuple[str, np.ndarray]]:
        for name in (*PARAMETERS, *FURTHER_FIELDS):
            rows = getattr(self.solver.mjw_model, name).numpy()
            if rows.size:
                yield name, rows[world % len(rows)]  # a field that all worlds share has one row

    def forward(self) -> None:
        state = self.manager.get_state_0()
        with self._warp.ScopedDevice(self.solver.model.device):
            self._engine.kinematics(self.solver.mjw_model, self.warp_data)
            self.solver._update_newton_state(self.solver.model, state, self.warp_data, state_prev=state)
        self.sim.forward()
