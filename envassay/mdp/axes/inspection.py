"""What a read-back may look at."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from envassay.mdp.environment import Environment


class Inspection:
    """This shows what an environment holds now, and leaves out the values that were drawn for it."""

    def __init__(self, env: "Environment") -> None:
        self.sim = env.sim
        self.layout = env.layout
        self.camera = env.camera
        self.latency = env.latency
        self.start_square = env.resets.place - env.resets.object_pos[:2]
        """How far a reset term moved each world's start square, as (worlds, 2) in metres."""

    def nominal(self, field: str) -> Tensor:
        """Return a field of the model as it was compiled, before any axis changed it."""
        return torch.tensor(getattr(self.sim.model, field), dtype=torch.float32, device=self.sim.device)

    def relative(self, field: str) -> Tensor:
        """Return each world's values of a model field, as factors of the nominal ones."""
        return self.sim.parameter(field) / self.nominal(field)
