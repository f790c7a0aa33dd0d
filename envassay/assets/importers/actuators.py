"""The actuators of a user's model.

An actuator may have several controls and several outputs, so each of the three has an index of its own.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

ON_A_JOINT = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
# An affine bias is the sum of a constant, a term in the actuator's length and a term in its velocity.
_BIAS_CONSTANT = 0
_BIAS_LENGTH = 1
_BIAS_VELOCITY = 2


def move_passive_terms(spec: mujoco.MjSpec) -> None:
    """Move each actuator's armature and damping to its joint or tendon, where they outlast the actuator."""
    for actuator in spec.actuators:
        target = None
        if actuator.trntype in ON_A_JOINT:
            target = spec.joint(actuator.target)
        elif actuator.trntype == mujoco.mjtTrn.mjTRN_TENDON:
            target = spec.tendon(actuator.target)
        if target is None:
            continue
        # MuJoCo scales the armature and every order of the damping by the square of the gear.
        reflected = actuator.gear[0] ** 2
        target.armature += reflected * actuator.armature
        target.damping[:] += reflected * actuator.damping
        actuator.armature = 0
        actuator.damping[:] = 0


@dataclass(frozen=True)
class Actuator:
    """This is one actuator of a compiled model.

    Efforts and positions are those of the joint or tendon that it drives.
    """

    model: mujoco.MjModel
    index: int

    @property
    def name(self) -> str:
        return mujoco.mj_id2name(self.model, mujoco.mjtObj.mjOBJ_ACTUATOR, self.index) or f"#{self.index}"

    @property
    def gear(self) -> float:
        return float(self.model.actuator_gear[self.model.actuator_outadr[self.index], 0])

    @property
    def tendon(self) -> int | None:
        if self.model.actuator_trntype[self.index] != mujoco.mjtTrn.mjTRN_TENDON:
            return None
        return int(self.model.actuator_trnid[self.index, 0])

    @property
    def joints(self) -> list[int]:
        """Return the joints that it drives directly or through a fixed tendon."""
        model = self.model
        if mujoco.mjtTrn(model.actuator_trntype[self.index]) in ON_A_JOINT:
            return [int(model.actuator_trnid[self.index, 0])]
        if self.tendon is None:
            return []
        first = model.tendon_adr[self.tendon]
        wraps = range(first, first + model.tendon_num[self.tendon])
        return [int(model.wrap_objid[wrap]) for wrap in wraps if model.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_JOINT]

    @property
    def is_position_servo(self) -> bool:
        model = self.model
        index = self.index
        if self._is_pid and not model.actuator_ctrlspec[index] & int(mujoco.mjtCtrlInput.mjINPUT_POS):
            return False
        is_affine = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        return bool(is_affine and model.actuator_biasprm[index, _BIAS_LENGTH] < 0)

    @property
    def stiffness(self) -> float:
        return float(-self.model.actuator_biasprm[self.index, _BIAS_LENGTH] * self.gear**2)

    @property
    def damping(self) -> float:
        return float(abs(self.model.actuator_biasprm[self.index, _BIAS_VELOCITY]) * self.gear**2)

    @property
    def force_range(self) -> np.ndarray | None:
        if not self.model.actuator_forcelimited[self.index]:
            return None
        return np.asarray(self.gear * self.model.actuator_forcerange[self.index])

    @property
    def effort_limits(self) -> list[float]:
        """Return each ceiling that its force range, a motor's control range or its tendon sets."""
        model = self.model
        index = self.index
        limits = []
        if self.force_range is not None:
            limits.append(np.abs(self.force_range).min())
        if self._control_range is not None and model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE:
            limits.append(np.abs(self.gear * model.actuator_gainprm[index, 0] * self._control_range).max())
        if self.tendon is not None and model.tendon_actfrclimited[self.tendon]:
            limits.append(np.abs(self.gear * model.tendon_actfrcrange[self.tendon]).min())
        return [float(limit) for limit in limits]

    @property
    def target_range(self) -> np.ndarray | None:
        """Return the positions that a position servo can be sent to, if they are limited."""
        model = self.model
        index = self.index
        inputs = self._control_range
        if model.actuator_dyntype[index] == mujoco.mjtDyn.mjDYN_INTEGRATOR:  # its control is a speed
            inputs = model.actuator_actrange[index] if model.actuator_actlimited[index] else None
        if inputs is None or not self.is_position_servo:
            return None
        if self._is_pid:  # whose gain is that of the integral
            return inputs / self.gear
        offset = model.actuator_biasprm[index, _BIAS_CONSTANT]
        slope = model.actuator_biasprm[index, _BIAS_LENGTH]
        return np.asarray((model.actuator_gainprm[index, 0] * inputs + offset) / -slope / self.gear)

    @property
    def _is_pid(self) -> bool:
        return bool(self.model.actuator_gaintype[self.index] == mujoco.mjtGain.mjGAIN_PID)

    @property
    def _control_range(self) -> np.ndarray | None:
        """Return the range of its first control, if that is limited."""
        control = self.model.actuator_ctrladr[self.index]
        if not (self.model.actuator_ctrlnum[self.index] and self.model.actuator_ctrllimited[control]):
            return None
        return np.asarray(self.model.actuator_ctrlrange[control])


def actuators_of(model: mujoco.MjModel) -> list[Actuator]:
    return [Actuator(model, index) for index in range(model.nactuator)]


def actuator_on(model: mujoco.MjModel, joints: list[int]) -> Actuator | None:
    """Find the first position servo that drives one of the joints, or else the first actuator that does."""
    driving = [actuator for actuator in actuators_of(model) if set(joints) & set(actuator.joints)]
    return max(driving, key=lambda actuator: actuator.is_position_servo, default=None)
