"""Finds where a gripper from a file of its own goes on an arm."""

import re
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene.compose import quaternion, rotation
from envassay.drafting.chain import find_chain, rounded
from envassay.drafting.gripper import Hand, find_flange, snapped
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import MountedGripper

FRAME_NAMES = ("attach", "tool0", "flange", "hand", "(^|_)eef?($|_)", "tool")
"""What robots' files call the place for a tool, with the likeliest first."""
ALONG = np.cos(np.radians(5))


class _Place(NamedTuple):
    what: str
    pos: np.ndarray
    turn: Rotation
    """In the frame of the arm's last moving link. Its z axis points away from the arm."""


def find_mount(
    arm: mujoco.MjModel, arm_file: Path, gripper: mujoco.MjModel, gripper_file: Path, name: str
) -> tuple[MountedGripper, str]:
    """Return the mounting of the gripper whose file the record calls `name`, and a note that says where it is."""
    chain = find_chain(arm, arm_file)
    if len(chain.branches) != 1:
        raise InputError("--gripper", None, f"{arm_file.name} has jaws of its own; give the arm without them")
    hand = Hand(arm, chain.without_jaws(arm))
    place = _named_frame(hand) or _tip(hand)
    # Most grippers are drawn pointing along z, and the others are turned until they do.
    upright, _ = Rotation.align_vectors((0, 0, 1), _pointing(gripper, gripper_file))
    body = arm.body(hand.chain.palm).name
    mounted = MountedGripper(
        model=name,
        body=body,
        pos=[rounded(value, 5) for value in place.pos],
        quat=[rounded(value) for value in quaternion(place.turn * upright)],
    )
    return mounted, f"The gripper is mounted at {place.what}, at {list(mounted.pos)} m in the frame of {body}."


def _named_frame(hand: Hand) -> _Place | None:
    model = hand.model
    data = hand.data
    last = rotation(data.xquat[hand.chain.palm])
    outwards = rotation(find_flange(hand).tool.quat).apply((0, 0, 1))
    frames = [
        (f"the site {model.site(site).name}", data.site_xpos[site], data.site_xmat[site])
        for site in np.flatnonzero(np.isin(model.site_bodyid, hand.bodies)).tolist()
    ]
    frames += [(f"the frame {model.body(body).name}", data.xpos[body], data.xmat[body]) for body in hand.bodies[1:]]
    for pattern in FRAME_NAMES:
        for what, position, axes in frames:
            turn = last.inv() * Rotation.from_matrix(axes.reshape(3, 3))
            is_named = re.search(pattern, what.split(" ", 2)[-1], re.IGNORECASE)
            if is_named and turn.apply((0, 0, 1)) @ outwards > ALONG:
                return _Place(what, last.inv().apply(position - data.xpos[hand.chain.palm]), turn)
    return None


def _tip(hand: Hand) -> _Place:
    tool = find_flange(hand).tool
    return _Place("the tip of the last link", np.array(tool.pos), rotation(tool.quat))


def _pointing(gripper: mujoco.MjModel, path: Path) -> np.ndarray:
    """Return the direction from the origin of a gripper's file to its moving parts."""
    moving = np.flatnonzero(gripper.body_weldid[gripper.geom_bodyid])
    if not len(moving):
        raise InputError(path, None, "has no part that moves, so it is no gripper")
    data = mujoco.MjData(gripper)
    mujoco.mj_kinematics(gripper, data)
    middle = data.geom_xpos[moving].mean(axis=0)
    return snapped(middle) if np.linalg.norm(middle) > 1e-6 else np.array([0.0, 0.0, 1.0])
