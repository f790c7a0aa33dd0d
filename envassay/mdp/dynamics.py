"""Puts each world's values of the scene's axes into the simulator's model."""

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.mdp.axes.base import EpisodeSetup
from envassay.mdp.axes.catalogue import classes_of, in_order_of_application
from envassay.mdp.layout import Layout
from envassay.sim.backend import VARIED_FIELDS, Sim

Values = dict[str, Tensor]
"""By axis, one number a world."""


def further_fields(scene: Scene) -> list[str]:
    """Return the model's fields that the scene's axes change, besides the backend's `VARIED_FIELDS`."""
    return sorted({field for axis in classes_of(scene) for field in axis.fields})


class Dynamics:
    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.sim = sim
        self.nominal = {field: sim.parameter(field) for field in (*VARIED_FIELDS, *further_fields(layout.scene))}
        self.placed = [each.focus for each in layout.placed]
        self.joints = len(layout.driven_joints)
        self.axes = [axis(sim, axis.focus(layout)) for axis in in_order_of_application(layout.scene)]

    def set(self, values: Values, mask: Tensor) -> EpisodeSetup:
        """Give the masked worlds the model that their values ask for. The caller places the object from the result."""
        sim = self.sim
        setup = EpisodeSetup(
            model={field: nominal.clone() for field, nominal in self.nominal.items()},
            offsets={name: torch.zeros(sim.worlds, 2, device=sim.device) for name in self.placed},
            yaws={name: torch.zeros(sim.worlds, device=sim.device) for name in self.placed},
            joint_offsets=torch.zeros(sim.worlds, self.joints, device=sim.device),
            scale=torch.ones(sim.worlds, device=sim.device),
        )
        for axis in self.axes:
            axis.apply(setup, values[axis.name])
        for field, changed in setup.model.items():
            sim.set_parameter(field, changed, mask)
        sim.update_constants(mask)
        return setup
