"""What an exported task asks of a framework's simulation."""

from typing import Protocol

import mujoco
import torch
from torch import Tensor

from envassay.export.runtime.places import Places
from envassay.sim.backend import Hits


class Engine(Protocol):
    """Arrays are live, have MuJoCo's names, and are in the framework's own order."""

    model: mujoco.MjModel
    places: Places
    worlds: int
    device: torch.device

    def data(self, field: str) -> Tensor: ...

    def parameter(self, field: str) -> Tensor: ...

    def written(self, field: str) -> None:
        """Take note that a data field or a parameter has been written to."""

    def sensors(self) -> Tensor:
        """Return the released scene's readings, as of the last step or forward pass."""

    def clear(self, mask: Tensor) -> None: ...

    def update_constants(self) -> None: ...

    def forward(self) -> None: ...

    def rays(self, origins: Tensor, directions: Tensor) -> Hits: ...

    def faults(self) -> dict[str, int]: ...
