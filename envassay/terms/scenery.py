"""What terms know of a scene's fixed geometry: frames on bodies, a target's shape, and the height of the ground."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class SiteOnBody(NamedTuple):
    body: int
    pos: tuple[float, ...] = (0.0, 0.0, 0.0)
    quat: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)


class TargetShape(NamedTuple):
    """The fields are those of the scene's record of its target, in metres."""

    entity: str
    rise: float
    rim: float
    room: float


class HeightMap:
    """The ground's height over a rectangle. It is sampled when it is first asked for, with rows along y."""

    def __init__(self, low: Sequence[float], high: Sequence[float], sample: Callable[[], list[list[float]]]) -> None:
        self._corners = (tuple(low), tuple(high))
        self._sample = sample
        self._on_device: dict[torch.device, tuple[Tensor, Tensor]] = {}

    def __call__(self, points: Tensor) -> Tensor:
        """Give the height below points of the shape (..., 2 or 3). Beyond the rectangle it is that of the edge."""
        if points.device not in self._on_device:
            tensors = (torch.tensor(values, dtype=torch.float32) for values in (self._corners, self._sample()))
            corners, heights = (tensor.to(points.device) for tensor in tensors)
            self._on_device[points.device] = (corners, heights[None, None])
        (low, high), heights = self._on_device[points.device]
        grid = (2 * (points[..., :2] - low) / (high - low) - 1).reshape(1, 1, -1, 2).float()
        sampled = torch.nn.functional.grid_sample(heights, grid, padding_mode="border", align_corners=True)
        return sampled.reshape(points.shape[:-1])
