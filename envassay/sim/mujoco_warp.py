"""MuJoCo Warp: CUDA graphs where there is a GPU, Warp's CPU device elsewhere. Tensors alias Warp's arrays."""

from collections.abc import Callable, Sequence

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from mujoco_warp._src.types import vec6
from torch import Tensor

from envassay.sim.backend import (
    CONSTRAINTS_PER_WORLD,
    CONTACTS_PER_WORLD,
    DERIVED_FIELDS,
    VARIED_FIELDS,
    Hits,
    Inputs,
    Stepped,
    select,
)

# A solver that stops at its iteration limit has lost accuracy but no contact, and MuJoCo does not flag it either.
_HARMLESS = mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS
_FLAGS = [flag for flag in mjw.OverflowType if not flag & _HARMLESS]
_SET_CONST_FIELDS = (*DERIVED_FIELDS, "tendon_invweight0", "actuator_acc0")


class WarpSim:
    def __init__(self, model: mujoco.MjModel, worlds: int, varied: Sequence[str] = ()) -> None:
        wp.config.log_level = wp.LOG_WARNING
        self.model, self.worlds = model, worlds
        self.device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
        self._graphs: dict[str, wp.Graph] = {}
        with wp.ScopedDevice(str(self.device)):
            batched = dict.fromkeys((*VARIED_FIELDS, *varied, *_SET_CONST_FIELDS), worlds)
            self._m = mjw.put_model(model, batch_sizes=batched)
            self._m.opt.warn_overflow = 0
            self._m.opt.contact_sensor_maxmatch = CONTACTS_PER_WORLD
            self._d = mjw.make_data(model, worlds, nconmax=CONTACTS_PER_WORLD, njmax=CONSTRAINTS_PER_WORLD)
            self._clearing = wp.zeros(worlds, dtype=bool)
        self._bits = torch.tensor([int(flag) for flag in _FLAGS], device=self.device)
        self._counts = torch.zeros_like(self._bits)

    def _launch(self, name: str, work: Callable[[], None]) -> None:
        with wp.ScopedDevice(str(self.device)):
            if self.device.type == "cpu":
                work()
                return
            if name not in self._graphs:
                with wp.ScopedCapture() as capture:
                    work()
                self._graphs[name] = capture.graph
            # Warp's stream synchronises with the default stream, on which torch works.
            wp.capture_launch(self._graphs[name])

    def read(self, field: str) -> Tensor:
        return wp.to_torch(getattr(self._d, field)).clone()

    def write(self, field: str, values: Tensor, mask: Tensor | None = None) -> None:
        target = wp.to_torch(getattr(self._d, field))
        target.copy_(values if mask is None else select(mask, values, target))

    def parameter(self, field: str) -> Tensor:
        return wp.to_torch(getattr(self._m, field)).to(torch.float32, copy=True)

    def set_parameter(self, field: str, values: Tensor, mask: Tensor) -> None:
        target = wp.to_torch(getattr(self._m, field))
        target.copy_(select(mask, values, target))

    def update_constants(self, mask: Tensor) -> None:
        self._launch("set_const", lambda: mjw.set_const(self._m, self._d))

    def clear(self, mask: Tensor) -> None:
        wp.to_torch(self._clearing).copy_(mask)
        self._launch("clear", lambda: mjw.reset_data(self._m, self._d, self._clearing))

    def forward(self, mask: Tensor | None = None) -> None:
        self._launch("forward", lambda: mjw.forward(self._m, self._d))

    def step(self, substeps: int, needed: Tensor | None = None, inputs: Inputs | None = None) -> Stepped:
        sensors = []
        for substep in range(substeps):
            for field, values in (inputs or {}).items():
                self.write(field, values[:, substep])
            self._launch("step", lambda: mjw.step(self._m, self._d))
            sensors.append(self.read("sensordata"))
        self.forward()
        overflow = wp.to_torch(self._d.overflow)
        flags = overflow if needed is None else overflow * needed
        self._counts += (flags[:, None] & self._bits).ne(0).sum(0)
        diverged = (flags & int(mjw.OverflowType.BADQACC)).ne(0)
        overflow.zero_()
        return Stepped(diverged, torch.stack([*sensors, self.read("sensordata")], 1))

    def rays(self, origins: Tensor, directions: Tensor) -> Hits:
        start, along = (wp.from_torch(vectors.contiguous(), wp.vec3) for vectors in (origins, directions))
        with wp.ScopedDevice(str(self.device)):
            found = [wp.empty(start.shape, dtype=kind) for kind in (float, int, wp.vec3)]
            mjw.rays(self._m, self._d, start, along, vec6(*[-1] * 6), True, wp.full(start.shape[1], -1), *found)
        distance, geom, normal = map(wp.to_torch, found)
        return Hits(distance, geom.long(), normal)

    def faults(self) -> dict[str, int]:
        return {flag.name.lower(): count for flag, count in zip(_FLAGS, self._counts.tolist(), strict=True) if count}
