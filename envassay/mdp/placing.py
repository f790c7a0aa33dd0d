"""Puts an object or a floating base at its start."""

import torch
from torch import Tensor

from envassay.mdp.axes.base import EpisodeSetup
from envassay.mdp.layout import Layout
from envassay.terms.rotations import about_z, multiply, rotate

POSE_SIZE = 7
"""A position and a quaternion."""
SOLE = 0.03
"""How far a sole may reach around its lowest point, in metres."""


class Placing:
    """An entity turns about its recorded centre of mass, and grows from the surface below it."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.entity = layout.focus
        self.columns = slice(layout.object_pose, layout.object_pose + POSE_SIZE)
        self.floor = layout.scene.floor
        self.pos = tensor(layout.start.pos)
        self.quat = tensor(layout.start.quat)
        self.centre = rotate(self.quat, tensor(layout.model.body_ipos[layout.root_body]))
        self.ground = layout.ground
        self.soles = None
        if layout.foot_sites:
            around = tensor([(0, 0, 0), (SOLE, 0, 0), (-SOLE, 0, 0), (0, SOLE, 0), (0, -SOLE, 0)])
            self.soles = (tensor(layout.at_home().site_xpos[layout.foot_sites])[:, None] - self.pos + around).flatten(
                0, 1
            )

    def pose(self, setup: EpisodeSetup, moved: Tensor, scale: Tensor) -> Tensor:
        """Give each world's pose. `moved` is how far a reset term has moved the start square."""
        turn = about_z(setup.yaws[self.entity])
        position = self.pos + self.centre - rotate(turn, self.centre * scale[:, None])
        position[:, :2] += setup.offsets[self.entity] + moved
        position[:, 2] = self.floor + (self.pos[2] - self.floor) * scale
        if self.soles is not None:  # on uneven ground, the highest foot touches it and the others come down
            position[:, 2] += self.ground(position[:, None] + rotate(turn[:, None], self.soles)).amax(-1)
        return torch.cat([position, multiply(turn, self.quat)], -1)
