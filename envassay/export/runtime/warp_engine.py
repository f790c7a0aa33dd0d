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
        if flags.is_cpu or not next(self._calls) % WARN_EVERY:
            for name in self.faults():
                warnings.warn(
                    f"MuJoCo Warp dropped contacts or constraints ({name}); raise nconmax and njmax", stacklevel=1
                )
        flags.zero_()

    def faults(self) -> dict[str, int]:
        return {flag.name.lower(): count for flag, count in zip(_FLAGS, self._counts.tolist(), strict=True) if count}

    def rays(self, origins: Tensor, directions: Tensor, ignoring: int = -1) -> Hits:
        """`ignoring` is a body."""
        start, along = (wp.from_torch(vectors.contiguous(), wp.vec3) for vectors in (origins, directions))
        with wp.ScopedDevice(self.d.qpos.device):
            found = [wp.empty(start.shape, dtype=kind) for kind in (float, int, wp.vec3)]
            mjw.rays(self.m, self.d, start, along, vec6(*[-1] * 6), True, wp.full(start.shape[1], ignoring), *found)
        distance, geom, normal = map(wp.to_torch, found)
        return Hits(distance, geom.long(), normal)


def _as_it_runs(compiled: mujoco.MjModel, warp_model: Any) -> mujoco.MjModel:
    """With the first world's values, since a framework goes on changing Warp's model after compiling it."""
    model = copy.copy(compiled)
    for name, values in vars(warp_model).items():
        if name.startswith(_PREFIXES) and isinstance(values, wp.array) and values.size and hasattr(model, name):
            first = values.numpy()[0]
            own = getattr(model, name)
            if first.shape == own.shape:
                own[:] = first
    model.body_sameframe[:] = model.geom_sameframe[:] = 0  # shortcuts that held only for the compiled values
    model.opt.gravity = warp_model.opt.gravity.numpy()[0]
    return model
