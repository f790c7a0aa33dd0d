"""The actuators that the embodiment record describes. They take radians, metres or their rates, and nothing else."""

import mujoco

from envassay.assets.importers.actuators import ON_A_JOINT
from envassay.assets.scene import names
from envassay.assets.scene.grip import gripper_servo
from envassay.manifests.inputs.robot import ARM, Embodiment, Gripper, Servo

STIFF_SOLREF = (0.01, 1.0)
STIFF_SOLIMP = (0.99, 0.999, 0.001, 0.5, 2.0)


def servo_on(model: mujoco.MjModel, transmission: str, target: str) -> int:
    """Find the actuator that drives the joint or the tendon of that name."""
    on_a_joint = transmission == "joint"
    index = model.joint(target).id if on_a_joint else model.tendon(target).id
    kinds = ON_A_JOINT if on_a_joint else (mujoco.mjtTrn.mjTRN_TENDON,)
    return next(
        actuator
        for actuator in range(model.nactuator)
        if mujoco.mjtTrn(model.actuator_trntype[actuator]) in kinds and model.actuator_trnid[actuator, 0] == index
    )


def add_servos(spec: mujoco.MjSpec, embodiment: Embodiment, own_names: dict[str, str]) -> None:
    """Give each joint and gripper its servo. `own_names` are the names that the model's file has for them."""
    for joint in embodiment.joints:
        add_servo(
            spec, own_names.get(joint.name) or f"servo:{joint.name}", "joint", joint.name, joint.servo, joint.drive
        )
        limits = spec.joint(joint.name)
        limits.actfrclimited = 1
        limits.actfrcrange = (-joint.servo.max_effort, joint.servo.max_effort)
        limits.actgravcomp = True
    for group, gripper in embodiment.grippers.items():
        name = f"servo:{names.GRIPPER}:{'' if group == ARM else group}"
        _drive_gripper(spec, own_names.get(gripper.driven) or name, gripper)


def add_servo(
    spec: mujoco.MjSpec, name: str, transmission: str, target: str, servo: Servo, drive: str = "position"
) -> None:
    kind = mujoco.mjtTrn.mjTRN_JOINT if transmission == "joint" else mujoco.mjtTrn.mjTRN_TENDON
    actuator = spec.add_actuator(name=name, trntype=kind, target=target)
    if drive == "position":
        actuator.set_to_position(kp=servo.kp, kv=servo.kv)
    elif drive == "velocity":
        actuator.set_to_velocity(kv=servo.kv)
    else:
        actuator.set_to_motor()
    actuator.gear[0] = 1
    actuator.ctrllimited = 0
    actuator.forcelimited = 1
    actuator.forcerange = (-servo.max_effort, servo.max_effort)
    if servo.armature is not None and transmission == "joint":
        spec.joint(target).armature = servo.armature


def couple(spec: mujoco.MjSpec, driven: str, followers: dict[str, float]) -> None:
    for follower, ratio in followers.items():
        equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=driven)
        equality.data[:5] = (0, ratio, 0, 0, 0)
        equality.solref = STIFF_SOLREF
        equality.solimp = STIFF_SOLIMP


def _drive_gripper(spec: mujoco.MjSpec, name: str, gripper: Gripper) -> None:
    add_servo(spec, name, gripper.transmission, gripper.driven, gripper_servo(gripper))
    couple(spec, gripper.driven, gripper.followers)
    for joint in gripper.open_joint_pos:
        spec.joint(joint).actfrclimited = 0  # the record's servo, or the attested force, sets the ceiling
        # With the default softness, a jaw that closes on nothing at full force sinks through its own stop.
        spec.joint(joint).solref_limit = STIFF_SOLREF
        spec.joint(joint).solimp_limit = STIFF_SOLIMP
