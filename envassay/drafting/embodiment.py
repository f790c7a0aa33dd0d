"""A robot file into a proposed embodiment record."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from envassay.assets.model_file import compile_spec, open_spec, urdf_speed_limits
from envassay.assets.robot import name_bodies
from envassay.drafting.chain import SATURATING_ERROR, find_chain, rounded, servo_for, without_chatter
from envassay.drafting.gripper import Hand, find_gripper
from envassay.manifests.errors import InputError
from envassay.manifests.request import Timing
from envassay.manifests.robot import Arm, ArmJoint, Embodiment

DEFAULT_SPEED = {mujoco.mjtJoint.mjJNT_HINGE: 2.5, mujoco.mjtJoint.mjJNT_SLIDE: 0.5}


@dataclass(frozen=True)
class DraftedRobot:
    embodiment: Embodiment
    open_hand: np.ndarray
    """Points on the open gripper, in the tool frame."""
    poses: np.ndarray
    """Arm joint positions from the model's keyframes."""


def draft_embodiment(path: Path, folder: Path) -> DraftedRobot:
    spec = open_spec(path, within=folder)
    name_bodies(spec)
    model = compile_spec(spec, path)
    chain = find_chain(model, path)
    if not all(model.joint(joint).name for joint in range(model.njnt)):
        raise InputError(path, None, "has a joint without a name; the embodiment record needs one for each")
    notes = ["The robot's own weight is compensated, within its effort limits, as its controller is assumed to do."]
    if model.body_geomnum[0]:
        notes.append("Shapes attached to the world in the robot's file are left out; the scene has its own table.")
    tool, gripper, open_hand = find_gripper(spec, Hand(model, chain), path, notes)

    speeds = urdf_speed_limits(path)
    if unstated := [name for joint in chain.arm if (name := model.joint(joint).name) not in speeds]:
        notes.append(f"The model states no speed limit for {', '.join(unstated)}; those in the record are proposed.")
    joints, softened, dt = [], [], Timing().dt
    for index in chain.arm:
        joint = model.joint(index)
        # Three times the torque of the rest of the arm held out at half a metre.
        default_effort = max(1.0, 15 * model.body_subtreemass[joint.bodyid[0]])
        stated = servo_for(model, index, default_effort, SATURATING_ERROR, notes)
        servo = without_chatter(stated, model, index, dt)
        softened += [joint.name] * (servo != stated)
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
        notes=notes,
    )
    return DraftedRobot(embodiment, open_hand, model.key_qpos[:, model.jnt_qposadr[chain.arm]])
