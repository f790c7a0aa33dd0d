"""The bearing of a ball in the asset's colour, which lies beside it on the table. Only the camera sees it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from envassay.mdp.axes.base import SimulatedAxis
from envassay.mdp.axes.colour import IN_THE_PICTURE
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.sim.backend import select
from envassay.terms.rotations import rotate

if TYPE_CHECKING:
    from envassay.mdp.camera import RayCamera


class Distractor(SimulatedAxis, name="distractor"):
    @classmethod
    def apply_to_camera(cls, camera: "RayCamera", value: Tensor, mask: Tensor) -> None:
        place = camera.sim.read("xipos")[:, camera.layout.root_body]
        place[:, :2] += camera.distance * torch.stack([value.cos(), value.sin()], -1)
        place[:, 2] = camera.layout.scene.floor + camera.radius
        camera.distractor = place if camera.distractor is None else select(mask, place, camera.distractor)

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        assert held.camera and held.camera.distractor is not None
        x, y, _ = (held.camera.distractor - held.sim.read("xipos")[:, held.layout.root_body]).T
        return torch.atan2(y, x)[:, None]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Read the distractor's bearing from the slope of the depth in the middle of the picture.

        The ring that the ball lies on is shrunk and held just before the lens, where no part of the robot can hide it.
        """
        camera = experiment.env.camera
        assert camera
        frame = experiment.env.frame
        bearing = cls.read_back(Inspection(experiment.env, experiment.layout))
        ahead = torch.cat([0.2 * bearing.cos(), 0.2 * bearing.sin(), torch.full_like(bearing, 1.2)], -1)
        camera.distractor = frame["camera_pos"] + rotate(frame["camera_quat"], camera.radius * ahead)
        middle = 4
        depth, _ = camera(2 * middle + 1, 2 * middle + 1)
        across = depth[:, middle, middle - 1] - depth[:, middle, middle + 1]
        down = depth[:, middle - 1, middle] - depth[:, middle + 1, middle]
        yield Shown(IN_THE_PICTURE, experiment.unwrapped(torch.atan2(down, across)))
