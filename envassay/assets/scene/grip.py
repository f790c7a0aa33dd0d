"""The servo that makes a gripper press with its attested force."""

import numpy as np

from envassay.manifests.inputs.robot import Gripper, Servo

# A gripper with an attested force is commanded a quarter of its stroke ahead, and follows with this time constant.
GRIP_LEAD = 0.25
GRIP_LAG = 0.05


def grip_efforts(gripper: Gripper) -> np.ndarray:
    """Return the effort at each recorded opening that makes a jaw press with the attested force, by virtual work."""
    assert gripper.grip_force
    lengths, widths = np.array([(opening.length, opening.width) for opening in gripper.openings]).T
    return gripper.grip_force.newtons * np.abs(np.gradient(widths, lengths))


def gripper_servo(gripper: Gripper) -> Servo:
    if gripper.grip_force is None:
        return gripper.servo
    effort = float(grip_efforts(gripper).max())
    kp = effort / (GRIP_LEAD * abs(gripper.openings[-1].length - gripper.openings[0].length))
    # The lead sets the force; the ceiling sits above it because a saturated servo loses its damping.
    return gripper.servo.model_copy(update={"kp": kp, "kv": kp * GRIP_LAG, "max_effort": 2 * effort})
