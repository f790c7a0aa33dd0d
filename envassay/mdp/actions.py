"""A request's action terms side by side: from one action, each channel between −1 and 1, to every control."""

from typing import Protocol

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.robot import ARM
from envassay.manifests.inputs.terms import ActionTerm
from envassay.mdp.bound_term import BoundTerm, MirroredPart, unknown_term
from envassay.mdp.joint_actions import DRIVES, CustomAction, JointAction
from envassay.mdp.layout import Layout
from envassay.mdp.symmetries import joint_symmetry
from envassay.mdp.tool_actions import GRIP, GRIP_THRESHOLD, BaseVelocityAction, Grip, TaskSpaceAction, ToolSolver
from envassay.mdp.user_code import UserCode
from envassay.sim.backend import Sim
from envassay.terms.observations import matching
from envassay.terms.state import Constants, Frame, on_device

_WHOLE = {"task_space": ("position",), "base_velocity": ("velocity",), "gripper": ()}
"""Terms that take no joints or scales, and the actuators that they can command."""
_CATALOGUE = DRIVES | _WHOLE


class ArmAction(Protocol):
    size: int

    def controls(self, frame: Frame, before: Frame, action: Tensor) -> Tensor:
        """Return the controls of the term's joints, as (worlds, substeps or 1, joints)."""

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor: ...


def closing_field(group: str) -> str:
    """Name the field of the frame that says whether a group's gripper was last told to close."""
    return "gripper_closing" if group == ARM else f"gripper_closing:{group}"


def claimed_joints(scene: Scene) -> dict[str, list[int]]:
    """Return each term's joints. A joint has one term at most, and one that its actuator can follow."""
    joints = scene.embodiment.joints
    owners: dict[str, str] = {}
    claimed = {}
    for name, term in scene.plan.actions.items():
        field = f"actions.{name}"
        _check_term(field, term, scene)
        claimed[name] = _joints_of(field, term, scene)
        own_joints = [joints[index] for index in claimed[name]]
        parts = (
            [joint.name for joint in own_joints]
            if own_joints
            else [f"the gripper of {term.group}" if term.group else "the gripper"]
        )
        for part in parts:
            owner = owners.setdefault(part, name)
            if owner != name:
                raise InputError("request.yaml", field, f"{part} already has the action {owner!r}")
        drives = _CATALOGUE.get(term.term, ("position",))
        for joint in own_joints:
            if joint.drive not in drives:
                message = f"{term.term} needs the drive {' or '.join(drives)}, but {joint.name} has {joint.drive}"
                raise InputError("request.yaml", f"{field}.term", f"{message} in robot/embodiment.yaml")
    return claimed


def _check_term(field: str, term: ActionTerm, scene: Scene) -> None:
    """Refuse an unknown term, a key that means nothing to it, and a term for a part that the robot lacks."""
    if ":" not in term.term and term.term not in _CATALOGUE:
        raise unknown_term(field, term.term, _CATALOGUE)
    meaningful = _meaningful_keys(term)
    for key, value in term:
        if value not in (None, {}) and key not in meaningful:
            hint = "; its size is set under `action`" if term.term in _WHOLE else ""
            raise InputError("request.yaml", f"{field}.{key}", f"means nothing to {term.term}{hint}")
    groups = scene.embodiment.joint_groups
    if term.group and term.group not in groups:
        raise InputError("request.yaml", f"{field}.group", f"the robot's groups are {', '.join(groups)}")
    owner = f"the group {term.group}" if term.group else "the robot"
    if term.term == "gripper" and (term.group or ARM) not in scene.embodiment.grippers:
        raise InputError("request.yaml", f"{field}.term", f"{owner} has no gripper")
    has_tool = groups[term.group].tool if term.group else scene.embodiment.arm
    if term.term == "task_space" and not has_tool:
        raise InputError("request.yaml", f"{field}.term", f"{owner} has no tool to move")
    if term.term == "base_velocity" and scene.embodiment.base is None:
        raise InputError("request.yaml", f"{field}.term", "the robot has no base")


def _meaningful_keys(term: ActionTerm) -> set[str]:
    if ":" in term.term:
        return {"term", "symmetry", "joints", "group", "params"}
    if term.term in _WHOLE:
        return {"term", "symmetry"} if term.term == "base_velocity" else {"term", "symmetry", "group"}
    return set(dict(term)) - {"params"}


def _joints_of(field: str, term: ActionTerm, scene: Scene) -> list[int]:
    if term.term == "gripper":
        return []
    embodiment = scene.embodiment
    group = term.group or (ARM if term.term == "task_space" else None)
    columns = embodiment.columns_of(group) if group else list(range(len(embodiment.joints)))
    try:
        return [columns[index] for index in matching([embodiment.joints[each].name for each in columns], term.joints)]
    except ValueError as error:
        raise InputError("request.yaml", f"{field}.joints", f"{error}. Jaws take the term `gripper`") from None


class Actions:
    """A joint that no term claims keeps the control that its reset gave it."""

    def __init__(self, sim: Sim, layout: Layout, code: UserCode, constants: Constants) -> None:
        self.sim = sim
        self.scene = layout.scene
        self.solver = ToolSolver(sim, layout)
        self.grips = {group: Grip(sim, layout, group) for group in self.scene.embodiment.grippers}
        self.columns = claimed_joints(self.scene)
        self.servos = {name: tuple(layout.servos[each] for each in columns) for name, columns in self.columns.items()}
        self.custom: dict[str, BoundTerm] = {}
        self.terms: dict[str, ArmAction] = {}
        self.channels: dict[str, slice] = {}
        self.size = 0
        self.grip_channels: dict[str, int] = {}
        for name, term in self.scene.plan.actions.items():
            if term.term == "gripper":
                self.grip_channels[term.group or ARM] = self.size
            elif term.term == "task_space":
                self.terms[name] = TaskSpaceAction(ToolSolver(sim, layout, term.group or ARM), self.columns[name])
            elif term.term == "base_velocity":
                self.terms[name] = BaseVelocityAction(self.scene)
            elif term.term in DRIVES:
                self.terms[name] = JointAction(f"actions.{name}", term, self.columns[name], layout, self.solver)
            else:
                self.custom[name] = BoundTerm(f"actions.{name}", term, {}, code, constants)
                self.terms[name] = CustomAction(self.custom[name], self.columns[name], self.solver)
            size = self.terms[name].size if name in self.terms else 1
            self.channels[name] = slice(self.size, self.size + size)
            self.size += size

    @property
    def holding_channels(self) -> Tensor:
        """Mark the channels that say where to be rather than how to move, and so stay as they are at rest."""
        holding = torch.zeros(self.size, dtype=torch.bool)
        for name, term in self.scene.plan.actions.items():
            holding[self.channels[name]] = term.term in ("gripper", "position")
        return holding

    @property
    def grip_channel(self) -> int | None:
        return self.grip_channels.get(ARM)

    def starting(self, frame: Frame) -> Frame:
        """Note each tool's orientation at a reset, if the joints' starts vary. Steering it home would move the tool."""
        if self.scene.plan.setting != "bare":
            return {}
        solvers = [term.solver for term in self.terms.values() if isinstance(term, TaskSpaceAction)]
        return {solver.start_field: solver.tool(frame)[1] for solver in solvers}

    def closing(self, frame: Frame, action: Tensor) -> Frame:
        """Say for each gripper whether it is told to close. One without an action term stays as it started."""
        closing = {}
        for group, channel in self.grip_channels.items():
            grip = action[:, channel]
            field = closing_field(group)
            closing[field] = torch.where(grip.abs() > GRIP_THRESHOLD, grip > 0, frame[field])
        return closing

    def controls(self, frame: Frame, before: Frame, action: Tensor, closing: Frame) -> Tensor:
        """Return every control, as (worlds, substeps, actuators)."""
        ctrl = self.sim.read("ctrl")[:, None].repeat(1, self.scene.design.timing.decimation, 1)
        for name, term in self.terms.items():
            servos = on_device(self.servos[name], torch.long, ctrl.device)
            ctrl[..., servos] = term.controls(frame, before, action[:, self.channels[name]])
        for group, grip in self.grips.items():
            field = closing_field(group)
            ctrl[..., grip.servo] = grip(closing.get(field, frame[field]))
        return ctrl

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor:
        """Return the action that comes nearest to a scripted policy's intent."""
        parts = []
        for name in self.channels:
            if name in self.terms:
                parts.append(self.terms[name].express(frame, before, intent))
            else:  # a gripper's channel, of which a script works only the arm's
                parts.append(intent[:, GRIP] * (self.channels[name].start == self.grip_channel))
        return torch.cat(parts, -1)

    def towards(self, frame: Frame, before: Frame, targets: Tensor) -> Tensor:
        """Return the action that takes the driven joints to these positions. Terms in task space keep still."""
        steps = targets - frame["joint_pos"][:, : targets.shape[1]]
        action = targets.new_zeros(len(targets), self.size)
        for name, term in self.terms.items():
            if isinstance(term, JointAction | CustomAction):
                action[:, self.channels[name]] = term.move_joints(frame, before, steps)
        return action

    def mirrored_parts(self) -> list[MirroredPart]:
        parts = []
        for name, term in self.scene.plan.actions.items():
            symmetry = term.symmetry
            if symmetry is None and name in self.custom:
                symmetry = self.custom[name].own_symmetry()
            if symmetry is None and term.term in DRIVES:
                symmetry = joint_symmetry(self.scene, self.columns[name])
            channels = self.channels[name]
            parts.append(MirroredPart(f"actions.{name}", channels.stop - channels.start, symmetry))
        return parts
