"""MuJoCo's `discrete` integrator, out of an explicit Euler step of an engine that lacks it.

`discrete` takes every spring and damper at the end of the step. For a step h that is the same as an explicit step of
a changed model:
- A joint's damping grows by h × its stiffness, and its inertia by h × that damping. Its servo's gains count, unless
  the servo is at its limit.
- A constraint's spring, damper and softness are divided by f = 1 + h × damper + h² × spring.
The model is changed only while the engine steps, so resets and the framework's own events see the release's values.
"""

import mujoco
import torch
from torch import Tensor

from envassay.export.runtime.engine import Engine
from envassay.export.runtime.places import moments

CONSTRAINTS = ("geom", "pair", "jnt", "eq", "dof")


def changed_fields(model: mujoco.MjModel) -> list[str]:
    """The engine must hold these for each world."""
    constraints = [f"{kind}_{part}" for kind in CONSTRAINTS for part in ("solref", "solimp")]
    return [field for field in (*constraints, "dof_armature", "dof_damping") if getattr(model, field).size]


def explicit_constraint(solref: Tensor, solimp: Tensor, h: float, kind: str) -> tuple[Tensor, Tensor]:
    """The `solref` and `solimp` with which an explicit step gives the force of an implicit one."""
    first, second = solref.unbind(-1)
    ends = solimp[..., :2].clamp(mujoco.mjMINIMP, mujoco.mjMAXIMP)
    most = ends[..., 1]
    spring = torch.where(first > 0, 1 / (most * (first * second) ** 2), -first / most)
    damper = torch.where(first > 0, 2 / (most * first), -second / most)
    if kind in ("geom", "pair", "jnt"):  # a contact or limit is softened to what the step can resolve
        excess = torch.where(first > 0, h**2 * spring, 1).clamp_min(1)
        spring = spring / excess
        damper = damper / excess.sqrt()
    pull = h * spring * (kind != "dof")  # dry friction has no spring
    f = 1 + h * (damper + pull)
    ends = (1 / (1 + (1 / ends - 1) / f[..., None])).clamp_max(mujoco.mjMAXIMP)
    seconds = 2 * f / (ends[..., 1] * (damper + pull))
    ratio = (f / (ends[..., 1] * spring)).sqrt() / seconds
    return torch.stack([seconds, ratio], -1), torch.cat([ends, solimp[..., 2:]], -1)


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
        """Until the next `forward`. `load_joints` follows before each step."""
        if not self._released:
            self._released = {
                field: self.engine.parameter(field).clone() for field in changed_fields(self.engine.model)
            }
            for kind in self._kinds:
                fields = f"{kind}_solref", f"{kind}_solimp"
                changed = explicit_constraint(self._released[fields[0]], self._released[fields[1]], self.h, kind)
                for field, values in zip(fields, changed, strict=True):
                    self.engine.parameter(field).copy_(values)

    def load_joints(self) -> None:
        """For the present state and controls."""
        inertia, drag = self._loads(self._released["dof_damping"], self._within_limits())
        self.engine.parameter("dof_armature").copy_(self._released["dof_armature"] + inertia)
        self.engine.parameter("dof_damping").copy_(self._released["dof_damping"] + drag)

    def forward(self) -> None:
        self.apply()
        self.load_joints()
        self.engine.forward()
        for field, values in self._released.items():
            self.engine.parameter(field).copy_(values)
        self._released = {}

    def update_constants(self) -> None:
        """With the heavier joints, by which `discrete` also scales a constraint's softness."""
        engine = self.engine
        released = self.engine.parameter("dof_armature").clone()
        engine.parameter("dof_armature").add_(self._loads(engine.parameter("dof_damping"), True)[0])
        engine.written("dof_armature")
        engine.update_constants()
        engine.parameter("dof_armature").copy_(released)
        engine.written("dof_armature")

    def _loads(self, damping: Tensor, acting: Tensor | bool) -> tuple[Tensor, Tensor]:
        """What each joint gains in inertia and in damping."""
        _, spring, damper = self._bias()
        drag = self.h * (self._joint_springs - (spring * acting) @ self._shares)
        return self.h * (damping + drag - (damper * acting) @ self._shares), drag

    def _within_limits(self) -> Tensor:
        data = self.engine.data
        (bias, spring, damper) = self._bias()
        length = data("qpos")[:, self._coordinates] @ self._moments.T
        speed = data("qvel") @ self._moments.T
        pull = self.engine.parameter("actuator_gainprm")[..., 0] * data("ctrl").clamp(*self._controls)
        force = pull + bias + spring * length + damper * speed
        effort = force.clamp(*self._forces) @ self._moments
        held = (effort != effort.clamp(*self._efforts)).to(force.dtype) @ self._shares.T > 0
        return (force == force.clamp(*self._forces)) & ~held

    def _bias(self) -> tuple[Tensor, ...]:
        return self.engine.parameter("actuator_biasprm")[..., :3].unbind(-1)
