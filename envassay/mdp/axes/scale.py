"""The size of a free rigid object."""

from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.assets.scene.variation import SHAPE_FIELDS, scaled_shapes
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Constraint, named
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import ASIDE, Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim, read_pose, write_pose
from envassay.terms.rotations import inverse

BARELY = 0.001
"""Metres by which the object is sunk into the table."""


class Scale(SimulatedAxis, name="scale"):
    """Each world takes the shapes of the nearest level, for which the scene was compiled with a copy of each mesh."""

    fields = ("body_ipos", *SHAPE_FIELDS)
    centred_in_oracle_starts = True

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        levels = layout.scene.axis(self.name).levels
        self.geoms = self.indices(layout.object_geoms)
        self.levels = torch.tensor(levels, device=sim.device)
        self.shapes = {
            field: torch.tensor(values, dtype=torch.float32, device=sim.device)
            for field, values in scaled_shapes(layout.model, layout.object_geoms, levels).items()
        }

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        model = setup.model
        factor = value[:, None]
        level = (factor - self.levels).abs().argmin(-1)
        for field, shapes in self.shapes.items():
            model[field][:, self.geoms] = shapes[level].view_as(model[field][:, self.geoms])
        model["body_inertia"][:, self.layout.object_body] *= factor**2
        model["body_ipos"][:, self.layout.object_body] *= factor
        setup.scale = value

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        """Compare a mesh's radius, or any other shape's size, with the nominal one."""
        model = held.sim.model
        radii = [_mesh_radius(model, mesh) for mesh in range(model.nmesh)]
        radius_of = torch.tensor([*radii, 1.0], device=held.sim.device)  # a geom without a mesh has the id −1
        meshes = held.sim.parameter("geom_dataid").long()
        by_mesh = radius_of[meshes] / radius_of[held.nominal("geom_dataid").long()]
        by_size = held.sim.parameter("geom_size").norm(dim=-1) / held.nominal("geom_size").norm(dim=-1)
        return torch.where(meshes >= 0, by_mesh, by_size)[:, held.layout.object_geoms]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Sink the object barely into the table: if it is too small it makes no contact, and if too large a deeper one.

        It stands on the side that is farthest from its origin, since a side through the origin is there at any size.
        """
        env = experiment.env
        low, high = experiment.scene.bounds
        sides = [(-low[axis], -1, axis) for axis in range(3)] + [(high[axis], 1, axis) for axis in range(3)]
        reach, sign, axis = max(sides)
        z_to_up = np.zeros(4)
        mujoco.mju_quatZ2Vec(z_to_up, -sign * np.eye(3)[axis])
        height = experiment.values * reach - BARELY

        pose = read_pose(experiment.sim)
        start = experiment.layout.object_pose
        pose[:, start] += ASIDE
        pose[:, start + 2] = height
        pose[:, start + 3 : start + 7] = inverse(pose.new_tensor(z_to_up))
        write_pose(experiment.sim, pose)
        env.recompute()
        depth = torch.where(env.state.contact("object", "table"), env.frame["penetration"], torch.nan)
        yield Shown("in the depth of a contact", (height + depth) / reach)

    @classmethod
    def admissible(cls, scene: Scene) -> Constraint | None:
        if not scene.grasp:
            return None
        reason = f"the grasp is {scene.grasp.width:.3f} m wide, and the gripper opens {scene.gripper.max_width:.3f} m"
        return Constraint(axis=cls.name, range=(0, scene.gripper.max_width / scene.grasp.width), reason=reason)

    @classmethod
    def apply_to_spec(cls, spec: mujoco.MjSpec, layout: Layout, value: float) -> None:
        body = spec.body(layout.model.body(layout.object_body).name)
        body.inertia = body.inertia * value**2
        body.ipos = body.ipos * value


def scaled_centre(held: Inspection, body: int) -> Tensor:
    """Return a body's recorded centre of mass in its own frame, at the size that each world holds."""
    centre = held.nominal("body_ipos")[body]
    if not named(held.layout.scene.axes, Scale.name):
        return centre.expand(held.sim.worlds, -1)
    return Scale.read_back(held)[:, :1] * centre


def _mesh_radius(model: mujoco.MjModel, mesh: int) -> float:
    """Return the root mean square of the vertices' distances from the mesh's origin."""
    start = model.mesh_vertadr[mesh]
    vertices = model.mesh_vert[start : start + model.mesh_vertnum[mesh]]
    return float((vertices**2).sum(-1).mean() ** 0.5)
