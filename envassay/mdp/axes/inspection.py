"""What a read-back may look at."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from envassay.mdp.layout import Layout

if TYPE_CHECKING:
    from envassay.mdp.environment import Environment


class Inspection:
    """This shows what an environment holds now, and leaves out the values that were drawn for it."""

    def __init__(self, env: "Environment", layout: Layout) -> None:
        self.sim = env.sim
        self.layout = layout
        self.camera = env.camera
        self.latency = env.latency
        self.pushes = env.pushes
        self.joint_starts = env.resets.joints
        """Where the home pose and the reset terms put each driven joint."""
        is_first = layout.focus == env.layout.focus
        self.start_square = (env.resets.place - env.resets.object_xy) * is_first
        """How far a reset term moved each world's start square, as (worlds, 2) in metres."""

    def nominal(self, field: str) -> Tensor:
        """Return a field of the model as it was compiled, before any axis changed it."""
        return torch.tensor(getattr(self.sim.model, field), dtype=torch.float32, device=self.sim.device)

    def relative(self, field: str) -> Tensor:
        """Return each world's values of a model field, as factors of the nominal ones."""
        return self.sim.parameter(field) / self.nominal(field)
