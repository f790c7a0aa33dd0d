"""Draws a context for each episode and puts it into the simulator."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.variants import AXES, QUARTERS
from envassay.manifests.inputs.robot import ARM
from envassay.mdp import streams
from envassay.mdp.bound_term import BoundTerm
from envassay.mdp.contexts import XY, Contexts, X, Y, cells_of
from envassay.mdp.dynamics import Dynamics, Values
from envassay.mdp.layout import Layout
from envassay.mdp.placing import POSE_SIZE, Placing
from envassay.mdp.user_code import UserCode
from envassay.sim.backend import Sim, select, write_pose
from envassay.terms.resets import CATALOGUE, DRAWS
from envassay.terms.state import Constants, Frame

UNLIMITED = (-torch.inf, torch.inf)


def _square_cell(context: Tensor) -> Tensor:
    """Number the cell of the start square in which each context lies."""
    cells = cells_of(context)
    return cells[:, X] * QUARTERS + cells[:, Y]


class OracleStarts(NamedTuple):
    """Some training episodes start from these states, which lie along the way to success."""

    share: float
    states: Frame
    """`qpos`, `ctrl` and the frame's fields that remember, each as (cells of the start square, states, ...)."""


class DrawnEpisodes(NamedTuple):
    context: Tensor
    approach: Tensor
    """An index into the oracle's starts, or −1 for the home pose."""


class _Start(NamedTuple):
    """What the reset terms make of the home pose."""

    joints: Tensor
    """The robot's, and then the asset's."""
    place: Tensor


def _home_pose(layout: Layout) -> dict[str, float]:
    """Return where each driven joint of the robot and of the asset starts, before any reset term."""
    scene = layout.scene
    home = {joint.name: scene.design.placement.home[joint.name] for joint in scene.embodiment.joints}
    for index in layout.asset_joints:
        joint = layout.model.joint(index)
        home[joint.name] = float(np.clip(0, *_limits(layout.model, index)))
    if travel := scene.travel:
        home[travel.joint] = travel.closed + travel.direction * travel.start
    return home


def _limits(model: mujoco.MjModel, joint: int) -> tuple[float, float]:
    low, high = model.jnt_range[joint]
    return (low, high) if model.jnt_limited[joint] else UNLIMITED


def _is_part_of(changed: object, start: Mapping[str, Tensor]) -> bool:
    """Check that a reset term returned tensors with the names and the shapes that it was given."""
    if not isinstance(changed, Mapping):
        return False
    return all(
        name in start and isinstance(value, Tensor) and value.shape == start[name].shape
        for name, value in changed.items()
    )


class Resets:
    def __init__(
        self, sim: Sim, layout: Layout, code: UserCode, constants: Constants, starts: OracleStarts | None
    ) -> None:
        self.sim = sim
        self.layout = layout
        self.starts = starts
        scene = layout.scene
        model = layout.model
        self.terms = [
            BoundTerm(f"resets.{name}", term, CATALOGUE, code, constants) for name, term in scene.plan.resets.items()
        ]

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)

        self.contexts = Contexts(scene, sim.device)
        self.dynamics = Dynamics(sim, layout)
        self.steer: Callable[[Tensor, Tensor], Tensor] | None = None
        """A curriculum's say: from the drawn contexts and the episodes' keys to those that are used."""
        self.values: Values = {}
        """Of each world's present episode."""

        arm = scene.embodiment.joints
        self.home = {name: tensor(value).expand(sim.worlds) for name, value in _home_pose(layout).items()}
        arm_limits = [joint.range or UNLIMITED for joint in arm]
        asset_limits = [_limits(model, joint) for joint in layout.asset_joints]
        self.limits = tensor(arm_limits + asset_limits).T
        addresses = layout.robot_qpos[: len(arm)] + model.jnt_qposadr[layout.asset_joints].tolist()
        self.addresses = tensor(addresses).long()
        self.servoed = tensor([joint.drive == "position" for joint in arm])
        pose = list(model.qpos0)
        if layout.fixed:  # a row of `read_pose` then ends with the asset's pose
            pose += [0] * POSE_SIZE
        self.pose = tensor(pose)
        self.servos = tensor(layout.servos).long()
        self.ctrl = self.pose.new_zeros(model.nu)
        for group, gripper in scene.embodiment.grippers.items():
            is_fist = scene.plan.fist and group == ARM
            jaws = gripper.open_joint_pos | (gripper.closed_joint_pos if is_fist else {})
            for name, position in jaws.items():
                self.pose[layout.robot_qpos[layout.joint_names.index(name)]] = position
            self.ctrl[layout.grip_servos[group]] = gripper.openings[0 if is_fist else -1].length
        self.placings = [Placing(each, sim.device) for each in layout.placed]
        self.object_xy = tensor(scene.object_pos[:2])
        self.joints = tensor([0.0] * len(self.home)).expand(sim.worlds, -1)
        """Where each world's joints start, before any axis moves them."""
        self.place = self.object_xy.expand(sim.worlds, -1)
        """Where each world's start square is."""
        self.beyond_limits = torch.zeros(sim.worlds, dtype=torch.bool, device=sim.device)
        """Whether a reset term ever asked for more than a joint's limits allow."""

    def draw(self, keys: Tensor) -> DrawnEpisodes:
        """Draw a context outside the held-out cells, and whether to start from one of the oracle's states."""
        context = self.contexts.draw(keys)
        if self.steer:
            context = self.steer(context, keys)
        if self.starts is None:
            return DrawnEpisodes(context, torch.full_like(keys, -1))
        # The context took the numbers before these two.
        chance, distance = streams.uniform(keys, len(AXES) + 3)[:, -2:].T
        near = chance < self.starts.share
        # The oracle's starts were recorded in the middle of each cell, at the middle yaw and size.
        middles = (cells_of(context)[:, XY] + 0.5) / QUARTERS
        context[:, XY] = torch.where(near[:, None], middles, context[:, XY])
        for axis in self.dynamics.axes:
            if axis.centred_in_oracle_starts:
                column = self.contexts.names.index(axis.name)
                context[:, column] = torch.where(near, 0.5, context[:, column])
        recorded = self.starts.states["qpos"].shape[1]
        return DrawnEpisodes(context, torch.where(near, (distance * recorded).long(), -1))

    def apply(self, context: Tensor, approach: Tensor, keys: Tensor, mask: Tensor) -> None:
        values = self.contexts.values(context)
        asked, place = self._start(keys)
        self.values = dict(zip(self.contexts.names, values.T, strict=True))
        self.place = select(mask, place, self.place)
        self.joints = select(mask, asked, self.joints)
        self.sim.clear(mask)
        setup = self.dynamics.set(self.values, mask)
        asked[:, : len(self.servos)] += setup.joint_offsets
        joints = asked.clamp(*self.limits)
        within_limits = ((asked - joints).abs() < 1e-6).all(-1)
        self.beyond_limits |= mask & ~within_limits
        pose = self.pose.repeat(self.sim.worlds, 1)
        pose[:, self.addresses] = joints
        for index, placing in enumerate(self.placings):
            is_first = index == 0
            moved = (self.place - self.object_xy) * is_first
            pose[:, placing.columns] = placing.pose(setup, moved, setup.scale**is_first)
        ctrl = self.ctrl.repeat(self.sim.worlds, 1)
        ctrl[:, self.servos] = joints[:, : len(self.servos)] * self.servoed
        start = self.resumed(context, approach, {"qpos": pose, "ctrl": ctrl})
        write_pose(self.sim, start["qpos"], mask)
        self.sim.write("ctrl", start["ctrl"], mask)
        self.sim.forward(mask)

    def resumed(self, context: Tensor, approach: Tensor, fresh: Frame) -> Frame:
        """Return each field as the oracle had it, in the worlds that start from one of its states."""
        if self.starts is None:
            return fresh
        which = (_square_cell(context), approach.clamp_min(0))
        states = self.starts.states
        return {name: select(approach >= 0, states[name][which], value) for name, value in fresh.items()}

    def _start(self, keys: Tensor) -> _Start:
        start = self.home | {"object_xy": self.object_xy.expand(len(keys), -1)}
        for number, term in enumerate(self.terms):
            stream = streams.derive(streams.derive(keys, streams.RESET_TERMS), number)
            copies = {name: value.clone() for name, value in start.items()}
            changed = term.guarded(term.function, copies, streams.uniform(stream, DRAWS))
            if not _is_part_of(changed, start):
                message = f"should return a dict of tensors, shaped as it was given them, out of {', '.join(start)}"
                raise InputError("request.yaml", term.field, message)
            start |= {name: value.float() for name, value in changed.items()}
        return _Start(torch.stack([start[name] for name in self.home], -1), start["object_xy"])
