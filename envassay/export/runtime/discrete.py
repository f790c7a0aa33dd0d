"""MuJoCo's `discrete` integrator, out of an explicit Euler step of an engine that lacks it.

`discrete` takes every spring and damper at the end of the step. For a step h that is the same as an explicit step of
a changed model:
- A joint's damping grows by h × its stiffness, and its inertia by h × that damping. Its servo's gains count, unless
  the servo is at its limit.
- A constraint's spring, damper and softness are divided by f = 1 + h × damper + h² × spring.
The model is changed only while the engine steps, so resets and the framework's own events see the release's values.
"""

from typing import NamedTuple

import mujoco
import torch
from torch import Tensor

from envassay.export.runtime.engine import Engine
from envassay.export.runtime.places import moments

CONSTRAINTS = ("geom", "pair", "jnt", "eq", "dof")


class Softness(NamedTuple):
    solref: Tensor
    solimp: Tensor


class _JointLoads(NamedTuple):
    """Each joint gains this much inertia and damping for a step."""

    inertia: Tensor
    damping: Tensor


class _Bias(NamedTuple):
    """An actuator's bias is `constant + spring × length + damper × speed`."""

    constant: Tensor
    spring: Tensor
    damper: Tensor


def changed_fields(model: mujoco.MjModel) -> list[str]:
    """List the model fields that a step changes. The engine must hold them for each world."""
    constraints = [f"{kind}_{part}" for kind in CONSTRAINTS for part in ("solref", "solimp")]
    return [field for field in (*constraints, "dof_armature", "dof_damping") if getattr(model, field).size]


def explicit_constraint(solref: Tensor, solimp: Tensor, h: float, kind: str) -> Softness:
    """Return the `solref` and `solimp` with which an explicit step gives the force of an implicit one."""
    first, second = solref.unbind(-1)
    ends = solimp[..., :2].clamp(mujoco.mjMINIMP, mujoco.mjMAXIMP)
    most = ends[..., 1]
    spring = torch.where(first > 0, 1 / (most * (first * second) ** 2), -first / most)
    damper = torch.where(first > 0, 2 / (most * first), -second / most)
    if kind in ("geom", "pair", "jnt"):  # a contact or limit is softened to what the step can resolve
        excess = torch.where(first > 0, h**2 * spring, 1).clamp_min(1)
        spring = spring / excess
        damper = damper / excess.sqrt()
    spring_seconds = 0.0 if kind == "dof" else h  # dry friction has no spring
    pull = spring_seconds * spring
    f = 1 + h * (damper + pull)
    ends = (1 / (1 + (1 / ends - 1) / f[..., None])).clamp_max(mujoco.mjMAXIMP)
    seconds = 2 * f / (ends[..., 1] * (damper + pull))
    ratio = (f / (ends[..., 1] * spring)).sqrt() / seconds
    return Softness(torch.stack([seconds, ratio], -1), torch.cat([ends, solimp[..., 2:]], -1))


class DiscreteStep:
    def __init__(self, engine: Engine, h: float) -> None:
        self.engine = engine
        self.h = h
        model = engine.model
        self._kinds = [kind for kind in CONSTRAINTS if getattr(model, f"{kind}_solref").size]
        self._released: dict[str, Tensor] = {}

        def tensor(values: object) -> Tensor:
            return engine.data("qpos").new_tensor(values)

        def limits(limited: object, ends: object) -> Tensor:
            return torch.where(tensor(limited).bool()[:, None], tensor(ends), tensor((-torch.inf, torch.inf))).T

        self._moments = tensor(moments(model))
        self._coordinates = tensor(model.jnt_qposadr[model.dof_jntid]).long()
        # A tendon couples its joints, which move alike, so each takes the sum of its row.
        self._shares = self._moments.abs() * self._moments.abs().sum(-1, keepdim=True)
        self._joint_springs = tensor(model.jnt_stiffness[model.dof_jntid])
        self._controls = limits(model.actuator_ctrllimited, model.actuator_ctrlrange)
        self._forces = limits(model.actuator_forcelimited, model.actuator_forcerange)
        self._efforts = limits(model.jnt_actfrclimited[model.dof_jntid], model.jnt_actfrcrange[model.dof_jntid])

    def apply(self) -> None:
        """Change the constraints, until the next `forward`. `load_joints` follows before each step."""
        if self._released:
            return
        self._released = {field: self.engine.parameter(field).clone() for field in changed_fields(self.engine.model)}
        for kind in self._kinds:
            solref = f"{kind}_solref"
            solimp = f"{kind}_solimp"
            changed = explicit_constraint(self._released[solref], self._released[solimp], self.h, kind)
            self.engine.parameter(solref).copy_(changed.solref)
            self.engine.parameter(solimp).copy_(changed.solimp)

    def load_joints(self) -> None:
        """Add the inertia and the damping that the present state and controls call for."""
        loads = self._loads(self._released["dof_damping"], self._within_limits())
        self.engine.parameter("dof_armature").copy_(self._released["dof_armature"] + loads.inertia)
        self.engine.parameter("dof_damping").copy_(self._released["dof_damping"] + loads.damping)

    def forward(self) -> None:
        self.apply()
        self.load_joints()
        self.engine.forward()
        for field, values in self._released.items():
            self.engine.parameter(field).copy_(values)
        self._released = {}

    def update_constants(self) -> None:
        """Recompute the constants with the heavier joints, by which `discrete` also scales a constraint's softness."""
        engine = self.engine
        released = self.engine.parameter("dof_armature").clone()
        loads = self._loads(engine.parameter("dof_damping"), acting=True)
        engine.parameter("dof_armature").add_(loads.inertia)
        engine.written("dof_armature")
        engine.update_constants()
        engine.parameter("dof_armature").copy_(released)
        engine.written("dof_armature")

    def _loads(self, damping: Tensor, acting: Tensor | bool) -> _JointLoads:
        """Return what each joint gains in inertia and in damping. Only the servos that are `acting` count."""
        bias = self._bias()
        drag = self.h * (self._joint_springs - (bias.spring * acting) @ self._shares)
        inertia = self.h * (damping + drag - (bias.damper * acting) @ self._shares)
        return _JointLoads(inertia, drag)

    def _within_limits(self) -> Tensor:
        data = self.engine.data
        bias = self._bias()
        length = data("qpos")[:, self._coordinates] @ self._moments.T
        speed = data("qvel") @ self._moments.T
        pull = self.engine.parameter("actuator_gainprm")[..., 0] * data("ctrl").clamp(*self._controls)
        force = pull + bias.constant + bias.spring * length + bias.damper * speed
        effort = force.clamp(*self._forces) @ self._moments
        saturated_joints = effort != effort.clamp(*self._efforts)
        drives_saturated_joint = saturated_joints.to(force.dtype) @ self._shares.T > 0
        return (force == force.clamp(*self._forces)) & ~drives_saturated_joint

    def _bias(self) -> _Bias:
        return _Bias(*self.engine.parameter("actuator_biasprm")[..., :3].unbind(-1))
