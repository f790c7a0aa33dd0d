"""What both frameworks' engines share: they run MuJoCo Warp."""

import copy
import itertools
import warnings
from typing import Any

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from mujoco_warp._src.types import OverflowType, vec6
from torch import Tensor

from envassay.sim.backend import Hits

# A solver that stops at its iteration limit has lost accuracy but no contact.
_FLAGS = [flag for flag in OverflowType if "ITERATIONS" not in flag.name]
WARN_EVERY = 100
"""Forward passes between looks at the flags on a GPU, which each look stalls."""
_PREFIXES = ("body_", "jnt_", "dof_", "geom_", "actuator_", "eq_", "tendon_", "pair_", "qpos")


class WarpEngine:
    def __init__(self, compiled: mujoco.MjModel, warp_model: Any, warp_data: Any) -> None:
        self.m = warp_model
        self.d = warp_data
        self.worlds = warp_data.nworld
        self.m.opt.warn_overflow = False  # it prints a line a world and step; `faults` counts them instead
        self.device = wp.to_torch(self.d.qpos).device
        self._views = dict[str, Tensor]()
        self.model = _as_it_runs(compiled, warp_model)
        self._bits = torch.tensor([int(flag) for flag in _FLAGS], device=self.device)
        self._counts = torch.zeros_like(self._bits)
        self._calls = itertools.count()

    def data(self, field: str) -> Tensor:
        if field not in self._views:
            self._views[field] = wp.to_torch(getattr(self.d, field))
        return self._views[field]

    def parameter(self, field: str) -> Tensor:
        return wp.to_torch(getattr(self.m, field))

    def count_faults(self) -> None:
        flags = self.data("overflow")
        self._counts = self._counts + (flags[:, None] & self._bits).ne(0).sum(0)
        if flags.is_cpu or next(self._calls) % WARN_EVERY == 0:
            for name in self.faults():
                warnings.warn(
                    f"MuJoCo Warp dropped contacts or constraints ({name}); raise nconmax and njmax", stacklevel=1
                )
        flags.zero_()

    def faults(self) -> dict[str, int]:
        return {flag.name.lower(): count for flag, count in zip(_FLAGS, self._counts.tolist(), strict=True) if count}

    def rays(self, origins: Tensor, directions: Tensor, ignoring: int = -1) -> Hits:
        """Cast the rays, which pass through the body `ignoring`."""
        starts = wp.from_torch(origins.contiguous(), wp.vec3)
        along = wp.from_torch(directions.contiguous(), wp.vec3)
        with wp.ScopedDevice(self.d.qpos.device):
            distance = wp.empty(starts.shape, dtype=float)
            geom = wp.empty(starts.shape, dtype=int)
            normal = wp.empty(starts.shape, dtype=wp.vec3)
            every_group = vec6(-1, -1, -1, -1, -1, -1)
            ignored_bodies = wp.full(starts.shape[1], ignoring)
            mjw.rays(self.m, self.d, starts, along, every_group, True, ignored_bodies, distance, geom, normal)
        return Hits(wp.to_torch(distance), wp.to_torch(geom).long(), wp.to_torch(normal))


def _as_it_runs(compiled: mujoco.MjModel, warp_model: Any) -> mujoco.MjModel:
    """Copy the model with the first world's values, since a framework goes on changing Warp's after compiling it."""
    model = copy.copy(compiled)
    for name, values in vars(warp_model).items():
        if name.startswith(_PREFIXES) and isinstance(values, wp.array) and values.size and hasattr(model, name):
            first = values.numpy()[0]
            own = getattr(model, name)
            if first.shape == own.shape:
                own[:] = first
    # These shortcuts held only for the compiled values.
    model.body_sameframe[:] = 0
    model.geom_sameframe[:] = 0
    model.opt.gravity = warp_model.opt.gravity.numpy()[0]
    return model
