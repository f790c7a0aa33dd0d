"""The safety monitors and the built-in failures, judged on the sensors of every physics substep."""

from typing import NamedTuple

import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.manifests.errors import InputError
from envassay.mdp.layout import Layout

LIMIT_SLACK = 0.002
"""Radians or metres past a recorded joint limit that count as beyond it."""
SATURATION = 1 + 1e-4
"""An actuator at its ceiling is within it, whatever the rounding."""


class MonitoredReadings(NamedTuple):
    """The sensors that the monitors watch, in the order in which the scene has them."""

    points: Tensor
    """The tool's position, and then the object's."""
    tool_velocity: Tensor
    joint_positions: Tensor
    joint_speeds: Tensor
    joint_efforts: Tensor


def effort_limits(layout: Layout) -> list[float]:
    joints = layout.scene.embodiment.arm.joints
    lowered = layout.scene.safety.max_joint_effort
    if unknown := set(lowered) - {joint.name for joint in joints}:
        raise InputError("robot/safety.yaml", "max_joint_effort", f"{min(unknown)!r} is not a joint of the arm")
    return [min(joint.servo.max_effort, lowered.get(joint.name, torch.inf)) for joint in joints]


def _force_sums(layout: Layout) -> list[list[float]]:
    """Return rows that each sum some pairs' forces, over their limit: every pair alone, and the robot as a whole."""
    safety = layout.scene.safety
    robot_limits = {
        names.TABLE: safety.max_contact_force,
        names.OBJECT: min(safety.max_contact_force, safety.max_asset_force),
    }

    def row(pairs: list[int], limit: float) -> list[float]:
        return [1 / limit if pair in pairs else 0.0 for pair in range(len(layout.pairs))]

    rows = []
    for pair, (body, other) in enumerate(layout.pairs):
        limit = safety.max_asset_force if body == names.OBJECT else robot_limits[other]
        rows.append(row([pair], limit))
    contacts = layout.contacts()
    for other, limit in robot_limits.items():
        rows.append(row(contacts["robot", other], limit))
    return rows


def _illegal_sensors(layout: Layout) -> list[int]:
    """Return the touch sensors of the robot's contacts, but for the hand's if the task may touch."""
    contacts = layout.contacts()
    sensors = []
    for other in (names.TABLE, names.OBJECT):
        allowed = contacts[names.GRIPPER, other] if layout.scene.plan.may_touch else []
        sensors += [layout.touch_sensors[pair] for pair in contacts["robot", other] if pair not in allowed]
    return sensors


class Monitors:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        scene = layout.scene
        joints = layout.scene.embodiment.arm.joints
        self.safety = scene.safety
        self.sizes = [6, 3, len(joints), len(joints), len(joints)]
        """How many readings each part of `MonitoredReadings` has."""
        first = layout.sensors[names.MONITORED]
        self.block = slice(first, first + sum(self.sizes))
        # The workspace comes twice: for the tool, and for the object.
        low, high = tensor([scene.safety.workspace.low * 2, scene.safety.workspace.high * 2])[..., None]
        self.centre = (low + high) / 2
        self.half = (high - low) / 2
        self.low, self.high = tensor([joint.range or (-torch.inf, torch.inf) for joint in joints]).T[..., None]
        self.speeds = tensor([joint.max_speed for joint in joints])[:, None]
        self.efforts = SATURATION * tensor(effort_limits(layout))[:, None]

        self.forces = tensor([address + axis for address in layout.touch_sensors for axis in (1, 2, 3)]).long()
        self.sums = tensor(_force_sums(layout))
        self.illegal = torch.tensor(_illegal_sensors(layout), dtype=torch.long, device=device)

    def split(self, sensors: Tensor, dim: int) -> MonitoredReadings:
        """Pick the monitored sensors out of all the scene's readings, which lie along `dim`."""
        block = sensors.narrow(dim, self.block.start, sum(self.sizes))
        return MonitoredReadings(*block.split(self.sizes, dim))

    def __call__(self, sensors: Tensor) -> tuple[Tensor, Tensor]:
        """Return each monitor's peak over the substeps, as a share of its limit, and which failures occurred."""
        # With the worlds last, each reduction runs along contiguous memory, which is several times quicker.
        readings = sensors.flatten(1).T.contiguous().view(-1, sensors.shape[2], len(sensors))
        points, tool_velocity, positions, speeds, efforts = self.split(readings, dim=1)
        forces = self.sums @ readings.index_select(1, self.forces).view(len(readings), self.sums.shape[1], -1)
        squares = forces.square_().unflatten(-1, (3, -1)).sum(-2)
        workspace_exit = ((points - self.centre).abs().amax(0) / self.half).amax(0)
        joint_speed = (speeds.abs().amax(0) / self.speeds).amax(0)
        torque = (efforts.abs().amax(0) / self.efforts).amax(0)
        contact_force = squares.amax((0, 1)).sqrt()
        tool_speed = tool_velocity.abs().amax((0, 1)) / self.safety.max_tool_speed
        loads = torch.stack([workspace_exit, joint_speed, torque, contact_force, tool_speed], -1)
        overloaded = ~(loads <= 1)  # written so that a NaN counts
        beyond = (positions.amin(0) < self.low - LIMIT_SLACK) | (positions.amax(0) > self.high + LIMIT_SLACK)
        touched = readings.index_select(1, self.illegal).amax(0) > 0
        return loads, torch.cat([overloaded, beyond.any(0)[:, None], touched.any(0)[:, None]], -1)
