"""Joint-space actions: the catalogue's five, and the user's own."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import ArmJoint
from envassay.manifests.inputs.terms import ActionTerm, PerJoint
from envassay.mdp.bound_term import BoundTerm
from envassay.mdp.layout import Layout
from envassay.mdp.tool_actions import ToolSolver
from envassay.terms.state import Frame

DRIVES = {
    "position_delta": ("position",),
    "smoothed_position_delta": ("position",),
    "position": ("position",),
    "velocity": ("velocity", "position"),
    "effort": ("effort",),
}
"""The actuators that each term can command."""


class Coefficients(NamedTuple):
    """Each joint is commanded action × scale + offset."""

    scales: list[float]
    offsets: list[float]


def coefficients(field: str, term: ActionTerm, joints: list[ArmJoint], home: dict[str, float]) -> Coefficients:
    """Return each joint's scale and offset, and refuse a key that means nothing to the term."""
    scales = _per_joint(f"{field}.scale", term.scale, joints)
    if not all(scales):
        raise InputError("request.yaml", f"{field}.scale", "is required for every joint, and cannot be zero")
    delta = term.term.endswith("delta")
    meaningless = ("offset", "use_default_offset") if delta else ("baseline_delta",)
    for key in meaningless:
        if getattr(term, key) is not None:
            raise InputError("request.yaml", f"{field}.{key}", f"means nothing to {term.term}")
    if delta:
        return Coefficients(scales, _per_joint(f"{field}.baseline_delta", term.baseline_delta, joints))
    offsets = _per_joint(f"{field}.offset", term.offset, joints)
    if term.use_default_offset or (term.use_default_offset is None and term.offset is None):
        offsets = [home[joint.name] if term.term == "position" else 0.0 for joint in joints]
    return Coefficients(scales, offsets)


def _per_joint(field: str, given: PerJoint | None, joints: list[ArmJoint]) -> list[float]:
    """Turn one number, or numbers by joint name, into a number for each joint. One that is not given is 0."""
    if not isinstance(given, dict):
        return [given or 0.0] * len(joints)
    unknown = set(given) - {joint.name for joint in joints}
    if unknown:
        raise InputError("request.yaml", field, f"{min(unknown)!r} is not one of this term's joints")
    return [given.get(joint.name, 0.0) for joint in joints]


class JointAction:
    def __init__(self, field: str, term: ActionTerm, columns: list[int], layout: Layout, solver: ToolSolver) -> None:
        scene = layout.scene
        self.kind = term.term
        self.solver = solver
        self.size = len(columns)
        self.columns = torch.tensor(columns, device=solver.low.device)
        self.period = scene.design.timing.period
        joints = [scene.embodiment.joints[i] for i in columns]
        scales, offsets = coefficients(field, term, joints, scene.design.placement.home)
        for joint, scale, offset in zip(joints, scales, offsets, strict=True):
            self._refuse_beyond_limit(field, joint, offset - abs(scale), offset + abs(scale))
        self.scale, self.offset = solver.low.new_tensor([scales, offsets])
        self.servoed = solver.low.new_tensor([joint.drive == "position" for joint in joints]).bool()
        self.inertia = solver.low.new_tensor(_home_inertia(layout)[np.ix_(columns, columns)])

    def _refuse_beyond_limit(self, field: str, joint: ArmJoint, low: float, high: float) -> None:
        if self.kind == "position":
            what = "a position"
            least, most = joint.range or (-np.inf, np.inf)
        elif self.kind == "velocity":
            what = "a speed"
            least, most = -joint.max_speed, joint.max_speed
        elif self.kind == "effort":
            what = "an effort"
            least, most = -joint.servo.max_effort, joint.servo.max_effort
        else:
            what = "a move in one step"
            step = joint.max_speed * self.period
            least, most = -step, step
        if low < least - 1e-9 or high > most + 1e-9:
            message = f"commands {joint.name} {what} from {low:.4g} to {high:.4g}, beyond its {least:.4g} to {most:.4g}"
            raise InputError("request.yaml", f"{field}.scale", message)

    def controls(self, frame: Frame, before: Frame, action: Tensor) -> Tensor:
        solver = self.solver
        value = (action * self.scale + self.offset)[:, None]
        if self.kind in ("position", "effort"):
            return value
        if self.kind == "velocity":
            ahead = value * (solver.lags[self.columns] + solver.times)
        elif self.kind == "smoothed_position_delta":
            ahead = value * solver.times / self.period
        else:
            ahead = value
        target = frame["joint_pos"][:, None, self.columns] + ahead
        target = target.clamp(solver.low[self.columns], solver.high[self.columns])
        return torch.where(self.servoed, target, value)

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor:
        return self.move_joints(frame, before, self.solver.step(frame, intent))

    def move_joints(self, frame: Frame, before: Frame, steps: Tensor) -> Tensor:
        """Return the action that moves this term's joints by their `steps`, which cover every driven joint."""
        step = steps[:, self.columns]
        if self.kind == "position":
            return (frame["joint_pos"][:, self.columns] + step - self.offset) / self.scale
        # About two thirds of a step in a period is what a position servo covers.
        wanted = step if self.kind.endswith("delta") else 0.65 * step / self.period
        if self.kind == "effort":
            wanted = (wanted - frame["joint_vel"][:, self.columns]) / self.period @ self.inertia
        return _within_range((wanted - self.offset) / self.scale)


def _within_range(action: Tensor) -> Tensor:
    """Shrink an action until every channel lies between −1 and 1, which keeps its direction."""
    return action / action.abs().amax(-1, keepdim=True).clamp_min(1)


def _home_inertia(layout: Layout) -> np.ndarray:
    """Return the robot's joint-space inertia matrix at the home pose."""
    model = layout.model
    data = layout.at_home()
    dofs = layout.robot_dofs[: len(layout.driven_joints)]
    rows = np.zeros((len(dofs), model.nv))
    for row, unit in zip(rows, np.eye(model.nv)[dofs], strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return rows[:, dofs]


class CustomAction:
    """The user's `term(state, action)` gives its joints' target positions, which are kept within their limits."""

    def __init__(self, term: BoundTerm, columns: list[int], solver: ToolSolver) -> None:
        self.term = term
        self.columns = torch.tensor(columns, device=solver.low.device)
        self.solver = solver
        self.size: int = getattr(term.owner, "size", len(columns))

    def controls(self, frame: Frame, before: Frame, action: Tensor) -> Tensor:
        targets = self.term.rows(len(self.columns), frame, before, action.clone())
        return targets.clamp(self.solver.low[self.columns], self.solver.high[self.columns])[:, None]

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor:
        return self.move_joints(frame, before, self.solver.step(frame, intent))

    def move_joints(self, frame: Frame, before: Frame, steps: Tensor) -> Tensor:
        """Find the action by least squares on the term's slope, so that the term needs no inverse of its own."""
        targets = frame["joint_pos"][:, self.columns] + steps[:, self.columns]
        # Each channel is set to a half alone, and then none is.
        nudges = 0.5 * torch.eye(self.size + 1, self.size, device=steps.device)[:, None].expand(-1, len(steps), -1)
        *nudged, origin = (self.term.rows(len(self.columns), frame, before, nudge.clone()) for nudge in nudges)
        slope = 2 * (torch.stack(nudged, -1) - origin[..., None])
        inverse = torch.linalg.pinv(slope.nan_to_num(0, 0, 0))
        return _within_range((inverse @ (targets - origin)[..., None])[..., 0])
