"""A robot file into a proposed embodiment record."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.importers.model_file import compile_spec, open_spec, urdf_speed_limits
from envassay.assets.importers.urdf_limits import limit_notes
from envassay.assets.scene.compose import quaternion, rotation
from envassay.assets.scene.robot import name_bodies
from envassay.drafting.actuator_notes import actuator_notes
from envassay.drafting.chain import SATURATING_ERROR, Chain, find_chain, joints_of, rounded, servo_for, without_chatter
from envassay.drafting.gripper import Hand, find_gripper
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.request import Timing
from envassay.manifests.inputs.robot import Arm, ArmJoint, Camera, Embodiment, Gripper, Tool

CAMERA_BACK = 0.06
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


def draft_embodiment(path: Path, folder: Path, needs_gripper: bool = True) -> DraftedRobot:
    spec = open_spec(path, within=folder)
    name_bodies(spec)
    model = compile_spec(spec, path)
    chain = find_chain(model, path)
    if not all(model.joint(joint).name for joint in range(model.njnt)):
        raise InputError(path, None, "has a joint without a name; the embodiment record needs one for each")
    notes = ["The robot's own weight is compensated, within its effort limits, as its controller is assumed to do."]
    if model.body_geomnum[0]:
        notes.append("Shapes attached to the world in the robot's file are left out; the scene has its own table.")
    notes += limit_notes(path)
    gripper: Gripper | None = None
    try:
        gripper_notes: list[str] = []  # dropped if no gripper is found
        tool, gripper, open_hand = find_gripper(spec, Hand(model, chain), path, gripper_notes)
        notes += gripper_notes
    except InputError:
        if needs_gripper or len(chain.branches) != 1:
            raise
        (last_links,) = chain.branches
        chain = Chain(arm=[*chain.arm, *joints_of(model, last_links)], palm=last_links[0], branches=[])
        tool, open_hand = _flange(Hand(model, chain))
        notes.append("No gripper was found, so the tool is the tip of the last link.")

    notes += actuator_notes(model, chain)
    speeds = urdf_speed_limits(path)
    arm_names = [model.joint(joint).name for joint in chain.arm]
    unstated = [name for name in arm_names if name not in speeds]
    if unstated:
        notes.append(f"The model states no speed limit for {', '.join(unstated)}; those in the record are proposed.")
    joints = []
    softened = []
    dt = Timing().dt
    for index in chain.arm:
        joint = model.joint(index)
        # Three times the torque of the rest of the arm held out at half a metre.
        default_effort = max(1.0, 15 * model.body_subtreemass[joint.bodyid[0]])
        stated = servo_for(model, index, default_effort, SATURATING_ERROR, notes)
        servo = without_chatter(stated, model, index, dt)
        if servo != stated:
            softened.append(joint.name)
        joints.append(
            ArmJoint(
                name=joint.name,
                range=[rounded(limit) for limit in joint.range] if joint.limited[0] else None,
                max_speed=speeds.get(joint.name) or DEFAULT_SPEED[mujoco.mjtJoint(joint.type[0])],
                servo=servo,
            )
        )
    if softened:
        notes.append(
            f"The servo gains of {', '.join(softened)} are lower than the model's, "
            f"which would chatter at their effort limits with a time step of {dt:g} s."
        )
    embodiment = Embodiment(
        name=spec.modelname or path.stem,
        model=path.relative_to(folder).as_posix(),
        arm=Arm(status="proposal", joints=joints),
        tool=tool,
        gripper=gripper,
        camera=_camera(tool, open_hand),
        notes=notes,
    )
    return DraftedRobot(embodiment, open_hand, model.key_qpos[:, model.jnt_qposadr[chain.arm]])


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
