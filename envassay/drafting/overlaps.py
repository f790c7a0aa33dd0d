"""Finds the links of a robot whose colliders overlap by design."""

from collections import Counter
from collections.abc import Iterator

import mujoco
import numpy as np

from envassay.assets.scene.parts import subtree
from envassay.manifests.inputs.robot import Embodiment, Gripper

ARM_POSES = 200
ALWAYS = 0.9
"""Two links of an arm that overlap in this share of all poses are not colliding: their hulls are too large."""
STROKE = np.linspace(0, 1, 9)
Pair = tuple[int, int]


def designed_overlaps(model: mujoco.MjModel, embodiment: Embodiment) -> dict[tuple[str, str], float]:
    """Give each such pair of the simulated robot, with its deepest overlap in metres.

    Within a gripper any overlap counts, but for that of one jaw closing on the other.
    """
    assert embodiment.arm
    data = mujoco.MjData(model)
    joints = embodiment.arm.joints
    gripper = embodiment.gripper
    hand = set(subtree(model, int(model.joint(joints[-1].name).bodyid[0]))) if gripper else set()
    low, high = np.array([joint.range or (-np.pi, np.pi) for joint in joints]).T
    counts = Counter[Pair]()
    depths: dict[Pair, float] = {}
    within_the_hand: set[Pair] = set()
    for number, pose in enumerate(np.random.default_rng(0).uniform(low, high, (ARM_POSES, len(joints)))):
        for joint, position in zip(joints, pose, strict=True):
            data.joint(joint.name).qpos = position
        closed = STROKE[number % len(STROKE)]
        if gripper:
            for name, opened in gripper.open_joint_pos.items():
                data.joint(name).qpos = opened + closed * (gripper.closed_joint_pos[name] - opened)
        mujoco.mj_fwdPosition(model, data)
        found = list(_overlaps(model, data))
        counts.update({pair for pair, _ in found})
        for pair, depth in found:
            depths[pair] = max(depth, depths.get(pair, 0.0))
            if gripper and hand.issuperset(pair) and not (closed and _are_opposed(model, pair, gripper)):
                within_the_hand.add(pair)
    always = {pair for pair, count in counts.items() if count >= ALWAYS * ARM_POSES}
    return {
        (model.body(one).name, model.body(other).name): depths[one, other]
        for one, other in sorted(always | within_the_hand)
    }


def _overlaps(model: mujoco.MjModel, data: mujoco.MjData) -> Iterator[tuple[Pair, float]]:
    for bodies, distance in zip(model.geom_bodyid[data.contact.geom], data.contact.dist, strict=True):
        if distance < 0:
            yield (int(bodies.min()), int(bodies.max())), -float(distance)


def _are_opposed(model: mujoco.MjModel, pair: Pair, gripper: Gripper) -> bool:
    names = {model.body(body).name for body in pair}
    return all(names & set(jaw) for jaw in gripper.jaws)
