"""A request's action terms side by side: from one action, each channel between −1 and 1, to every control."""

from typing import Protocol

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.terms import ActionTerm
from envassay.mdp.bound_term import BoundTerm, mirror, unknown_term
from envassay.mdp.joint_actions import DRIVES, CustomAction, JointAction
from envassay.mdp.layout import Layout
from envassay.mdp.tool_actions import GRIP_THRESHOLD, BaseVelocityAction, Grip, TaskSpaceAction, ToolSolver
from envassay.mdp.user_code import UserCode
from envassay.sim.backend import Sim
from envassay.terms.observations import matching
from envassay.terms.state import Constants, Frame, on_device

_WHOLE = {"task_space": ("position",), "base_velocity": ("velocity",), "gripper": ()}
"""Terms that take no joints or scales, and the actuators that they can command."""


class ArmAction(Protocol):
    size: int

    def controls(self, frame: Frame, before: Frame, action: Tensor) -> Tensor:
        """(worlds, substeps or 1, joints)."""

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor: ...


def claimed_joints(scene: Scene) -> dict[str, list[int]]:
    """Each term's arm joints. A joint has one term at most, and one that its actuator can follow."""
    joints = scene.embodiment.arm.joints
    owners = dict[str, str]()
    claimed = {}
    for name, term in scene.plan.actions.items():
        field = f"actions.{name}"
        claimed[name] = _joints_of(field, term, scene)
        for joint in [joints[index].name for index in claimed[name]] or ["the gripper"]:
            if owners.setdefault(joint, name) != name:
                raise InputError("request.yaml", field, f"{joint} already has the action {owners[joint]!r}")
        drives = (DRIVES | _WHOLE).get(term.term, ("position",))
        for wrong in (joints[index] for index in claimed[name] if joints[index].drive not in drives):
            message = f"{term.term} needs the drive {' or '.join(drives)}, but {wrong.name} has {wrong.drive}"
            raise InputError("request.yaml", f"{field}.term", f"{message} in robot/embodiment.yaml")
    return claimed


def _joints_of(field: str, term: ActionTerm, scene: Scene) -> list[int]:
    embodiment = scene.embodiment
    if ":" not in term.term and term.term not in DRIVES | _WHOLE:
        raise unknown_term(field, term.term, DRIVES | _WHOLE)
    takes = {"joints", "params"} if ":" in term.term else set() if term.term in _WHOLE else set(dict(term)) - {"params"}
    for key in (key for key, value in term if value not in (None, {}) and key not in {*takes, "term", "symmetry"}):
        hint = "; its size is set under `action`" if term.term in _WHOLE else ""
        raise InputError("request.yaml", f"{field}.{key}", f"means nothing to {term.term}{hint}")
    if {"gripper": embodiment.gripper, "base_velocity": embodiment.base}.get(term.term, True) is None:
        raise InputError("request.yaml", f"{field}.term", f"the robot has no {term.term.partition('_')[0]}")
    try:
        return [] if term.term == "gripper" else matching([joint.name for joint in embodiment.arm.joints], term.joints)
    except ValueError as error:
        raise InputError("request.yaml", f"{field}.joints", f"{error}. Jaws take the term `gripper`") from None


class Actions:
    """A joint that no term claims keeps the control that its reset gave it."""

    def __init__(self, sim: Sim, layout: Layout, code: UserCode, constants: Constants) -> None:
        self.sim = sim
        self.scene = layout.scene
        self.solver = ToolSolver(sim, layout)
        self.grip = Grip(sim, self.scene) if self.scene.embodiment.gripper else None
        self.columns = claimed_joints(self.scene)
        self.custom = dict[str, BoundTerm]()
        self.terms: dict[str, ArmAction] = {}
        self.channels: dict[str, slice] = {}
        self.size = 0
        self.grip_channel = None
        for name, term in self.scene.plan.actions.items():
            if term.term == "gripper":
                self.grip_channel = self.size
            elif term.term in _WHOLE:
                self.terms[name] = (
                    TaskSpaceAction(self.solver) if term.term == "task_space" else BaseVelocityAction(self.scene)
                )
            elif term.term in DRIVES:
                self.terms[name] = JointAction(f"actions.{name}", term, self.columns[name], layout, self.solver)
            else:
                self.custom[name] = BoundTerm(f"actions.{name}", term, {}, code, constants)
                self.terms[name] = CustomAction(self.custom[name], self.columns[name], self.solver)
            size = self.terms[name].size if name in self.terms else 1
            self.channels[name], self.size = slice(self.size, self.size + size), self.size + size

    @property
    def holding_channels(self) -> Tensor:
        """Those that say where to be rather than how to move, and so stay as they are at rest."""
        holding = torch.zeros(self.size, dtype=torch.bool)
        for name, term in self.scene.plan.actions.items():
            holding[self.channels[name]] = term.term in ("gripper", "position")
        return holding

    def closing(self, frame: Frame, action: Tensor) -> Tensor:
        if self.grip_channel is None:
            return torch.full_like(frame["gripper_closing"], self.scene.plan.fist)
        grip = action[:, self.grip_channel]
        return torch.where(grip.abs() > GRIP_THRESHOLD, grip > 0, frame["gripper_closing"])

    def controls(self, frame: Frame, before: Frame, action: Tensor, closing: Tensor) -> Tensor:
        """(worlds, substeps, actuators)."""
        ctrl = self.sim.read("ctrl")[:, None].repeat(1, self.scene.design.timing.decimation, 1)
        for name, term in self.terms.items():
            columns = on_device(tuple(self.columns[name]), torch.long, ctrl.device)
            ctrl[..., columns] = term.controls(frame, before, action[:, self.channels[name]])
        if self.grip:
            ctrl[..., -1] = self.grip(closing)
        return ctrl

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor:
        """The action that comes nearest to a scripted policy's intent."""
        parts = (
            self.terms[n].express(frame, before, intent) if n in self.terms else intent[:, 6:] for n in self.channels
        )
        return torch.cat(list(parts), -1)

    def mirror(self, action: Tensor) -> Tensor:
        parts = []
        for name, term in self.scene.plan.actions.items():
            symmetry = term.symmetry or (self.custom[name].own_symmetry() if name in self.custom else None)
            parts.append((f"actions.{name}", self.channels[name].stop - self.channels[name].start, symmetry))
        return mirror(action, parts)
