"""MuJoCo on CPU threads."""

from collections import Counter

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from envassay.sim.backend import VARIED_FIELDS, Hits, Inputs, Stepped

_WARNINGS = [mujoco.mjtWarning(i).name.removeprefix("mjWARN_").lower() for i in range(mujoco.mjtWarning.mjNWARNING)]
# An output is filled only by calls made after it was bound.
_OUTPUTS = (
    "xpos",
    "xquat",
    "xipos",
    "xanchor",
    "xaxis",
    "cvel",
    "subtree_com",
    "site_xpos",
    "site_xquat",
    "sensordata",
    "qfrc_actuator",
    "actuator_length",
)
# In the order in which MuJoCo packs them.
_INPUTS = {"ctrl": mujoco.mjtState.mjSTATE_CTRL, "xfrc_applied": mujoco.mjtState.mjSTATE_XFRC_APPLIED}
_WARNING_COUNT = 1
"""The column of a warning's statistics that says how often it was raised."""


def _ids(mask: Tensor | None) -> np.ndarray | None:
    return None if mask is None else mask.numpy()


class BatchSim:
    device = torch.device("cpu")

    def __init__(self, model: mujoco.MjModel, worlds: int, threads: int) -> None:
        self.model = model
        self.worlds = worlds
        self._batch = Batch(model, worlds, threads)
        self._faults: Counter[str] = Counter()
        self._data = {field: self._batch.bind(field) for field in (*_OUTPUTS, "time", "qpos", "qvel", "ctrl")}
        for field in VARIED_FIELDS:
            self._batch.expand(field)

    def _field(self, field: str) -> np.ndarray:
        return self._data[field] if field in self._data else self._batch.bind(field)

    def read(self, field: str) -> Tensor:
        return torch.from_numpy(self._field(field).astype(np.float32))

    def write(self, field: str, values: Tensor, mask: Tensor | None = None) -> None:
        rows = slice(None) if mask is None else mask.numpy()
        self._field(field)[rows] = values.numpy()[rows]

    def parameter(self, field: str) -> Tensor:
        values = self._batch.expanded(field)
        if values is None:
            values = np.repeat(getattr(self.model, field)[None], self.worlds, axis=0)
        return torch.from_numpy(values.astype(np.float32))

    def set_parameter(self, field: str, values: Tensor, mask: Tensor) -> None:
        self._batch.expand(field)[mask.numpy()] = values.numpy()[mask.numpy()]

    def update_constants(self, mask: Tensor) -> None:
        self._batch.set_const(_ids(mask))

    def clear(self, mask: Tensor) -> None:
        self._batch.reset(_ids(mask), stage=mujoco.mjtStage.mjSTAGE_NONE)

    def forward(self, mask: Tensor | None = None) -> None:
        self._batch.forward(_ids(mask))

    def step(self, substeps: int, needed: Tensor | None = None, inputs: Inputs | None = None) -> Stepped:
        diverged = np.zeros(self.worlds, bool)
        ids = _ids(needed)
        rows = slice(None) if ids is None else ids
        inputs = inputs or {}
        given = [field for field in _INPUTS if field in inputs]
        sensors = np.zeros((self.worlds, substeps + 1, self.model.nsensordata), np.float32)
        control = None
        if inputs:
            packed = torch.cat([inputs[field][:, :substeps].flatten(2) for field in given], -1)
            control = packed.double().numpy()[rows]
        try:
            spec = sum(int(_INPUTS[field]) for field in given)
            recorded = self._batch.rollout(substeps, control, control_spec=spec, record=["sensordata"], ids=ids)
            sensors[rows, :-1] = recorded["sensordata"]
            self._batch.forward(ids)
            sensors[:, -1] = self._data["sensordata"]
        except SimulationError as error:
            diverged[error.ids] = True
            self._faults["engine error"] += len(error.ids)
        counts = self._batch.warning[..., _WARNING_COUNT]
        if counts.any():
            # MuJoCo restarts a world that diverges; its warning counter is the only trace.
            diverged |= counts.any(axis=1)
            for name, count in zip(_WARNINGS, counts.sum(axis=0), strict=True):
                if count:
                    self._faults[name] += int(count)
            counts[:] = 0
        return Stepped(torch.from_numpy(diverged), torch.from_numpy(sensors))

    def save(self) -> np.ndarray:
        saved: np.ndarray = self._batch.state.copy()
        return saved

    def restore(self, saved: np.ndarray) -> None:
        self._batch.state[:] = saved
        self._batch.forward()
        self._batch.state[:] = saved  # the forward pass may have moved the solver's warm start

    def rays(self, origins: Tensor, directions: Tensor) -> Hits:
        found = self._batch.ray(origins.double().numpy(), directions.double().numpy(), normal=True)
        distance, geom, normal = map(torch.from_numpy, found)
        return Hits(distance.float(), geom.long(), normal.float())

    def faults(self) -> dict[str, int]:
        return dict(self._faults)
