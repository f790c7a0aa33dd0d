"""A mass that the robot carries: on a moving base, or else at its tool."""

from collections.abc import Iterator

import mujoco
import torch
from torch import Tensor

from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout


class Payload(SimulatedAxis, name="payload"):
    """It is a point mass at the carrying body's centre of mass, and so adds no inertia."""

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["body_mass"][:, self.layout.tool_body] += value

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        added = held.sim.parameter("body_mass") - held.nominal("body_mass")
        return added[:, held.layout.tool_body, None]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Read the weight that the joints have to hold, as a multiple of what one kilogram there would take."""
        model = experiment.sim.model
        data = mujoco.MjData(model)
        data.qpos[:] = experiment.sim.read("qpos")[0].cpu().numpy()
        mujoco.mj_fwdPosition(model, data)
        jacobian = torch.zeros(3, model.nv, dtype=torch.float64)
        mujoco.mj_jacBodyCom(model, data, jacobian.numpy(), None, experiment.layout.tool_body)
        per_kilogram = -(torch.tensor(model.opt.gravity) @ jacobian).float()
        held = experiment.computed("qfrc_bias").cpu()
        yield Shown("in the weight that is carried", held @ per_kilogram / per_kilogram.square().sum())

    @classmethod
    def apply_to_spec(cls, spec: mujoco.MjSpec, layout: Layout, value: float) -> None:
        spec.body(layout.model.body(layout.tool_body).name).mass += value
