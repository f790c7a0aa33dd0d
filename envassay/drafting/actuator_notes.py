"""What a robot's own actuators state that the embodiment's servos, which replace them, do not carry."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import mujoco
import numpy as np

from envassay.assets.importers.actuators import Actuator, actuator_on, actuators_of

RANGE_TOLERANCE = 1e-3
"""In radians or metres: models round the two copies of a joint's range differently."""
DYNAMICS = {
    mujoco.mjtDyn.mjDYN_INTEGRATOR: "The integration of the control",
    mujoco.mjtDyn.mjDYN_FILTER: "The time constant",
    mujoco.mjtDyn.mjDYN_FILTEREXACT: "The time constant",
    mujoco.mjtDyn.mjDYN_MUSCLE: "The muscle model",
    mujoco.mjtDyn.mjDYN_DCMOTOR: "The electrical model",
    mujoco.mjtDyn.mjDYN_PID: "The integral term or slew limit",
    mujoco.mjtDyn.mjDYN_USER: "The user-defined model",
}


def actuator_notes(
    model: mujoco.MjModel, driven: Sequence[int], grippers: Sequence[list[int]] = (), others_stay: bool = False
) -> list[str]:
    """Write a sentence for each kind of loss, with the actuators that it concerns.

    `driven` are the joints that get a servo each, and `grippers` lists the joints of each gripper.
    """
    used = [actuator_on(model, joints) for joints in (*([joint] for joint in driven), *grippers)]
    concerned: dict[str, list[str]] = defaultdict(list)
    for actuator in actuators_of(model):
        losses = _losses(actuator, driven) if actuator in used else ["The control" if others_stay else "The force"]
        for loss in losses:
            concerned[loss].append(_label(actuator))
    return [
        f"{loss} of the actuator {', '.join(names)} is left out: each joint, and a gripper, gets one plain servo."
        for loss, names in concerned.items()
    ]


def _label(actuator: Actuator) -> str:
    joints = " and ".join(actuator.model.joint(joint).name for joint in actuator.joints)
    return f"{actuator.name} (on {joints})" if joints and joints != actuator.name else actuator.name


def _losses(actuator: Actuator, driven: Sequence[int]) -> Iterator[str]:
    model = actuator.model
    index = actuator.index
    if dynamics := DYNAMICS.get(mujoco.mjtDyn(model.actuator_dyntype[index])):
        yield dynamics
    if model.actuator_delay[index]:
        yield "The delay"
    if model.actuator_ctrlnum[index] > 1:
        yield "Each input after the first"
    if actuator.force_range is not None and not np.isclose(*np.abs(actuator.force_range)):
        yield "The stronger side of the force range"
    if not set(actuator.joints) & set(driven):
        return
    if actuator.tendon is not None:
        yield "The tendon transmission"
    elif _narrows_its_joint(actuator):
        yield "The control range, which is narrower than the joint's,"


def _narrows_its_joint(actuator: Actuator) -> bool:
    if actuator.target_range is None:
        return False
    joint = actuator.model.joint(actuator.joints[0])
    if not joint.limited[0]:
        return True
    low, high = sorted(actuator.target_range)
    joint_low, joint_high = joint.range
    return bool(low > joint_low + RANGE_TOLERANCE or high < joint_high - RANGE_TOLERANCE)
