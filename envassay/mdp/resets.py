"""Draws a context for each episode and puts it into the simulator."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.variants import AXES, QUARTERS
from envassay.mdp import streams
from envassay.mdp.axes.base import EpisodeSetup
from envassay.mdp.bound_term import BoundTerm
from envassay.mdp.contexts import YAW, Contexts, X, Y, cells_of
from envassay.mdp.dynamics import Dynamics, Values
from envassay.mdp.layout import Layout
from envassay.mdp.user_code import UserCode
from envassay.sim.backend import Sim, select, write_pose
from envassay.terms.resets import CATALOGUE, DRAWS
from envassay.terms.rotations import about_z, multiply, rotate
from envassay.terms.state import Constants, Frame


def _square_cell(context: Tensor) -> Tensor:
    cells = cells_of(context)
    return cells[:, X] * QUARTERS + cells[:, Y]


class OracleStarts(NamedTuple):
    """States along the way to success, for some training episodes to start from."""

    share: float
    states: Frame
    """`qpos`, `ctrl` and the frame's fields that remember, each as (cells of the start square, states, ...)."""


class Resets:
    def __init__(
        self, sim: Sim, layout: Layout, code: UserCode, constants: Constants, starts: OracleStarts | None
    ) -> None:
        self.sim = sim
        self.layout = layout
        self.starts = starts
        scene = layout.scene
        model = layout.model
        gripper = layout.scene.embodiment.gripper
        self.terms = [
            BoundTerm(f"resets.{n}", term, CATALOGUE, code, constants) for n, term in scene.plan.resets.items()
        ]

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)

        self.contexts = Contexts(scene, sim.device)
        self.dynamics = Dynamics(sim, layout)
        self.steer: Callable[[Tensor, Tensor], Tensor] | None = None
        """A curriculum's say: from the drawn contexts and the episodes' keys to those that are used."""
        self.values: Values = {}
        """Of each world's present episode."""

        arm = scene.embodiment.arm.joints
        others = [model.joint(joint) for joint in layout.asset_joints]
        home = {joint.name: scene.design.placement.home[joint.name] for joint in arm}
        home |= {joint.name: float(np.clip(0, *joint.range)) if joint.limited[0] else 0.0 for joint in others}
        if travel := scene.travel:
            home[travel.joint] = travel.closed + travel.direction * travel.start
        self.home = {name: tensor(value).expand(sim.worlds) for name, value in home.items()}
        ranges = [joint.range for joint in arm] + [tuple(j.range) if j.limited[0] else None for j in others]
        self.limits = tensor([ends or (-torch.inf, torch.inf) for ends in ranges]).T
        addresses = layout.robot_qpos[: len(arm)] + [int(joint.qposadr[0]) for joint in others]
        self.addresses = tensor(addresses).long()
        self.servoed = tensor([joint.drive == "position" for joint in arm])
        self.pose = tensor([*model.qpos0, *[0] * (7 * layout.fixed)])
        self.jaw_length = self.pose[:0].expand(sim.worlds, -1)
        if gripper:
            jaws = gripper.open_joint_pos | (gripper.closed_joint_pos if scene.plan.fist else {})
            self.pose[layout.robot_qpos[len(arm) :]] = tensor([jaws[name] for name in gripper.open_joint_pos])
            self.jaw_length = tensor([gripper.openings[0 if scene.plan.fist else -1].length]).expand(sim.worlds, -1)

        self.object_quat = tensor(scene.object_quat)
        self.object_pos = tensor(scene.object_pos)
        self.centre = rotate(self.object_quat, tensor(model.body_ipos[layout.root_body]))
        self.place = self.object_pos[:2].expand(sim.worlds, -1)
        """Where each world's start square is."""
        self.beyond_limits = torch.zeros(sim.worlds, dtype=torch.bool, device=sim.device)
        """Whether a reset term ever asked for more than a joint's limits allow."""

    def draw(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """A context outside the held-out cells, and an index into the oracle's starts or −1 for the home pose."""
        context = self.contexts.draw(keys)
        context = self.steer(context, keys) if self.steer else context
        if self.starts is None:
            return context, torch.full_like(keys, -1)
        chance, distance = streams.uniform(keys, len(AXES) + 3)[:, -2:].T
        near = chance < self.starts.share
        # The oracle's starts were recorded in the middle of each cell, at the middle yaw and size.
        context[:, X:YAW] = torch.where(near[:, None], (cells_of(context)[:, X:] + 0.5) / QUARTERS, context[:, X:YAW])
        centred = [axis.name for axis in self.dynamics.axes if axis.centred_in_oracle_starts]
        for column in map(self.contexts.names.index, centred):
            context[:, column] = torch.where(near, 0.5, context[:, column])
        return context, torch.where(near, (distance * self.starts.states["qpos"].shape[1]).long(), -1)

    def apply(self, context: Tensor, approach: Tensor, keys: Tensor, mask: Tensor) -> None:
        values = self.contexts.values(context)
        (joints, place) = self._start(keys)
        self.values = dict(zip(self.contexts.names, values.T, strict=True))
        self.place = select(mask, place, self.place)
        self.beyond_limits |= mask & ~((joints - joints.clamp(*self.limits)).abs() < 1e-6).all(-1)
        joints = joints.clamp(*self.limits)
        self.sim.clear(mask)
        setup = self.dynamics.set(self.values, mask)

        pose = self.pose.repeat(self.sim.worlds, 1)
        pose[:, self.addresses] = joints
        pose[:, self.layout.object_pose : self.layout.object_pose + 7] = self.object_pose(setup)
        ctrl = torch.cat([joints[:, : len(self.servoed)] * self.servoed, self.jaw_length], -1)
        start = self.resumed(context, approach, {"qpos": pose, "ctrl": ctrl})
        write_pose(self.sim, start["qpos"], mask)
        self.sim.write("ctrl", start["ctrl"], mask)
        self.sim.forward(mask)

    def resumed(self, context: Tensor, approach: Tensor, fresh: Frame) -> Frame:
        """Each field as the oracle had it, in the worlds that start from one of its states."""
        if self.starts is None:
            return fresh
        which = (_square_cell(context), approach.clamp_min(0))
        states = self.starts.states
        return {name: select(approach >= 0, states[name][which], value) for name, value in fresh.items()}

    def _start(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        start = self.home | {"object_xy": self.object_pos[:2].expand(len(keys), -1)}
        for number, term in enumerate(self.terms):
            draw = streams.uniform(streams.derive(streams.derive(keys, streams.RESET_TERMS), number), DRAWS)
            changed = term.guarded(term.function, {name: value.clone() for name, value in start.items()}, draw)
            if not isinstance(changed, Mapping) or not all(
                name in start and isinstance(value, Tensor) and value.shape == start[name].shape
                for name, value in changed.items()
            ):
                message = f"should return a dict of tensors, shaped as it was given them, out of {', '.join(start)}"
                raise InputError("request.yaml", term.field, message)
            start |= {name: value.float() for name, value in changed.items()}
        return torch.stack([start[name] for name in self.home], -1), start["object_xy"]

    def object_pose(self, setup: EpisodeSetup) -> Tensor:
        """The object turns about its recorded centre of mass, and grows from the point on the table below it."""
        turn = about_z(setup.yaw)
        scale = setup.scale[:, None]
        position = self.object_pos + self.centre - rotate(turn, self.centre * scale)
        position[:, :2] += setup.offset + self.place - self.object_pos[:2]
        position[:, 2:] = self.object_pos[2] * scale
        return torch.cat([position, multiply(turn, self.object_quat)], -1)
