"""The reset catalogue.

A term is given the start so far, by joint name, and (worlds, 32) uniform numbers; it returns what it changes. Besides
the joints there is `object_xy`, to which the start square's offset is added afterwards.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from envassay.terms.observations import matching
from envassay.terms.state import Binding, Unavailable

DRAWS = 32
Start = Mapping[str, Tensor]


def joint_offset(start: Start, draw: Tensor, spread: Mapping[str, float]) -> Start:
    """Add a uniform offset to some joints. `spread` gives its half-width, by joint name or pattern."""
    joints = [name for name in start if name != "object_xy"]
    changed = {}
    for pattern, half_width in spread.items():
        for index in matching(joints, pattern):
            joint = joints[index]
            changed[joint] = start[joint] + half_width * (2 * draw[:, index % DRAWS] - 1)
    return changed


class LayoutPlacement:
    """The object starts at one of the layout's placements."""

    def bind(self, scene: Binding) -> None:
        if not scene.constants.placements:
            raise Unavailable("the asset has no layout; give one in measurements.yaml")
        self.placements = torch.tensor(scene.constants.placements, dtype=torch.float32, device=scene.device)

    def __call__(self, start: Start, draw: Tensor) -> Start:
        return {"object_xy": self.placements[(draw[:, 0] * len(self.placements)).long()]}


CATALOGUE: dict[str, Callable[..., object]] = {"joint_offset": joint_offset, "layout_placement": LayoutPlacement}
