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
        travel = experiment.scene.travel if experiment.layout.fixed else None
        masses = (
            _pushed_at_its_joint(experiment, travel)
            if travel
            else mass_in_the_air(experiment, float(experiment.values[-1]))
        )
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


def mass_in_the_air(experiment: Experiment, force: float) -> Tensor:
    """Divide the impulse of one physics step by the speed that it gives the centre of mass of the entity in focus."""
    sim = experiment.sim
    layout = experiment.layout
    pose = read_pose(sim)
    pose[:, layout.object_pose + 2] += 10  # clear of everything
    write_pose(sim, pose)
    experiment.pull(layout.object_body, pose.new_tensor([force, 0, 0]))
    sim.step(1)
    bodies = layout.asset_bodies
    # MuJoCo gives each body's velocity at the centre of mass of its tree.
    angular, linear = sim.read("cvel")[:, bodies].split(3, -1)
    arms = sim.read("xipos")[:, bodies] - sim.read("subtree_com")[:, layout.root_body, None]
    masses = sim.parameter("body_mass")[:, bodies]
    speeds = (linear + torch.linalg.cross(angular, arms))[..., 0]
    return force * experiment.scene.design.timing.dt * masses.sum(-1) / (masses * speeds).sum(-1)
