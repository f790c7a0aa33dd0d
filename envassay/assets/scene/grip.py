"""The servo that makes a gripper press with its attested force."""

import numpy as np

from envassay.manifests.inputs.robot import Gripper, Servo

# A gripper with an attested force is commanded a quarter of its stroke ahead, and follows with this time constant.
GRIP_LEAD = 0.25
GRIP_LAG = 0.05


def grip_efforts(gripper: Gripper, newtons: float) -> np.ndarray:
    """Return the effort at each recorded opening that makes a jaw press with that force, by virtual work."""
    lengths, widths = np.array([(opening.length, opening.width) for opening in gripper.openings]).T
    return newtons * np.abs(np.gradient(widths, lengths))


def strongest_squeeze(gripper: Gripper) -> float:
    """Return the most that the model's own servo presses with, when told to close on an object of any width."""
    errors = np.abs([opening.length - gripper.openings[0].length for opening in gripper.openings])
    efforts = np.minimum(gripper.servo.kp * errors, gripper.servo.max_effort)
    return float((efforts / grip_efforts(gripper, 1.0)).max())


def gripper_servo(gripper: Gripper) -> Servo:
    if gripper.grip_force is None:
        return gripper.servo
    effort = float(grip_efforts(gripper, gripper.grip_force.newtons).max())
    kp = effort / (GRIP_LEAD * abs(gripper.openings[-1].length - gripper.openings[0].length))
    # The lead sets the force; the ceiling sits above it because a saturated servo loses its damping.
    return gripper.servo.model_copy(update={"kp": kp, "kv": kp * GRIP_LAG, "max_effort": 2 * effort})
