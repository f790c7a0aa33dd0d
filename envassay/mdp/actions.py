"""The task-space action: a step of the tool, an optional turn, and the gripper, each between −1 and 1."""

import mujoco
import torch
from torch import Tensor

from envassay.assets.kinematics import ANGLE_WEIGHT, DAMPING
from envassay.assets.robot import grip_efforts, gripper_servo
from envassay.mdp.layout import Layout
from envassay.mdp.sensing import Interpolation
from envassay.sim.backend import Sim
from envassay.terms.rotations import turn_between
from envassay.terms.state import Frame

TURN_AXES = {"none": 0, "yaw": 1, "full": 3}
GRIP_THRESHOLD = 0.5
"""The gripper closes above it, opens below its negative, and otherwise goes on as it was."""


class TaskSpaceAction:
    """Steps are relative to where the tool is, so zero actions keep everything as it is."""

    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.sim, scene = sim, layout.scene
        self.settings, arm, gripper = scene.design.action, scene.embodiment.arm.joints, scene.embodiment.gripper
        self.size = 3 + TURN_AXES[self.settings.rotation] + 1

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)

        self.joints = torch.tensor(layout.arm_joints, device=sim.device)
        self.slides = tensor(layout.model.jnt_type[layout.arm_joints] == mujoco.mjtJoint.mjJNT_SLIDE).bool()[:, None]
        self.low, self.high = tensor([joint.range or (-torch.inf, torch.inf) for joint in arm]).T
        # A servo covers a step in kv/kp seconds, or in one period if it is quicker than that.
        period = scene.design.timing.period
        self.max_step = tensor([joint.max_speed * max(period, joint.servo.kv / joint.servo.kp) for joint in arm])
        self.tool_quat, self.damping = tensor(scene.tool_quat), DAMPING**2 * torch.eye(6, device=sim.device)

        self.closed, self.open = gripper.openings[0].length, gripper.openings[-1].length
        self.lead = None
        if gripper.grip_force:
            leads = grip_efforts(gripper) / gripper_servo(gripper).kp
            self.lead = Interpolation([opening.length for opening in gripper.openings], leads.tolist(), sim.device)

    def closing(self, frame: Frame, action: Tensor) -> Tensor:
        return torch.where(action[:, -1].abs() > GRIP_THRESHOLD, action[:, -1] > 0, frame["gripper_closing"])

    def controls(self, frame: Frame, action: Tensor, closing: Tensor) -> Tensor:
        joints = frame["joint_pos"][:, : len(self.joints)]
        wanted = torch.cat([action[:, :3] * self.settings.step, ANGLE_WEIGHT * self._turn(frame, action)], -1)
        jacobian = self._jacobian(frame["tcp_pos"])
        step = self._solve(jacobian, wanted)
        free = (joints + step).clamp(self.low, self.high) == joints + step
        # Joints that would pass a limit go to it, and the others make up for them.
        forced = ((joints + step).clamp(self.low, self.high) - joints) * ~free
        step = forced + self._solve(jacobian * free[:, None], wanted - (jacobian @ forced[..., None])[..., 0])
        # Position comes first: an arm that cannot turn to the grasp must not drift off while it tries.
        linear = jacobian[:, :3]
        step = step + self._solve(linear * free[:, None], wanted[:, :3] - (linear @ step[..., None])[..., 0])
        step = step / (step.abs() / self.max_step).amax(-1, keepdim=True).clamp_min(1)
        return torch.cat([(joints + step).clamp(self.low, self.high), self.grip(closing)[:, None]], -1)

    def _turn(self, frame: Frame, action: Tensor) -> Tensor:
        """Axes that the policy does not control are steered back to the grasp's orientation."""
        commanded = action[:, 3:-1] * self.settings.turn
        if self.settings.rotation == "full":
            return commanded
        restoring = turn_between(frame["tcp_quat"], self.tool_quat)
        return torch.cat([restoring[:, :2], commanded], -1) if self.settings.rotation == "yaw" else restoring

    def _jacobian(self, point: Tensor) -> Tensor:
        axes, anchors = self.sim.read("xaxis")[:, self.joints], self.sim.read("xanchor")[:, self.joints]
        linear = torch.where(self.slides, axes, torch.linalg.cross(axes, point[:, None] - anchors))
        return torch.cat([linear, ANGLE_WEIGHT * axes * ~self.slides], -1).mT

    def _solve(self, jacobian: Tensor, wanted: Tensor) -> Tensor:
        rows = wanted.shape[1]
        # The `_ex` form skips the error check, which would wait for the GPU.
        solution = torch.linalg.solve_ex(jacobian @ jacobian.mT + self.damping[:rows, :rows], wanted[..., None]).result
        return (jacobian.mT @ solution)[..., 0]

    def grip(self, closing: Tensor) -> Tensor:
        if self.lead is None:
            return torch.where(closing, self.closed, self.open)
        length = self.sim.read("actuator_length")[:, -1]
        lead = self.lead(length)
        squeezing = length + (lead if self.closed > self.open else -lead)
        return torch.where(closing, squeezing, length + (self.open - length).clamp(-lead, lead))
