"""Draws a context for each episode and puts it into the simulator."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.manifests.variants import AXES, CELL_AXES, QUARTERS, Variant, varies
from envassay.mdp import streams
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim, select
from envassay.terms.rotations import about_z, multiply, rotate

MASS, FRICTION, X, Y, YAW = range(len(AXES))


def cells_of(context: Tensor) -> Tensor:
    """(worlds, 4) quarter numbers."""
    return (context[:, :YAW] * QUARTERS).long().clamp_max(QUARTERS - 1)


def _square_cell(context: Tensor) -> Tensor:
    cells = cells_of(context)
    return cells[:, X] * QUARTERS + cells[:, Y]


def variant_contexts(variants: Sequence[Variant], episodes_each: int, seed: int) -> Tensor:
    """Uniform within each variant's cell."""
    cells = torch.tensor([variant.cell for variant in variants]).repeat_interleave(episodes_each, 0)
    contexts = streams.uniform(streams.derive(~torch.arange(len(cells)), seed), len(AXES))
    contexts[:, : len(CELL_AXES)] = (cells + 0.9999 * contexts[:, : len(CELL_AXES)]) / QUARTERS
    return contexts


class GraspStarts(NamedTuple):
    """States along the way to success, for some training episodes to start from."""

    share: float
    qpos: Tensor
    """(cells of the start square, states, nq), as are the other two."""
    ctrl: Tensor
    holding: Tensor


class Resets:
    """A context is one number between 0 and 1 for each of `AXES`."""

    def __init__(self, sim: Sim, layout: Layout, grasp_starts: GraspStarts | None) -> None:
        self.sim, self.layout, self.starts = sim, layout, grasp_starts
        scene, model = layout.scene, layout.model

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)

        axes = [scene.axis(name) for name in AXES]
        self.low, self.high = tensor([axis.range for axis in axes]).T
        self.varied = tensor([varies(axis) for axis in axes])
        self.home = tensor([scene.design.placement.home[joint.name] for joint in scene.embodiment.arm.joints])
        self.open_gripper = tensor(list(scene.embodiment.gripper.open_joint_pos.values())).expand(sim.worlds, -1)
        self.open_length = tensor([scene.embodiment.gripper.openings[-1].length]).expand(sim.worlds, -1)
        self.qpos0, self.object_quat = tensor(model.qpos0), tensor(scene.object_quat)
        self.robot_qpos = torch.tensor(layout.robot_qpos, device=sim.device)
        self.centre = rotate(self.object_quat, tensor(model.body_ipos[layout.object_body]))
        self.nominal_centre = tensor(scene.object_pos) + self.centre
        self.nominal = {field: sim.parameter(field) for field in ("body_mass", "body_inertia", "geom_friction")}
        self.object_geoms = torch.tensor(layout.object_geoms, device=sim.device)

    def draw(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """A context outside the held-out cells, and an index into the grasp starts or −1 for the home pose."""
        numbers = streams.uniform(keys, len(AXES) + 3)
        context, (shift, chance, distance) = numbers[:, : len(AXES)] * self.varied, numbers[:, len(AXES) :].T
        cells = cells_of(context)
        cells[:, Y] = cells[:, MASS] ^ cells[:, FRICTION] ^ cells[:, X] ^ (1 + (shift * (QUARTERS - 1)).long())
        context[:, Y] = (cells[:, Y] + 0.9999 * context[:, Y]) / QUARTERS
        if self.starts is None:
            return context, torch.full_like(keys, -1)
        near = chance < self.starts.share
        # The grasp starts were recorded in the middle of each cell.
        context[:, X:YAW] = torch.where(near[:, None], (cells[:, X:] + 0.5) / QUARTERS, context[:, X:YAW])
        context[:, YAW] = torch.where(near, 0.5, context[:, YAW])
        return context, torch.where(near, (distance * self.starts.qpos.shape[1]).long(), -1)

    def values(self, context: Tensor) -> Tensor:
        return torch.lerp(self.low, self.high, context)

    def apply(self, context: Tensor, approach: Tensor, mask: Tensor) -> None:
        values = self.values(context)
        self.sim.clear(mask)
        self.set_dynamics(values[:, MASS], values[:, FRICTION], mask)
        qpos, arm = self.qpos0.repeat(self.sim.worlds, 1), self.home.expand(self.sim.worlds, -1)
        qpos[:, self.robot_qpos] = torch.cat([arm, self.open_gripper], -1)
        qpos[:, self.layout.object_qpos : self.layout.object_qpos + 7] = self.object_pose(values)
        ctrl = torch.cat([arm, self.open_length], -1)
        if self.starts:
            which = _square_cell(context), approach.clamp_min(0)
            qpos, ctrl = (
                select(approach >= 0, self.starts.qpos[which], qpos),
                select(approach >= 0, self.starts.ctrl[which], ctrl),
            )
        self.sim.write("qpos", qpos, mask)
        self.sim.write("ctrl", ctrl, mask)
        self.sim.forward(mask)

    def holds(self, context: Tensor, approach: Tensor) -> Tensor:
        """Which worlds start with the object in the jaws."""
        if self.starts is None:
            return approach >= 0
        return (approach >= 0) & self.starts.holding[_square_cell(context), approach.clamp_min(0)]

    def object_pose(self, values: Tensor) -> Tensor:
        """The yaw turns the object about its centre of mass, wherever its frame's origin is."""
        turn = about_z(values[:, YAW])
        position = self.nominal_centre - rotate(turn, self.centre)
        position[:, :2] += values[:, X:YAW]
        return torch.cat([position, multiply(turn, self.object_quat)], -1)

    def set_dynamics(self, mass: Tensor, friction: Tensor, mask: Tensor) -> None:
        body = self.layout.object_body
        fields = {field: nominal.clone() for field, nominal in self.nominal.items()}
        fields["body_inertia"][:, body] *= (mass / self.nominal["body_mass"][:, body])[:, None]
        fields["body_mass"][:, body] = mass
        fields["geom_friction"][:, self.object_geoms, 0] = friction[:, None]
        for field, values in fields.items():
            self.sim.set_parameter(field, values, mask)
        self.sim.update_constants(mask)
