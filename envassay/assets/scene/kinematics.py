"""Inverse kinematics for one arm, used to plan where episodes start."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene.parts import subtree
from envassay.manifests.inputs.robot import ARM, Embodiment

ANGLE_WEIGHT = 0.05
"""Metres that a radian of error is worth, so that an arm with few joints gives up orientation before position."""
DAMPING = 0.015

# The rows of a Jacobian or of a pose error.
_LINEAR = slice(0, 3)
_ANGULAR = slice(3, 6)
# The end of a recorded pose.
_MOCAP_POS = slice(-7, -4)
_MOCAP_QUAT = slice(-4, None)


@dataclass(frozen=True)
class Solution:
    joints: np.ndarray
    position_error: float
    angle_error: float


class ArmKinematics:
    def __init__(self, model: mujoco.MjModel, embodiment: Embodiment, site: str, prefix: str = "") -> None:
        self.model = model
        self.data = mujoco.MjData(model)
        self.site = model.site(site).id
        arm = embodiment.joint_groups[ARM].joints if embodiment.arm else embodiment.joints
        joints = [model.joint(prefix + joint.name) for joint in arm]
        self.names = [joint.name for joint in arm]
        self.qpos = [int(j.qposadr[0]) for j in joints]
        self.dofs = [int(j.dofadr[0]) for j in joints]
        self.low, self.high = np.array([joint.range or (-np.inf, np.inf) for joint in arm]).T
        self._links = subtree(model, int(joints[0].bodyid[0]))
        self._hand = subtree(model, int(model.site_bodyid[self.site])) if embodiment.gripper else []
        for gripper in embodiment.grippers.values():
            for name, position in gripper.open_joint_pos.items():
                self.data.joint(prefix + name).qpos = position

    def pose(self, joints: np.ndarray) -> tuple[np.ndarray, Rotation]:
        self.data.qpos[self.qpos] = joints
        mujoco.mj_kinematics(self.model, self.data)
        position = self.data.site_xpos[self.site].copy()
        return position, Rotation.from_matrix(self.data.site_xmat[self.site].reshape(3, 3))

    def jacobian(self) -> np.ndarray:
        """Return the tool's Jacobian at the last pose, with its angular rows weighted."""
        mujoco.mj_comPos(self.model, self.data)
        rows = np.zeros((6, self.model.nv))
        mujoco.mj_jacSite(self.model, self.data, rows[_LINEAR], rows[_ANGULAR], self.site)
        rows[_ANGULAR] *= ANGLE_WEIGHT
        return rows[:, self.dofs]

    def solve(self, position: np.ndarray, rotation: Rotation, start: np.ndarray, iterations: int = 60) -> Solution:
        joints = np.array(start, float)
        target = rotation.as_quat(scalar_first=True)
        error = np.zeros(6)
        for _ in range(iterations):
            self.data.qpos[self.qpos] = joints
            mujoco.mj_kinematics(self.model, self.data)
            error[_LINEAR] = position - self.data.site_xpos[self.site]
            mujoco.mju_subQuat(error[_ANGULAR], target, self.data.site_xquat[self.site])
            error[_ANGULAR] = ANGLE_WEIGHT * self.data.site_xmat[self.site].reshape(3, 3) @ error[_ANGULAR]
            jacobian = self.jacobian()
            step = _damped_step(jacobian, error)
            stopped = ((joints <= self.low) & (step < 0)) | ((joints >= self.high) & (step > 0))
            if stopped.any():
                step = _damped_step(jacobian * ~stopped, error)
            largest = np.abs(step).max()
            if largest < 1e-5:
                break
            joints = np.clip(joints + step * min(1, 0.4 / largest), self.low, self.high)
        reached_position, reached_rotation = self.pose(joints)
        position_error = float(np.linalg.norm(position - reached_position))
        angle_error = float((rotation * reached_rotation.inv()).magnitude())
        return Solution(joints, position_error, angle_error)

    def penetration(self, joints: np.ndarray) -> float:
        self.data.qpos[self.qpos] = joints
        mujoco.mj_fwdPosition(self.model, self.data)
        bodies = self.model.geom_bodyid[self.data.contact.geom]
        # The links of a gripper may overlap by design.
        of_the_arm = np.isin(bodies, self._links).any(-1) & ~np.isin(bodies, self._hand).all(-1)
        return -float(np.min(self.data.contact.dist[of_the_arm], initial=0))


def _damped_step(jacobian: np.ndarray, error: np.ndarray) -> np.ndarray:
    return jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + DAMPING**2 * np.eye(6), error)


def set_pose(data: mujoco.MjData, pose: Sequence[float]) -> None:
    """Apply a recorded pose, which holds the joint positions, and then a fixed asset's position and quaternion."""
    data.qpos[:] = pose[: len(data.qpos)]
    if len(data.mocap_pos):
        data.mocap_pos[0] = pose[_MOCAP_POS]
        data.mocap_quat[0] = pose[_MOCAP_QUAT]
