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
    tool_speed: Tensor
    joint_positions: Tensor
    joint_speeds: Tensor
    joint_efforts: Tensor


def effort_limits(layout: Layout) -> list[float]:
    joints = layout.scene.embodiment.arm.joints
    lowered = layout.scene.safety.max_joint_effort
    if unknown := set(lowered) - {joint.name for joint in joints}:
        raise InputError("robot/safety.yaml", "max_joint_effort", f"{min(unknown)!r} is not a joint of the arm")
    return [min(joint.servo.max_effort, lowered.get(joint.name, torch.inf)) for joint in joints]


class Monitors:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        scene = layout.scene
        joints = layout.scene.embodiment.arm.joints
        self.safety = scene.safety
        self.sizes = [6, 3, *[len(joints)] * 3]
        self.block = slice(first := layout.sensors[names.MONITORED], first + sum(self.sizes))
        low, high = tensor([scene.safety.workspace.low * 2, scene.safety.workspace.high * 2])[..., None]
        self.centre = (low + high) / 2
        self.half = (high - low) / 2
        self.low, self.high = tensor([joint.range or (-torch.inf, torch.inf) for joint in joints]).T[..., None]
        self.speeds = tensor([joint.max_speed for joint in joints])[:, None]
        self.efforts = SATURATION * tensor(effort_limits(layout))[:, None]

        # Each row sums some sensors' forces, over its limit: every pair alone, and the robot as a whole.
        contacts = layout.contacts()
        robot = scene.safety.max_contact_force
        asset = scene.safety.max_asset_force
        limit = {names.TABLE: robot, names.OBJECT: min(robot, asset)}
        sums = [([i], asset if body == names.OBJECT else limit[other]) for i, (body, other) in enumerate(layout.pairs)]
        sums += [(contacts["robot", other], limit[other]) for other in limit]
        self.sums = tensor([[(i in pairs) / most for i in range(len(layout.pairs))] for pairs, most in sums])
        self.forces = tensor([address + axis for address in layout.touch_sensors for axis in (1, 2, 3)]).long()
        allowed = [i for other in limit for i in contacts[names.GRIPPER, other] if scene.plan.may_touch]
        illegal = [i for other in limit for i in contacts["robot", other] if i not in allowed]
        self.illegal = torch.tensor([layout.touch_sensors[i] for i in illegal], dtype=torch.long, device=device)

    def split(self, sensors: Tensor, dim: int) -> MonitoredReadings:
        """Pick the monitored sensors out of all the scene's readings, which lie along `dim`."""
        block = sensors.narrow(dim, self.block.start, sum(self.sizes))
        return MonitoredReadings(*block.split(self.sizes, dim))

    def __call__(self, sensors: Tensor) -> tuple[Tensor, Tensor]:
        """Each monitor's peak over the substeps, as a share of its limit, and which failures occurred."""
        # With the worlds last, each reduction runs along contiguous memory, which is several times quicker.
        readings = sensors.flatten(1).T.contiguous().view(-1, sensors.shape[2], len(sensors))
        points, tool_speed, positions, speeds, efforts = self.split(readings, dim=1)
        forces = self.sums @ readings.index_select(1, self.forces).view(len(readings), self.sums.shape[1], -1)
        squares = forces.square_().unflatten(-1, (3, -1)).sum(-2)
        loads = torch.stack(
            [
                ((points - self.centre).abs().amax(0) / self.half).amax(0),
                (speeds.abs().amax(0) / self.speeds).amax(0),
                (efforts.abs().amax(0) / self.efforts).amax(0),
                squares.amax((0, 1)).sqrt(),
                tool_speed.abs().amax((0, 1)) / self.safety.max_tool_speed,
            ],
            -1,
        )
        beyond = (positions.amin(0) < self.low - LIMIT_SLACK) | (positions.amax(0) > self.high + LIMIT_SLACK)
        touched = readings.index_select(1, self.illegal).amax(0) > 0
        return loads, torch.cat([~(loads <= 1), beyond.any(0)[:, None], touched.any(0)[:, None]], -1)
