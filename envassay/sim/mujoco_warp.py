"""MuJoCo Warp, on a GPU or on Warp's CPU device. Tensors alias Warp's arrays."""

from collections.abc import Sequence

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from mujoco_warp._src.types import vec6
from torch import Tensor

from envassay.sim.backend import DERIVED_FIELDS, VARIED_FIELDS, Hits, Inputs, SharedFieldError, Stepped, select
from envassay.sim.device import choose_device
from envassay.sim.room import Room, room_for
from envassay.sim.warp_graphs import Launcher, can_capture
from envassay.sim.warp_start import start_warp

# A solver that stops at its iteration limit has lost accuracy but no contact, and MuJoCo does not flag it either.
_HARMLESS = mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS
_FLAGS = [flag for flag in mjw.OverflowType if not flag & _HARMLESS]
_STATE_FIELDS = ("time", "qpos", "qvel", "act", "ctrl", "qacc_warmstart", "mocap_pos", "mocap_quat")
_SET_CONST_FIELDS = (
    *DERIVED_FIELDS,
    "geom_size",
    "geom_aabb",
    "geom_rbound",
    "geom_fluid",
    "dof_length",
    "eq_data",
    "actuator_acc0",
    "tendon_length0",
    "tendon_invweight0",
    "wrap_prm",
    "cam_pos0",
    "cam_poscom0",
    "cam_mat0",
    "light_pos0",
    "light_poscom0",
    "light_dir0",
)
"""All that `set_const` writes for a world. Where the worlds shared one, they would all get one world's value."""


class WarpSim:
    def __init__(
        self,
        model: mujoco.MjModel,
        worlds: int,
        varied: Sequence[str] = (),
        room: Room | None = None,
        capture: bool | None = None,
    ) -> None:
        """Allocate the worlds. By default the room suits the model, and graphs are captured on a GPU that can."""
        start_warp()
        self.model = model
        self.worlds = worlds
        self.device = torch.device(choose_device().device)
        self.room = room or room_for(model)
        self._per_world = {*VARIED_FIELDS, *varied, *_SET_CONST_FIELDS}
        warp_device = wp.get_device(str(self.device))
        if capture is None:
            capture = can_capture(warp_device)
        self.launcher = Launcher(warp_device, capture)
        with wp.ScopedDevice(warp_device):
            self._m = mjw.put_model(model, batch_sizes=dict.fromkeys(self._per_world, worlds))
            self._m.opt.warn_overflow = 0
            self._m.opt.contact_sensor_maxmatch = self.room.sensor_matches
            self._d = mjw.make_data(model, worlds, nconmax=self.room.contacts, njmax=self.room.constraints)
            self._clearing = wp.zeros(worlds, dtype=bool)
        self._bits = torch.tensor([int(flag) for flag in _FLAGS], device=self.device)
        self._counts = torch.zeros_like(self._bits)
        self._views: dict[wp.array, Tensor] = {}

    def _view(self, array: wp.array) -> Tensor:
        """Return the tensor that aliases one of the model's or the data's arrays."""
        if array not in self._views:
            self._views[array] = wp.to_torch(array)
        return self._views[array]

    def read(self, field: str) -> Tensor:
        return self._view(getattr(self._d, field)).clone()

    def write(self, field: str, values: Tensor, mask: Tensor | None = None) -> None:
        target = self._view(getattr(self._d, field))
        target.copy_(values if mask is None else select(mask, values, target))

    def parameter(self, field: str) -> Tensor:
        values = self._view(getattr(self._m, field))
        return values.expand(self.worlds, *values.shape[1:]).to(torch.float32, copy=True)

    def set_parameter(self, field: str, values: Tensor, mask: Tensor) -> None:
        if field not in self._per_world:
            raise SharedFieldError(field)
        target = self._view(getattr(self._m, field))
        target.copy_(select(mask, values, target))

    def update_constants(self, mask: Tensor) -> None:
        self.launcher.launch("set_const", lambda: mjw.set_const(self._m, self._d, restore=False))

    def clear(self, mask: Tensor) -> None:
        # The reset would erase what a forward pass has flagged since the last step.
        self._counts += self._tally(self._view(self._d.overflow) * mask)
        self._view(self._clearing).copy_(mask)
        self.launcher.launch("clear", lambda: mjw.reset_data(self._m, self._d, self._clearing))

    def forward(self, mask: Tensor | None = None) -> None:
        self.launcher.launch("forward", lambda: mjw.forward(self._m, self._d))

    def step(self, substeps: int, needed: Tensor | None = None, inputs: Inputs | None = None) -> Stepped:
        sensors = []
        for substep in range(substeps):
            for field, values in (inputs or {}).items():
                self.write(field, values[:, substep])
            self.launcher.launch("step", lambda: mjw.step(self._m, self._d))
            sensors.append(self.read("sensordata"))
        self.forward()
        overflow = self._view(self._d.overflow)
        flags = overflow if needed is None else overflow * needed
        self._counts += self._tally(flags)
        diverged = (flags & int(mjw.OverflowType.BADQACC)).ne(0)
        overflow.zero_()
        return Stepped(diverged, torch.stack([*sensors, self.read("sensordata")], 1))

    def save(self) -> dict[str, Tensor]:
        return {field: self.read(field) for field in _STATE_FIELDS if getattr(self._d, field).size}

    def restore(self, saved: dict[str, Tensor]) -> None:
        for field, values in saved.items():
            self.write(field, values)
        self.forward()
        self.write("qacc_warmstart", saved["qacc_warmstart"])

    def rays(self, origins: Tensor, directions: Tensor) -> Hits:
        starts = wp.from_torch(origins.contiguous(), wp.vec3)
        along = wp.from_torch(directions.contiguous(), wp.vec3)
        with wp.ScopedDevice(self.launcher.device):
            distance = wp.empty(starts.shape, dtype=float)
            geom = wp.empty(starts.shape, dtype=int)
            normal = wp.empty(starts.shape, dtype=wp.vec3)
            every_group = vec6(-1, -1, -1, -1, -1, -1)
            no_body_ignored = wp.full(starts.shape[1], -1)
            mjw.rays(self._m, self._d, starts, along, every_group, True, no_body_ignored, distance, geom, normal)
        return Hits(wp.to_torch(distance), wp.to_torch(geom).long(), wp.to_torch(normal))

    def faults(self) -> dict[str, int]:
        counts = self._counts + self._tally(self._view(self._d.overflow))
        return {flag.name.lower(): count for flag, count in zip(_FLAGS, counts.tolist(), strict=True) if count}

    def _tally(self, flags: Tensor) -> Tensor:
        """Count the worlds that have each of `_FLAGS`."""
        return (flags[:, None] & self._bits).ne(0).sum(0)
