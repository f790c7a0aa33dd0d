"""The asset's mass."""

from collections.abc import Iterator

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Travel
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim, read_pose, write_pose


class AssetMass(SimulatedAxis, name="mass"):
    """Every body of the asset gets heavier by one factor, and its inertia follows."""

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.bodies = self.indices(layout.asset_bodies)

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        factor = value / setup.model["body_mass"][:, self.bodies].sum(-1)
        setup.model["body_inertia"][:, self.bodies] *= factor[:, None, None]
        setup.model["body_mass"][:, self.bodies] *= factor[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        return held.sim.parameter("body_mass")[:, held.layout.asset_bodies].sum(-1, keepdim=True)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        travel = experiment.scene.travel
        masses = _pushed_at_its_joint(experiment, travel) if travel else _pulled_in_the_air(experiment)
        yield Shown("under a known force", masses)


def _pushed_at_its_joint(experiment: Experiment, travel: Travel) -> Tensor:
    """Compare the speeds that one push gives the worlds, since a link's inertia about its joint is not its mass."""
    sim = experiment.sim
    heaviest = float(experiment.values[-1])
    dof = int(sim.model.joint(travel.joint).dofadr[0])
    away_from_the_stop = -1 if travel.start else 1
    push = torch.zeros(sim.worlds, sim.model.nv, device=sim.device)
    push[:, dof] = 1e3 * sim.model.dof_M0[dof] * travel.direction * away_from_the_stop
    sim.write("qfrc_applied", push)
    sim.step(1)
    speeds = sim.read("qvel")[:, dof]
    return heaviest * speeds[-1] / speeds


def _pulled_in_the_air(experiment: Experiment) -> Tensor:
    """Divide the impulse of one physics step by the speed that it gives."""
    sim = experiment.sim
    force = float(experiment.values[-1])  # gives the heaviest world 1 m/s²
    pose = read_pose(sim)
    pose[:, experiment.layout.object_pose + 2] += 10  # clear of everything
    write_pose(sim, pose)
    experiment.pull(experiment.layout.object_body, pose.new_tensor([force, 0, 0]))
    sim.step(1)
    experiment.env.recompute()
    return force * experiment.scene.design.timing.dt / experiment.env.frame["object_lin_vel"][:, 0]
