"""How far the object's centre of mass lies from its recorded place, along the body's own axes."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import mujoco
import torch
from torch import Tensor

from envassay.manifests.inputs.axes import CENTRE_OF_MASS
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Constraint
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.axes.scale import scaled_centre
from envassay.mdp.layout import Layout
from envassay.terms.rotations import inverse, rotate


class CentreOfMass(SimulatedAxis):
    component: ClassVar[int]
    fields = ("body_ipos",)
    apply_last = True  # the shift is in metres at any size

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["body_ipos"][:, self.layout.object_body, self.component] += value

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        body = held.layout.object_body
        shift = held.sim.parameter("body_ipos")[:, body] - scaled_centre(held, body)
        return shift[:, cls.component, None]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        body = experiment.layout.object_body
        origin = experiment.sim.read("xpos")[:, body]
        centre = experiment.sim.read("xipos")[:, body]
        quat = experiment.sim.read("xquat")[:, body]
        yield Shown("in the body's frame", rotate(inverse(quat), centre - origin)[:, cls.component])

    @classmethod
    def admissible(cls, scene: Scene) -> Constraint:
        low, high = scene.bounds
        half = (high[cls.component] - low[cls.component]) / 2
        reason = "the centre of mass cannot move by more than half the asset's size"
        return Constraint(axis=cls.name, range=(-half, half), reason=reason)

    @classmethod
    def apply_to_spec(cls, spec: mujoco.MjSpec, layout: Layout, value: float) -> None:
        body = spec.body(layout.model.body(layout.object_body).name)
        body.ipos[cls.component] += value


class CentreOfMassX(CentreOfMass, name="centre_of_mass_x"):
    component = 0


class CentreOfMassY(CentreOfMass, name="centre_of_mass_y"):
    component = 1


class CentreOfMassZ(CentreOfMass, name="centre_of_mass_z"):
    component = 2


def centre_shift(values: Mapping[str, Tensor]) -> Tensor | None:
    """Return the three axes' values as (worlds, 3) in metres, or None if the scene has none of them."""
    if values.keys().isdisjoint(CENTRE_OF_MASS):
        return None
    unshifted = 0 * values["mass"]
    return torch.stack([values.get(name, unshifted) for name in CENTRE_OF_MASS], -1)
