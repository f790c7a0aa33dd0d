"""The stiffness of the asset's contacts."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Constraint
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import ASIDE, Experiment, NoGrasp, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim

TIME_CONSTANT = 0
"""Its column in MuJoCo's `solref`."""
NOMINAL_SECONDS = 0.01
"""The time constant that a scene is built with. An export carries this module, but not the one with `STIFF_SOLREF`."""


class ContactStiffness(SimulatedAxis, name="contact_stiffness"):
    """Stiffness goes with the inverse square of MuJoCo's time constant."""

    fields = ("geom_solref",)

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.geoms = self.indices(layout.object_geoms)

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["geom_solref"][:, self.geoms, TIME_CONSTANT] *= value.rsqrt()[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        return held.relative("geom_solref")[:, held.layout.object_geoms, TIME_CONSTANT] ** -2

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown | NoGrasp]:
        if not experiment.layout.fixed:
            yield Shown("on the table", _on_the_table(experiment))
        elif experiment.take_hold():
            yield Shown("at the jaws", _at_the_jaws(experiment))
        else:
            yield NoGrasp("contact stiffness at the jaws")

    @classmethod
    def admissible(cls, scene: Scene) -> Constraint:
        stiffest = math.pow(NOMINAL_SECONDS / (2 * scene.design.timing.dt), 2)
        reason = "a contact cannot settle in less than two physics steps"
        return Constraint(axis=cls.name, range=(0, max(1.0, stiffest)), reason=reason)


def _on_the_table(experiment: Experiment) -> Tensor:
    """Press the object equally deep into each table, which throws it out in proportion to the stiffness."""
    experiment.move_object(torch.tensor([ASIDE, 0, -0.005], device=experiment.sim.device))
    upwards = int(experiment.sim.model.body_dofadr[experiment.layout.root_body]) + 2
    return experiment.in_proportion(experiment.computed("qacc")[:, upwards])


def _at_the_jaws(experiment: Experiment) -> Tensor:
    """Compare how hard the jaws squeeze the handle, which is equally deep in them in every world."""
    experiment.sim.write("qvel", 0 * experiment.sim.read("qvel"))
    experiment.env.recompute()
    squeeze = experiment.env.frame["squeeze"]
    values = experiment.values
    gained = (squeeze - squeeze[0]) / (squeeze[-1] - squeeze[0]).clamp_min(1e-4 * squeeze[-1])
    return values[0] + gained * (values[-1] - values[0])
