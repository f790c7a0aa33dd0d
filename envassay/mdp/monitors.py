"""The safety monitors and the built-in failures, judged on the sensors of every physics substep."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.assets.scene.parts import Pair
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Scene
from envassay.mdp.layout import Layout

LIMIT_SLACK = 0.002
"""Radians or metres past a recorded joint limit that count as beyond it."""
SATURATION = 1 + 1e-4
"""An actuator at its ceiling is within it, whatever the rounding."""


class MonitoredReadings(NamedTuple):
    """The sensors that the monitors watch, in the order in which the scene has them."""

    points: Tensor
    """The position of each tool or moving base, and then of each of the task's objects."""
    tool_velocity: Tensor
    joint_positions: Tensor
    joint_speeds: Tensor
    joint_efforts: Tensor


def effort_limits(layout: Layout) -> list[float]:
    joints = layout.scene.embodiment.joints
    lowered = layout.scene.safety.max_joint_effort
    if unknown := set(lowered) - {joint.name for joint in joints}:
        raise InputError("robot/safety.yaml", "max_joint_effort", f"{min(unknown)!r} is not a joint of the robot")
    return [min(joint.servo.max_effort, lowered.get(joint.name, torch.inf)) for joint in joints]


def _force_sums(layout: Layout) -> list[list[float]]:
    """Return rows that each sum some pairs' forces, over their limit: every pair alone, and each robot as a whole."""
    safety = layout.scene.safety
    parts = layout.parts

    def limit_between(one: str, other: str) -> float:
        limits = [safety.max_contact_force] if one not in parts.others else []
        if not {one, other}.isdisjoint(layout.objects):
            limits.append(safety.max_asset_force)
        return min(limits, default=torch.inf)

    def row(pairs: list[int], limit: float) -> list[float]:
        return [1 / limit if pair in pairs else 0.0 for pair in range(len(layout.pairs))]

    rows = [row([column], limit_between(*pair)) for column, pair in enumerate(parts.outer_pairs)]
    for robot, other in product(parts.robots, [*parts.others, *parts.robots]):
        rows.append(row(layout.columns(robot, other), limit_between(robot, other)))
    return rows


def legal_contacts(scene: Scene) -> list[Pair]:
    """List what the robot may touch. A behaviour that may touch nothing keeps only the robot's contacts with itself."""
    if scene.safety.legal_contacts is not None:
        others = {
            names.OBJECT,
            names.TABLE,
            names.GROUND,
            *(each.name for each in scene.entities if each.kind != "robot"),
        }
        return [pair for pair in scene.safety.legal_contacts if scene.plan.may_touch or others.isdisjoint(pair)]
    if scene.embodiment.floating:
        return [(names.FEET, names.GROUND)]
    if not scene.plan.may_touch:
        return []
    touched = [scene.object, *scene.design.placement.objects, scene.support, scene.target and scene.target.entity]
    return [("robot" if scene.plan.setting == "hand" else names.GRIPPER, other) for other in touched if other]


def _illegal_counts(layout: Layout) -> list[int]:
    """Return a factor for each pair, by which its contacts count towards the illegal ones.

    A robot's contacts with itself are counted all together, and the legal ones among them are taken away again.
    """
    parts = layout.parts
    legal = legal_contacts(layout.scene)
    allowed = {column for pair in legal for column in layout.columns(*pair)}
    may_touch_each_other = ("robot", "robot") in legal
    factors = dict.fromkeys(layout.pairs, 0)
    for column, (one, other) in enumerate(parts.outer_pairs):
        is_legal = column in allowed or (other in parts.robots and may_touch_each_other)
        factors[one, other] = int(one not in parts.others and not is_legal)
    if layout.scene.safety.legal_contacts is not None:
        for robot, pairs in parts.legal_inner_pairs(legal).items():
            factors[robot, robot] += 1
            for pair in pairs:
                factors[pair] -= 1
    return list(factors.values())


class Monitors:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        scene = layout.scene
        joints = layout.scene.embodiment.joints
        self.safety = scene.safety
        points = len(layout.watched_sites) + len(layout.objects)
        self.sizes = [3 * points, 3 * len(layout.watched_sites), len(joints), len(joints), len(joints)]
        """How many readings each part of `MonitoredReadings` has."""
        first = layout.sensors[names.MONITORED]
        self.block = slice(first, first + sum(self.sizes))
        low, high = tensor([scene.safety.workspace.low * points, scene.safety.workspace.high * points])[..., None]
        self.centre = (low + high) / 2
        self.half = (high - low) / 2
        self.low, self.high = tensor([joint.range or (-torch.inf, torch.inf) for joint in joints]).T[..., None]
        self.speeds = tensor([joint.max_speed for joint in joints])[:, None]
        self.efforts = SATURATION * tensor(effort_limits(layout))[:, None]

        self.forces = tensor([address + axis for address in layout.touch_sensors for axis in (1, 2, 3)]).long()
        self.sums = tensor(_force_sums(layout))
        self.counts = tensor(layout.touch_sensors).long()
        self.illegal = tensor(_illegal_counts(layout))

    def split(self, sensors: Tensor, dim: int) -> MonitoredReadings:
        """Pick the monitored sensors out of all the scene's readings, which lie along `dim`."""
        block = sensors.narrow(dim, self.block.start, sum(self.sizes))
        return MonitoredReadings(*block.split(self.sizes, dim))

    @torch.inference_mode()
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
        touched = (self.illegal @ readings.index_select(1, self.counts)).amax(0) > 0
        return loads, torch.cat([overloaded, beyond.any(0)[:, None], touched[:, None]], -1)
