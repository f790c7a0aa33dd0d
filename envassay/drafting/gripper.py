"""Finds a gripper's jaws, tool frame and openings by moving it through its stroke and looking at its surfaces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.importers.actuators import actuator_on
from envassay.assets.scene.grip import GRIP_LAG, GRIP_LEAD
from envassay.assets.scene.robot import add_servo, couple
from envassay.assets.scene.shells import sample_surface, visual_meshes
from envassay.drafting.chain import Chain, descendants, joints_of, rounded, servo_for
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import Gripper, Opening, Servo, Tool

STOPS = 41
MAX_PAD = 0.01
SNAP = np.cos(np.radians(25))
"""Designers align a gripper with its palm's axes, so a direction this close to one is taken to be it."""


@dataclass(frozen=True)
class JawDrive:
    transmission: Literal["joint", "tendon"]
    name: str
    stroke: tuple[float, float]
    servo: Servo
    followers: dict[str, float]


class Hand:
    """The surfaces of everything past the last arm joint, in the palm's frame."""

    def __init__(self, model: mujoco.MjModel, chain: Chain) -> None:
        self.model = model
        self.chain = chain
        self.data = mujoco.MjData(model)
        self.bodies = descendants(model, int(model.jnt_bodyid[chain.arm[-1]]))
        self._points = {body: sample_surface(visual_meshes(model, body), 0.0007)[0] for body in self.bodies}
        mujoco.mj_kinematics(model, self.data)
        self.wrist = self._into_palm(self.data.xanchor[chain.arm[-1]])

    def points(self, qpos: np.ndarray, bodies: list[int]) -> np.ndarray:
        self.data.qpos[:] = qpos
        mujoco.mj_kinematics(self.model, self.data)
        placed = [self.data.xpos[b] + self._points[b] @ self.data.xmat[b].reshape(3, 3).T for b in bodies]
        return self._into_palm(np.concatenate(placed))

    def tip(self, points: np.ndarray) -> np.ndarray:
        """Which of the points lie within 5 mm of the farthest from the wrist."""
        distance = np.linalg.norm(points - self.wrist, axis=1)
        return distance > distance.max(initial=0) - 0.005

    def tip_motion(self, start: np.ndarray, end: np.ndarray, bodies: list[int]) -> tuple[np.ndarray, np.ndarray]:
        before = self.points(start, bodies)
        tip = self.tip(before)
        return before[tip].mean(axis=0), (self.points(end, bodies) - before)[tip].mean(axis=0)

    def _into_palm(self, points: np.ndarray) -> np.ndarray:
        return (points - self.data.xpos[self.chain.palm]) @ self.data.xmat[self.chain.palm].reshape(3, 3)


def find_gripper(spec: mujoco.MjSpec, hand: Hand, path: Path, notes: list[str]) -> tuple[Tool, Gripper, np.ndarray]:
    """Also the open hand's surface in the tool frame, which grasp drafting keeps clear of the object."""
    model = hand.model
    chain = hand.chain
    missing = InputError(path, None, "no gripper was found: no joint at the end of the arm closes one jaw on another")
    branches = [bodies for bodies in chain.branches if len(hand.points(model.qpos0, bodies))]
    fixed = [body for body in hand.bodies if not any(body in branch for branch in chain.branches)]
    if not branches or (len(branches) == 1 and not len(hand.points(model.qpos0, fixed))):
        raise missing
    drive = _find_drive(hand, path, notes)
    lengths, poses = _sweep(spec, drive)

    if _gap(hand, branches, fixed, poses[0], poses[1]) > _gap(hand, branches, fixed, poses[-1], poses[-2]):
        lengths = lengths[::-1]
        poses = poses[::-1]
    tips, motions = np.array([hand.tip_motion(poses[0], poses[2], b) for b in branches]).transpose(1, 0, 2)
    longest = int(np.argmax(np.linalg.norm(tips - hand.wrist, axis=1)))
    if np.linalg.norm(motions[longest]) < 1e-4:
        raise missing
    y = snapped(motions[longest])
    forward = tips[longest] - hand.wrist
    z = snapped(forward - (forward @ y) * y)
    frame = np.column_stack([np.cross(y, z), y, z])
    positive = [body for branch, motion in zip(branches, motions, strict=True) if motion @ y > 0 for body in branch]
    negative = [body for branch in branches for body in branch if body not in positive] or fixed

    shut = [hand.points(poses[0], side) @ frame for side in (negative, positive)]
    end = min(points[:, 2].max() for points in shut)
    pad = min(MAX_PAD, 0.2 * np.ptp(shut[1][:, 2]))
    openings: list[tuple[float, float, float]] = []
    for length, qpos in zip(lengths, poses, strict=True):
        sides = [hand.points(qpos, side) @ frame for side in (negative, positive)]
        low, high = (points[points[:, 2] > end - 2 * pad] for points in sides)
        if min(points[:, 2].max() for points in sides) < end - 2 * pad + 0.001:
            break  # a hinged jaw has swung back past the pads
        inner = low[:, 1].max(), high[:, 1].min()
        if not openings or inner[1] - inner[0] > openings[-1][1] + 1e-4:
            openings.append((length, inner[1] - inner[0], (inner[0] + inner[1]) / 2))
            opened = qpos
    if len(openings) < 3 or openings[0][1] > openings[-1][1] / 2:
        raise missing
    tip_x = shut[1][shut[1][:, 2] > end - pad, 0]
    origin = np.array([(tip_x.min() + tip_x.max()) / 2, openings[-1][2], end - pad])
    kept = [openings[i] for i in np.unique(np.linspace(0, len(openings) - 1, 6).round().astype(int))]

    tool = Tool(
        status="proposal",
        body=model.body(chain.palm).name,
        pos=[rounded(value, 4) for value in frame @ origin],
        quat=[rounded(value) for value in Rotation.from_matrix(frame).as_quat(canonical=True, scalar_first=True)],
    )
    moving_joints = joints_of(model, [body for branch in chain.branches for body in branch])
    gripper = Gripper(
        transmission=drive.transmission,
        driven=drive.name,
        servo=drive.servo,
        followers=drive.followers,
        jaws=[[model.body(b).name for b in side if model.body_geomnum[b]] for side in (negative, positive)],
        pad=rounded(pad, 4),
        openings=[
            Opening(length=rounded(length), width=rounded(width, 4), centre=rounded(centre - origin[1], 4))
            for length, width, centre in kept
        ],
        closed_joint_pos={model.joint(j).name: rounded(poses[0][model.jnt_qposadr[j]]) for j in moving_joints},
        open_joint_pos={model.joint(j).name: rounded(opened[model.jnt_qposadr[j]]) for j in moving_joints},
    )
    return tool, gripper, hand.points(opened, hand.bodies) @ frame - origin


def _gap(hand: Hand, branches: list[list[int]], fixed: list[int], qpos: np.ndarray, nearby: np.ndarray) -> float:
    """From the longest finger's tip to whatever moves against it, or else to the fixed part of the hand."""
    tips, motions = np.array([hand.tip_motion(qpos, nearby, branch) for branch in branches]).transpose(1, 0, 2)
    longest = int(np.argmax(np.linalg.norm(tips - hand.wrist, axis=1)))
    opposed = [
        b for branch, motion in zip(branches, motions, strict=True) if motion @ motions[longest] < 0 for b in branch
    ]
    return float(np.linalg.norm(hand.points(qpos, opposed or fixed) - tips[longest], axis=1).min())


def snapped(direction: np.ndarray) -> np.ndarray:
    unit = direction / np.linalg.norm(direction)
    return np.round(unit / np.abs(unit).max() * (np.abs(unit) > SNAP)) if np.abs(unit).max() > SNAP else unit


def _find_drive(hand: Hand, path: Path, notes: list[str]) -> JawDrive:
    model = hand.model
    branches = hand.chain.branches
    joints = joints_of(model, [body for branch in branches for body in branch])
    equal = model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    actuator = actuator_on(model, joints)
    leaders = [joint for joint in joints if joint not in model.eq_obj1id[equal]] or joints
    driven = leaders[:1] if actuator is None else actuator.joints
    if not model.jnt_limited[driven[0]]:
        raise InputError(path, f"joint {model.joint(driven[0]).name}", "drives the gripper and needs limits")
    tendon = actuator.tendon if actuator else None
    stroke = model.jnt_range[driven[0]]
    if tendon is not None:
        stroke = model.wrap_prm[model.tendon_adr[tendon] :][: len(driven)] @ model.jnt_range[driven]
    if actuator and actuator.target_range is not None:
        stroke = np.clip(actuator.target_range, *sorted(stroke))

    def motion(branch: list[int]) -> np.ndarray:
        nudged = model.qpos0.copy()
        nudged[model.jnt_qposadr[joints_of(model, branch)[0]]] += 1e-3
        return hand.tip_motion(model.qpos0, nudged, branch)[1]

    followers = {}
    coupled = {*driven, *model.eq_obj1id[equal], *model.eq_obj2id[equal]}
    if len(branches) == 2 and len(free := [b for b in branches if not coupled & set(joints_of(model, b))]) == 1:
        leading = next(branch for branch in branches if branch is not free[0])
        name = model.joint(joints_of(model, free[0])[0]).name
        followers[name] = -float(np.sign(motion(free[0]) @ motion(leading)))
        notes.append(f"The model leaves {name} independent; it is made to mirror the other jaw.")
    default_effort = 40.0 if model.jnt_type[driven[0]] == mujoco.mjtJoint.mjJNT_SLIDE else 2.0
    return JawDrive(
        transmission="joint" if tendon is None else "tendon",
        name=model.joint(driven[0]).name if tendon is None else model.tendon(tendon).name,
        stroke=(float(stroke[0]), float(stroke[1])),
        # No quicker than a gripper with an attested force closes.
        servo=servo_for(model, driven[0], default_effort, float(np.ptp(stroke)), notes, GRIP_LAG / GRIP_LEAD),
        followers=followers,
    )


def _sweep(spec: mujoco.MjSpec, drive: JawDrive) -> tuple[np.ndarray, np.ndarray]:
    """Simulated, because only the solver knows where tendons, equalities and linkages put the other joints."""
    spec = spec.copy()
    for element in (*spec.keys, *spec.sensors, *spec.actuators):
        spec.delete(element)
    add_servo(spec, "sweep", drive.transmission, drive.name, drive.servo)
    couple(spec, drive.name, drive.followers)
    model = spec.compile()
    model.opt.timestep = 0.002
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT | mujoco.mjtDisableBit.mjDSBL_GRAVITY
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_FRICTIONLOSS
    data = mujoco.MjData(model)
    lengths = np.linspace(*drive.stroke, STOPS)
    poses = []
    for length in lengths:
        data.ctrl[0] = length
        mujoco.mj_step(model, data, 500)
        poses.append(data.qpos.copy())
    return lengths, np.array(poses)
