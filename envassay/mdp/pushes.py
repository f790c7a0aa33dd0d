"""Pushes a floating base now and then, by a sudden change of its horizontal velocity."""

import math

import torch
from torch import Tensor

from envassay.mdp import streams
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim

INTERVAL = 3.0
"""Seconds between pushes, or half of a short episode. The first comes up to a quarter of that later."""


class Pushes:
    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.sim = sim
        timing = layout.scene.design.timing
        self.interval = timing.steps(min(INTERVAL, timing.episode_seconds / 2))
        self.dof = int(layout.model.body_dofadr[layout.tool_body])
        self.speeds = torch.zeros(sim.worlds, device=sim.device)
        self._delays = torch.zeros(sim.worlds, dtype=torch.long, device=sim.device)

    def reset(self, speeds: Tensor, keys: Tensor, mask: Tensor) -> None:
        delays = streams.uniform(streams.derive(keys, streams.PUSHES), 1)[:, 0] * self.interval / 4
        self.speeds = torch.where(mask, speeds, self.speeds)
        self._delays = torch.where(mask, delays.long(), self._delays)

    def __call__(self, elapsed: Tensor, keys: Tensor, may_wait: bool) -> None:
        """Push the worlds whose time has come, each in a direction of its own."""
        due = (elapsed >= self.interval) & (elapsed % self.interval == self._delays)
        if may_wait and not due.any():
            return
        stream = streams.derive(streams.derive(keys, streams.PUSHES), elapsed)
        bearing = 2 * math.pi * streams.uniform(stream, 1)
        velocities = self.sim.read("qvel")
        velocities[:, self.dof : self.dof + 2] += self.speeds[:, None] * torch.cat([bearing.cos(), bearing.sin()], -1)
        self.sim.write("qvel", velocities, due)
