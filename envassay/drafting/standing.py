"""Finds a pose in which a legged robot stands, for a model that has no keyframe."""

from collections.abc import Sequence

import mujoco
import numpy as np
from scipy.optimize import least_squares

from envassay.drafting.limbs import Limb, solid_points

CROUCH = 0.7
"""Of a leg's length. A straight leg can push in no direction but one."""
UPRIGHT_CROUCH = 0.92
"""The same for a robot on two legs."""
LIMIT_ROOM = 0.15
"""Of a joint's range, which a home position keeps from each limit."""
RESTARTS = 6
FLAT_FOOTED = 5
"""A leg with this many joints has an ankle, and keeps its sole as it is drawn."""


def draft_standing(model: mujoco.MjModel, base: int, limbs: Sequence[Limb]) -> np.ndarray:
    """Return positions for all joints. Each leg is bent until its tip lies below where it is drawn."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    drawn = [(limb, solid_points(model, data, limb.last_link(model))) for limb in limbs]
    tips = [(limb, _farthest(points, data.xanchor[limb.joints[0]])) for limb, points in drawn if len(points)]
    depths = np.array([data.xpos[base, 2] - tip[2] for _, tip in tips])
    lengths = np.array([np.linalg.norm(tip - data.xanchor[limb.joints[0]]) for limb, tip in tips])
    # Legs that are drawn hanging down reach lower than arms do. A spider's are drawn sticking out.
    hangs = len(tips) and depths.max() > 0.5 * lengths.max()
    legs = [pair for pair, depth in zip(tips, depths, strict=True) if not hangs or depth > 0.75 * depths.max()]
    pose = np.array(model.qpos0)
    for limb in limbs:
        pose[model.jnt_qposadr[limb.joints]] = np.clip(0, *_bounds(model, limb.joints))
    for limb, tip in legs:
        hip = data.xanchor[limb.joints[0]].copy()
        crouch = UPRIGHT_CROUCH if len(legs) < 3 else CROUCH
        target = np.append(tip[:2], data.xpos[base, 2] - crouch * depths.max())
        if not hangs:
            target = np.append(hip[:2] + CROUCH * (tip - hip)[:2], hip[2] - 0.5 * lengths.max())
        pose[model.jnt_qposadr[limb.joints]] = _bent(model, limb, tip, target)
    return pose


def _farthest(points: np.ndarray, hip: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(points - hip, axis=1)
    tip: np.ndarray = points[distances > 0.95 * distances.max()].mean(0)
    return tip


def _bounds(model: mujoco.MjModel, joints: list[int]) -> np.ndarray:
    ranges = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], (-np.pi, np.pi))
    room = np.minimum(LIMIT_ROOM * np.ptp(ranges, axis=1), 0.3)
    return np.stack([ranges[:, 0] + room, ranges[:, 1] - room])


def _bent(model: mujoco.MjModel, limb: Limb, tip: np.ndarray, target: np.ndarray) -> np.ndarray:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    link = data.body(limb.last_link(model)[0])
    drawn = link.xmat.copy()
    local = (tip - link.xpos) @ drawn.reshape(3, 3)
    low, high = _bounds(model, limb.joints)

    def errors(joints: np.ndarray) -> np.ndarray:
        data.qpos[model.jnt_qposadr[limb.joints]] = joints
        mujoco.mj_kinematics(model, data)
        miss = link.xpos + link.xmat.reshape(3, 3) @ local - target
        turned = 0.1 * (link.xmat - drawn) * (len(limb.joints) >= FLAT_FOOTED)
        return np.concatenate([miss, turned, 0.003 * joints])

    starts = np.random.default_rng(0).uniform(low, high, (RESTARTS, len(low)))
    best = min(
        (least_squares(errors, start, bounds=(low, high)) for start in starts), key=lambda fit: round(fit.cost, 8)
    )
    joints: np.ndarray = best.x
    return joints
