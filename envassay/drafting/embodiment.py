"""A robot file into a proposed embodiment record."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from envassay.assets.importers.model_file import urdf_speed_limits
from envassay.assets.scene.compose import rotation
from envassay.assets.scene.grip import strongest_squeeze
from envassay.assets.scene.parts import subtree
from envassay.assets.scene.robot import simulated_robot
from envassay.drafting.actuator_notes import actuator_notes
from envassay.drafting.chain import (
    SATURATING_ERROR,
    Chain,
    find_chain,
    joints_of,
    rounded,
    servo_for,
    with_steadying_armature,
)
from envassay.drafting.gripper import Hand, find_flange, find_gripper
from envassay.drafting.overlaps import designed_overlaps
from envassay.drafting.robot_model import RobotModel, doubts_about
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.request import Timing
from envassay.manifests.inputs.robot import Arm, ArmJoint, Camera, Embodiment, Gripper, JointGroup, Safety, Servo, Tool

CAMERA_BACK = 0.06
SQUEEZE_SHARE = 0.3
"""Of the limit on a contact force. The rest is room for the jaws' impact and for the object's own loads."""
COMPENSATED = "The robot's own weight is compensated, within its effort limits, as its controller is assumed to do."
DEFAULT_SPEED = {mujoco.mjtJoint.mjJNT_HINGE: 2.5, mujoco.mjtJoint.mjJNT_SLIDE: 0.5}


@dataclass(frozen=True)
class DraftedRobot:
    embodiment: Embodiment
    open_hand: np.ndarray
    """Points on the open gripper, in the tool frame."""
    poses: np.ndarray
    """Arm joint positions from the model's keyframes."""


class DraftedArm(NamedTuple):
    group: JointGroup
    chain: Chain
    open_hand: np.ndarray

    def jaw_joints(self, model: mujoco.MjModel) -> list[int]:
        return joints_of(model, [body for branch in self.chain.branches for body in branch])


def require_joint_names(model: mujoco.MjModel, joints: Iterable[int], path: Path) -> None:
    if not all(model.joint(joint).name for joint in joints):
        raise InputError(path, None, "has a joint without a name; the embodiment record needs one for each")


def draft_embodiment(robot: RobotModel, needs_gripper: bool = True) -> DraftedRobot:
    model = robot.model
    notes = [COMPENSATED, *robot.notes]
    arm = draft_arm(robot, 0, needs_gripper or bool(robot.assembly.gripper), Timing().dt, notes)
    notes += actuator_notes(model, arm.chain.arm, [arm.jaw_joints(model)])
    drafted = with_arm(robot, arm, notes)
    return replace(drafted, embodiment=_without_designed_overlaps(robot.folder, drafted.embodiment))


def with_arm(robot: RobotModel, arm: DraftedArm, notes: list[str]) -> DraftedRobot:
    tool = arm.group.tool
    assert tool
    embodiment = Embodiment(
        **robot.identity,
        arm=Arm(status="proposal", joints=arm.group.joints),
        tool=tool,
        gripper=arm.group.gripper,
        camera=_camera(tool, arm.open_hand),
        notes=list(dict.fromkeys(notes)),
    )
    return DraftedRobot(embodiment, arm.open_hand, keyframes(robot.model, embodiment))


def keyframes(model: mujoco.MjModel, embodiment: Embodiment) -> np.ndarray:
    """Return the arm's joint positions in each of the model's keyframes."""
    assert embodiment.arm
    return np.array(model.key_qpos[:, [model.joint(joint.name).qposadr[0] for joint in embodiment.arm.joints]])


def _without_designed_overlaps(folder: Path, embodiment: Embodiment) -> Embodiment:
    depths = designed_overlaps(simulated_robot(folder, embodiment).compile(), embodiment)
    if not depths:
        return embodiment
    pairs = ", ".join(f"{one} and {other} by {1000 * depth:.2g} mm" for (one, other), depth in depths.items())
    note = f"Some links overlap by design, and are proposed never to collide with each other: {pairs}."
    assembly = embodiment.assembly.model_copy(update={"overlapping": tuple(depths)})
    return embodiment.model_copy(update={"assembly": assembly, "notes": (*embodiment.notes, note)})


def draft_arm(robot: RobotModel, top: int, needs_gripper: bool, dt: float, notes: list[str]) -> DraftedArm:
    """Draft the arm that stands on the body `top`, with the gains that its model states."""
    model = robot.model
    path = robot.path
    chain = find_chain(model, path, top)
    require_joint_names(model, joints_of(model, subtree(model, top)), path)
    gripper: Gripper | None = None
    try:
        gripper_notes: list[str] = []  # dropped if no gripper is found
        tool, gripper, open_hand = find_gripper(robot.spec, Hand(model, chain), path, gripper_notes)
        gripper = _within_the_contact_limit(gripper, gripper_notes)
        notes += gripper_notes
    except InputError as error:
        if needs_gripper or len(chain.branches) != 1:
            raise InputError(path, error.field, " ".join([error.message, *_gripper_advice(robot, chain)])) from None
        chain = chain.without_jaws(model)
        tool, open_hand = find_flange(Hand(model, chain), touches=True)
        notes.append("No gripper was found, so the tool is the tip of the last link.")

    def servo(joint: int) -> Servo:
        # Three times the torque of the rest of the arm held out at half a metre.
        default_effort = max(1.0, 15 * model.body_subtreemass[model.jnt_bodyid[joint]])
        return servo_for(model, joint, default_effort, SATURATING_ERROR, notes)

    joints = joint_records(model, chain.arm, path, servo, 1.0, notes)
    joints = _steadied(model, chain.arm, joints, dt, notes)
    return DraftedArm(JointGroup(status="proposal", joints=joints, tool=tool, gripper=gripper), chain, open_hand)


def _gripper_advice(robot: RobotModel, chain: Chain) -> list[str]:
    is_bare = len(chain.branches) == 1 and not robot.assembly.gripper
    return [*(["Mount one with --gripper FILE."] if is_bare else []), *doubts_about(robot.model)]


def _within_the_contact_limit(gripper: Gripper, notes: list[str]) -> Gripper:
    """Propose a gentler command for jaws whose own servo would break the drafted limit on a contact force."""
    limit = Safety.model_fields["max_contact_force"].default
    strongest = strongest_squeeze(gripper)
    if strongest <= limit:
        return gripper
    gentler = SQUEEZE_SHARE * limit
    notes.append(
        f"The servo {gripper.driven} can press with {strongest:.0f} N, and the limit on a contact is {limit:g} N. "
        f"The action commands {gentler:g} N instead, by the gripper's max_squeeze, unless a grip_force is attested."
    )
    return gripper.model_copy(update={"max_squeeze": gentler})


def joint_records(
    model: mujoco.MjModel,
    joints: Sequence[int],
    path: Path,
    servo: Callable[[int], Servo],
    quickness: float,
    notes: list[str],
) -> list[ArmJoint]:
    """Describe some joints. One whose model states no speed limit gets `quickness` times an arm's usual one."""
    speeds = urdf_speed_limits(path)
    unstated = [joint for joint in map(model.joint, joints) if joint.name not in speeds]
    for kind, unit in ((mujoco.mjtJoint.mjJNT_HINGE, "rad/s"), (mujoco.mjtJoint.mjJNT_SLIDE, "m/s")):
        if named := ", ".join(joint.name for joint in unstated if joint.type[0] == kind):
            proposed = quickness * DEFAULT_SPEED[kind]
            notes.append(f"The model states no speed limit for {named}; {proposed:g} {unit} is proposed.")
    return [
        ArmJoint(
            name=joint.name,
            range=[rounded(limit) for limit in joint.range] if joint.limited[0] else None,
            max_speed=speeds.get(joint.name) or quickness * DEFAULT_SPEED[mujoco.mjtJoint(joint.type[0])],
            servo=servo(joint.id),
        )
        for joint in map(model.joint, joints)
    ]


def _steadied(
    model: mujoco.MjModel, indices: Sequence[int], stated: Sequence[ArmJoint], dt: float, notes: list[str]
) -> list[ArmJoint]:
    joints = [
        joint.model_copy(update={"servo": with_steadying_armature(joint.servo, model, index, dt)})
        for joint, index in zip(stated, indices, strict=True)
    ]
    proposed = [f"{new.servo.armature:g} for {new.name}" for new, old in zip(joints, stated, strict=True) if new != old]
    if proposed:
        notes.append(
            f"With a time step of {dt:g} s some servos would chatter at their effort limits. They keep their gains, "
            f"and an armature in kg m² is proposed to stop that: {', '.join(proposed)}."
        )
    return joints


def _camera(tool: Tool, hand: np.ndarray) -> Camera:
    """Put a camera beside the hand, looking the way that it approaches. It is only a guess at where one would go."""
    in_front = hand[:, 2] > -CAMERA_BACK - 0.01
    beside = hand[in_front, 0].max() + 0.012
    pos = tool.pos + rotation(tool.quat).apply((beside, 0, -CAMERA_BACK))
    return Camera(status="proposal", body=tool.body, pos=[rounded(value, 4) for value in pos], quat=tool.quat, fov=1.4)
