"""Delays each world's controls on their way to the servos."""

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.sim.backend import Sim, select


class Latency:
    def __init__(self, sim: Sim, scene: Scene) -> None:
        self.sim = sim
        self.dt = scene.design.timing.dt
        longest = max(1, round(scene.axis("latency").range[1] / self.dt))
        self.sent = torch.zeros(sim.worlds, longest, sim.model.nu, device=sim.device)
        self.substeps = torch.zeros(sim.worlds, dtype=torch.long, device=sim.device)

    def reset(self, seconds: Tensor, mask: Tensor) -> None:
        self.substeps = torch.where(mask, (seconds / self.dt).round().long(), self.substeps)
        self.sent = select(mask, self.sim.read("ctrl")[:, None], self.sent)

    def rewind(self) -> None:
        """Put back the control that was last sent, since an action goes on from it and not from what last arrived."""
        self.sim.write("ctrl", self.sent[:, -1])

    def __call__(self, ctrl: Tensor) -> Tensor:
        """Send a step's controls, and return those that arrive during it. Both are (worlds, substeps, actuators)."""
        kept = self.sent.shape[1]
        line = torch.cat([self.sent, ctrl], 1)
        self.sent = line[:, -kept:]
        arriving = kept + torch.arange(ctrl.shape[1], device=ctrl.device) - self.substeps[:, None]
        return line.gather(1, arriving[..., None].expand_as(ctrl))
