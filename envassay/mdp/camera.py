"""The robot's camera, as a ray a pixel. It needs no OpenGL and sees the shapes that collide."""

import math

import torch
from torch import Tensor

from envassay.assets import names
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim
from envassay.terms.rotations import rotate

AMBIENT = 0.3


class RayCamera:
    def __init__(self, sim: Sim, layout: Layout) -> None:
        assert layout.scene.embodiment.camera
        self.sim, self.site = sim, layout.model.site(names.CAMERA_SITE).id
        self.half_width = math.tan(layout.scene.embodiment.camera.fov / 2)
        self.colours = torch.tensor(layout.model.geom_rgba[:, :3], device=sim.device)

    def __call__(self, width: int, height: int) -> tuple[Tensor, Tensor]:
        """A ray that meets nothing gives infinite depth and black."""
        down, across = (
            (torch.arange(side, device=self.sim.device) + 0.5 - side / 2) * 2 * self.half_width / width
            for side in (height, width)
        )
        pixels = torch.nn.functional.pad(torch.cartesian_prod(down, across).flip(-1), (0, 1), value=1)
        lengths = pixels.norm(dim=-1)
        directions = rotate(self.sim.read("site_xquat")[:, [self.site]], pixels / lengths[:, None])
        hits = self.sim.rays(self.sim.read("site_xpos")[:, [self.site]].expand_as(directions), directions)
        lit = (AMBIENT + (1 - AMBIENT) * (hits.normal * directions).sum(-1).abs()) * (hits.geom >= 0)
        depth = torch.where(hits.geom >= 0, hits.distance / lengths, torch.inf)
        return depth.view(-1, height, width), (self.colours[hits.geom] * lit[..., None]).view(-1, height, width, 3)
