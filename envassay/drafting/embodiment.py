"""A robot file into a proposed embodiment record."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.importers.model_file import compile_spec, open_spec, urdf_speed_limits
from envassay.assets.importers.urdf_limits import limit_notes
from envassay.assets.scene.compose import quaternion, rotation
from envassay.assets.scene.grip import strongest_squeeze
from envassay.assets.scene.parts import subtree
from envassay.assets.scene.robot import name_bodies
from envassay.drafting.actuator_notes import actuator_notes
from envassay.drafting.chain import SATURATING_ERROR, Chain, find_chain, joints_of, rounded, servo_for, without_chatter
from envassay.drafting.gripper import Hand, find_gripper
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.request import Timing
from envassay.manifests.inputs.robot import Arm, ArmJoint, Camera, Embodiment, Gripper, JointGroup, Safety, Servo, Tool

CAMERA_BACK = 0.06
SQUEEZE_SHARE = 0.3
"""Of the limit on a contact force. The rest is room for the jaws' impact and for the object's own loads."""
COMPENSATED = "The robot's own weight is compensated, within its effort limits, as its controller is assumed to do."
NO_SCENERY = "Shapes attached to the world in the robot's file are left out; the scene has its own table or floor."
DEFAULT_SPEED = {mujoco.mjtJoint.mjJNT_HINGE: 2.5, mujoco.mjtJoint.mjJNT_SLIDE: 0.5}


@dataclass(frozen=True)
class DraftedRobot:
    embodiment: Embodiment
    open_hand: np.ndarray
    """Points on the open gripper, in the tool frame."""
    poses: np.ndarray
    """Arm joint positions from the model's keyframes."""


class _Flange(NamedTuple):
    tool: Tool
    surface: np.ndarray
    """Points on the last link, in the tool frame."""


class DraftedArm(NamedTuple):
    group: JointGroup
    chain: Chain
    open_hand: np.ndarray

    def jaw_joints(self, model: mujoco.MjModel) -> list[int]:
        return joints_of(model, [body for branch in self.chain.branches for body in branch])


def open_model(path: Path, folder: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    spec = open_spec(path, within=folder)
    name_bodies(spec)
    return spec, compile_spec(spec, path)


def require_joint_names(model: mujoco.MjModel, joints: Iterable[int], path: Path) -> None:
    if not all(model.joint(joint).name for joint in joints):
        raise InputError(path, None, "has a joint without a name; the embodiment record needs one for each")


def draft_embodiment(path: Path, folder: Path, needs_gripper: bool = True) -> DraftedRobot:
    spec, model = open_model(path, folder)
    notes = [COMPENSATED]
    if model.body_geomnum[0]:
        notes.append(NO_SCENERY)
    notes += limit_notes(path)
    arm = draft_arm(spec, model, 0, path, needs_gripper, notes)
    notes += actuator_notes(model, arm.chain.arm, [arm.jaw_joints(model)])
    joints = _without_chatter(model, arm, notes)
    return with_arm(model, arm, joints, notes, name=spec.modelname or path.stem, model_file=path.relative_to(folder))


def with_arm(
    model: mujoco.MjModel, arm: DraftedArm, joints: Sequence[ArmJoint], notes: list[str], name: str, model_file: Path
) -> DraftedRobot:
    tool = arm.group.tool
    assert tool
    embodiment = Embodiment(
        name=name,
        model=model_file.as_posix(),
        arm=Arm(status="proposal", joints=joints),
        tool=tool,
        gripper=arm.group.gripper,
        camera=_camera(tool, arm.open_hand),
        notes=list(dict.fromkeys(notes)),
    )
    return DraftedRobot(embodiment, arm.open_hand, model.key_qpos[:, model.jnt_qposadr[arm.chain.arm]])


def draft_arm(
    spec: mujoco.MjSpec, model: mujoco.MjModel, top: int, path: Path, needs_gripper: bool, notes: list[str]
) -> DraftedArm:
    """Draft the arm that stands on the body `top`, with the gains that its model states."""
    chain = find_chain(model, path, top)
    require_joint_names(model, joints_of(model, subtree(model, top)), path)
    gripper: Gripper | None = None
    try:
        gripper_notes: list[str] = []  # dropped if no gripper is found
        tool, gripper, open_hand = find_gripper(spec, Hand(model, chain), path, gripper_notes)
        gripper = _within_the_contact_limit(gripper, gripper_notes)
        notes += gripper_notes
    except InputError:
        if needs_gripper or len(chain.branches) != 1:
            raise
        (last_links,) = chain.branches
        chain = Chain(arm=[*chain.arm, *joints_of(model, last_links)], palm=last_links[0], branches=[])
        tool, open_hand = _flange(Hand(model, chain))
        notes.append("No gripper was found, so the tool is the tip of the last link.")

    def servo(joint: int) -> Servo:
        # Three times the torque of the rest of the arm held out at half a metre.
        default_effort = max(1.0, 15 * model.body_subtreemass[model.jnt_bodyid[joint]])
        return servo_for(model, joint, default_effort, SATURATING_ERROR, notes)

    joints = joint_records(model, chain.arm, path, servo, 1.0, notes)
    return DraftedArm(JointGroup(status="proposal", joints=joints, tool=tool, gripper=gripper), chain, open_hand)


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
    unstated = [model.joint(joint).name for joint in joints if model.joint(joint).name not in speeds]
    if unstated:
        notes.append(f"The model states no speed limit for {', '.join(unstated)}; those in the record are proposed.")
    return [
        ArmJoint(
            name=joint.name,
            range=[rounded(limit) for limit in joint.range] if joint.limited[0] else None,
            max_speed=speeds.get(joint.name) or quickness * DEFAULT_SPEED[mujoco.mjtJoint(joint.type[0])],
            servo=servo(joint.id),
        )
        for joint in map(model.joint, joints)
    ]


def _without_chatter(model: mujoco.MjModel, arm: DraftedArm, notes: list[str]) -> list[ArmJoint]:
    dt = Timing().dt
    stated = arm.group.joints
    joints = [
        joint.model_copy(update={"servo": without_chatter(joint.servo, model, index, dt)})
        for joint, index in zip(stated, arm.chain.arm, strict=True)
    ]
    softened = [joint.name for joint, before in zip(joints, stated, strict=True) if joint != before]
    if softened:
        notes.append(
            f"The servo gains of {', '.join(softened)} are lower than the model's, "
            f"which would chatter at their effort limits with a time step of {dt:g} s."
        )
    return joints


def _flange(hand: Hand) -> _Flange:
    """Put the tool at the tip of the last link, along the last joint's axis and away from the arm."""
    model = hand.model
    joint = hand.chain.arm[-1]
    points = hand.points(model.qpos0, hand.bodies)
    axis = model.jnt_axis[joint]
    if not len(points):
        points = hand.wrist[None]
    along = (points - hand.wrist) @ axis
    axis = axis * (1 if along.max() >= -along.min() else -1)
    turn, _ = Rotation.align_vectors(axis, (0, 0, 1))
    tip = hand.wrist + np.abs(along).max() * axis
    quat = [rounded(value) for value in quaternion(turn)]
    surface = turn.inv().apply(points - tip)
    pos = [rounded(value, 4) for value in tip]
    radius = rounded(np.linalg.norm(surface[:, :2], axis=1).max(), 3)
    tool = Tool(status="proposal", body=model.body(hand.chain.palm).name, pos=pos, quat=quat, radius=radius)
    return _Flange(tool, surface)


def _camera(tool: Tool, hand: np.ndarray) -> Camera:
    """Put a camera beside the hand, looking the way that it approaches. It is only a guess at where one would go."""
    in_front = hand[:, 2] > -CAMERA_BACK - 0.01
    beside = hand[in_front, 0].max() + 0.012
    pos = tool.pos + rotation(tool.quat).apply((beside, 0, -CAMERA_BACK))
    return Camera(status="proposal", body=tool.body, pos=[rounded(value, 4) for value in pos], quat=tool.quat, fov=1.4)
