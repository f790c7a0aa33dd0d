"""Splits a robot's joints into an arm and a gripper, and reads or proposes a servo for each."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.importers.actuators import Actuator, actuator_on
from envassay.assets.scene.parts import subtree
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import Servo

SERVO_LAG = 0.05
SATURATING_ERROR = 0.03
"""Radians or metres at which a proposed arm servo reaches its effort limit."""
MAX_ACCELERATION = 100.0
"""Sets a proposed rotor inertia; without one, a light link under full effort chatters."""


OTHER_KINDS = "Give a hand with --task spin, and several arms with --scene"


@dataclass(frozen=True)
class Chain:
    arm: list[int]
    palm: int
    """The body that carries the jaws."""
    branches: list[list[int]]
    """The bodies of each moving subtree below the palm."""

    def without_jaws(self, model: mujoco.MjModel) -> "Chain":
        """Read a chain that has no fork as a bare arm, whose last joint is a wrist and not a jaw."""
        (last_links,) = self.branches
        return Chain(arm=[*self.arm, *joints_of(model, last_links)], palm=last_links[0], branches=[])


def joints_of(model: mujoco.MjModel, bodies: list[int]) -> list[int]:
    return np.flatnonzero(np.isin(model.jnt_bodyid, bodies)).tolist()


def moving_branches(model: mujoco.MjModel, body: int) -> list[list[int]]:
    """List the bodies of each branch below a body that has a joint."""
    children = [child for child in range(1, model.nbody) if model.body_parentid[child] == body]
    return [branch for child in children if joints_of(model, branch := subtree(model, child))]


def find_chain(model: mujoco.MjModel, path: Path, top: int = 0) -> Chain:
    """Split the robot below `top` into an arm, up to the first fork, and its jaws.

    Without a fork, the last joint is a single jaw.
    """
    for joint in joints_of(model, subtree(model, top)):
        if int(model.jnt_type[joint]) not in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE):
            message = "is a free or ball joint; give an arm alone, a whole scene with --scene, or legs with --task walk"
            raise InputError(path, f"joint {model.joint(joint).name or joint}", message)
    arm = joints_of(model, [top])
    body = top
    while True:
        moving = moving_branches(model, body)
        if len(moving) != 1:
            break
        body = moving[0][0]
        arm += joints_of(model, [body])
    if not moving and arm:
        jaw = int(model.jnt_bodyid[arm.pop()])
        body = int(model.body_parentid[jaw])
        moving = [subtree(model, jaw)]
    if len(arm) < 3:
        raise InputError(
            path, None, f"has {len(arm)} joints before its gripper; an arm needs at least three. {OTHER_KINDS}"
        )
    return Chain(arm, body, moving)


def stated_effort(model: mujoco.MjModel, joint: int, actuator: Actuator | None) -> float | None:
    limits = [np.abs(model.jnt_actfrcrange[joint]).min()] if model.jnt_actfrclimited[joint] else []
    if actuator:
        limits += actuator.effort_limits
    return float(min(limits)) if limits and min(limits) > 0 else None


def servo_for(
    model: mujoco.MjModel,
    joint: int,
    default_effort: float,
    saturating_error: float,
    notes: list[str],
    lag: float = SERVO_LAG,
    max_acceleration: float = MAX_ACCELERATION,
) -> Servo:
    """Return the model's own position servo, or else a proposed one. Whatever is proposed goes into the notes."""
    actuator = actuator_on(model, [joint])
    name = model.joint(joint).name
    effort = stated_effort(model, joint, actuator)
    if effort is None:
        effort = default_effort
        notes.append(f"The model gives {name} no effort limit; {effort:.3g} is proposed.")
    if actuator and actuator.is_position_servo:
        return Servo(kp=rounded(actuator.stiffness), kv=rounded(actuator.damping), max_effort=rounded(effort))
    kp = effort / saturating_error
    dof = model.jnt_dofadr[joint]
    armature = 0.0 if model.dof_armature[dof] else min(effort / max_acceleration, kp * SERVO_LAG**2)
    # At least critically damped: a jaw that overshoots strikes the object and bounces off it.
    kv = max(kp * lag, 2 * np.sqrt(kp * (model.dof_M0[dof] + armature)))
    rotor = f", with an armature of {armature:.2g}" if armature else ""
    notes.append(f"The model has no position servo on {name}; the gains {kp:.4g} and {kv:.3g} are proposed{rotor}.")
    return Servo(kp=rounded(kp), kv=rounded(kv), max_effort=rounded(effort), armature=rounded(armature, 9) or None)


def with_steadying_armature(servo: Servo, model: mujoco.MjModel, joint: int, dt: float) -> Servo:
    """If the servo would chatter, keep its gains, and propose the rotor inertia that stops it.

    At its effort limit a servo's damping is no longer implicit. With kv·dt above twice the joint's inertia it then
    reverses at every step, and shakes whatever the arm holds.
    """
    inertia = _inertia(servo, model, joint)
    if servo.kv * dt <= 2 * inertia:
        return servo
    own = servo.armature or model.dof_armature[model.jnt_dofadr[joint]]
    return servo.model_copy(update={"armature": float(f"{own + servo.kv * dt - inertia:.2g}")})


def _inertia(servo: Servo, model: mujoco.MjModel, joint: int) -> float:
    return float(1 / model.dof_invweight0[model.jnt_dofadr[joint]] + (servo.armature or 0))


def rounded(value: float, digits: int = 6) -> float:
    return round(float(value), digits) + 0.0
