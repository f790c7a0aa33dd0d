"""Finds a gripper's jaws, tool frame and openings by moving it through its stroke and looking at its surfaces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.importers.actuators import actuator_on
from envassay.assets.scene.compose import quaternion
from envassay.assets.scene.grip import GRIP_LAG, GRIP_LEAD
from envassay.assets.scene.parts import collides, subtree
from envassay.assets.scene.servos import add_servo, couple
from envassay.assets.scene.shells import sample_surface, visual_meshes
from envassay.assets.scene.target import world_vertices
from envassay.drafting.chain import Chain, joints_of, rounded, servo_for
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import Gripper, Opening, Servo, Tool

STOPS = 41
RECORDED_OPENINGS = 6
MAX_PAD = 0.01
MIN_OPENING = 0.005
SNAP = np.cos(np.radians(25))
"""Designers align a gripper with its palm's axes, so a direction this close to one is taken to be it."""


@dataclass(frozen=True)
class JawDrive:
    transmission: Literal["joint", "tendon"]
    name: str
    stroke: tuple[float, float]
    servo: Servo
    followers: dict[str, float]


class FoundGripper(NamedTuple):
    tool: Tool
    gripper: Gripper
    open_hand: np.ndarray
    """The open hand's surface in the tool frame, which grasp drafting keeps clear of the object."""


class Flange(NamedTuple):
    tool: Tool
    surface: np.ndarray
    """Points on the last link, in the tool frame."""


class TipMotion(NamedTuple):
    start: np.ndarray
    displacement: np.ndarray


class _Fingertips(NamedTuple):
    positions: np.ndarray
    """A row for each finger, as in `motions`."""
    motions: np.ndarray
    longest: int
    """The finger whose tip is farthest from the wrist."""


class _StrokeSweep(NamedTuple):
    lengths: np.ndarray
    poses: np.ndarray
    """The positions of all joints at each length of the drive."""


class _MeasuredOpening(NamedTuple):
    length: float
    width: float
    centre: float


class Hand:
    """A hand holds the surfaces of everything past the last arm joint, and gives them in the palm's frame."""

    def __init__(self, model: mujoco.MjModel, chain: Chain) -> None:
        self.model = model
        self.chain = chain
        self.data = mujoco.MjData(model)
        self.bodies = subtree(model, int(model.jnt_bodyid[chain.arm[-1]]))
        self.forearm = [
            body for body in subtree(model, int(model.jnt_bodyid[chain.arm[-2]])) if body not in self.bodies
        ]
        """The link that carries the last joint."""
        self._points = {body: sample_surface(visual_meshes(model, body), 0.0007).points for body in self.bodies}
        self._points |= {body: sample_surface(visual_meshes(model, body), 0.005).points for body in self.forearm}
        mujoco.mj_kinematics(model, self.data)
        self.wrist = self._into_palm(self.data.xanchor[chain.arm[-1]])

    def points(self, qpos: np.ndarray, bodies: list[int]) -> np.ndarray:
        self.data.qpos[:] = qpos
        mujoco.mj_kinematics(self.model, self.data)
        placed = [self.data.xpos[b] + self._points[b] @ self.data.xmat[b].reshape(3, 3).T for b in bodies]
        return self._into_palm(np.concatenate(placed))

    def collider_points(self) -> np.ndarray:
        own = np.flatnonzero(np.isin(self.model.geom_bodyid, self.bodies)).tolist()
        solid = [geom for geom in own if collides(self.model, geom)]
        return self._into_palm(world_vertices(self.model, self.data, solid)) if solid else np.zeros((0, 3))

    def tip(self, points: np.ndarray) -> np.ndarray:
        """Say which of the points lie within 5 mm of the farthest from the wrist."""
        distance = np.linalg.norm(points - self.wrist, axis=1)
        return distance > distance.max(initial=0) - 0.005

    def tip_motion(self, start: np.ndarray, end: np.ndarray, bodies: list[int]) -> TipMotion:
        before = self.points(start, bodies)
        tip = self.tip(before)
        displacements = self.points(end, bodies) - before
        return TipMotion(before[tip].mean(axis=0), displacements[tip].mean(axis=0))

    def _into_palm(self, points: np.ndarray) -> np.ndarray:
        return (points - self.data.xpos[self.chain.palm]) @ self.data.xmat[self.chain.palm].reshape(3, 3)


def find_gripper(spec: mujoco.MjSpec, hand: Hand, path: Path, notes: list[str]) -> FoundGripper:
    """Find the tool frame and the gripper, or raise an InputError if no joint closes one jaw on another."""
    model = hand.model
    chain = hand.chain
    missing = InputError(path, None, "no gripper was found: no joint at the end of the arm closes one jaw on another.")
    branches = [bodies for bodies in chain.branches if len(hand.points(model.qpos0, bodies))]
    fixed = [body for body in hand.bodies if not any(body in branch for branch in chain.branches)]
    if not branches or (len(branches) == 1 and not len(hand.points(model.qpos0, fixed))):
        raise missing
    drive = _find_drive(hand, path, notes)
    lengths, poses = _sweep(spec, drive)

    gap_at_start = _gap(hand, branches, fixed, poses[0], poses[1])
    gap_at_end = _gap(hand, branches, fixed, poses[-1], poses[-2])
    if gap_at_start > gap_at_end:  # from here on, the sweep runs from closed to open
        lengths = lengths[::-1]
        poses = poses[::-1]
    tips, motions, longest = _fingertips(hand, branches, poses[0], poses[2])
    if np.linalg.norm(motions[longest]) < 1e-4:
        raise missing
    y = snapped(motions[longest])
    forward = tips[longest] - hand.wrist
    z = snapped(forward - (forward @ y) * y)
    frame = np.column_stack([np.cross(y, z), y, z])
    positive = _bodies_of([branch for branch, motion in zip(branches, motions, strict=True) if motion @ y > 0])
    negative = [body for body in _bodies_of(branches) if body not in positive] or fixed

    closed_negative = hand.points(poses[0], negative) @ frame
    closed_positive = hand.points(poses[0], positive) @ frame
    end = min(closed_negative[:, 2].max(), closed_positive[:, 2].max())
    pad = min(MAX_PAD, 0.2 * np.ptp(closed_positive[:, 2]))
    pad_start = end - 2 * pad
    openings: list[_MeasuredOpening] = []
    for length, qpos in zip(lengths, poses, strict=True):
        negative_jaw = hand.points(qpos, negative) @ frame
        positive_jaw = hand.points(qpos, positive) @ frame
        if min(negative_jaw[:, 2].max(), positive_jaw[:, 2].max()) < pad_start + 0.001:
            break  # a hinged jaw has swung back past the pads
        negative_face = negative_jaw[negative_jaw[:, 2] > pad_start, 1].max()
        positive_face = positive_jaw[positive_jaw[:, 2] > pad_start, 1].min()
        width = positive_face - negative_face
        if not openings or width > openings[-1].width + 1e-4:
            openings.append(_MeasuredOpening(length, width, (negative_face + positive_face) / 2))
            opened = qpos
    if len(openings) < 3 or openings[-1].width < max(MIN_OPENING, 2 * abs(openings[0].width)):
        raise missing
    tip_x = closed_positive[closed_positive[:, 2] > end - pad, 0]
    origin = np.array([(tip_x.min() + tip_x.max()) / 2, openings[-1].centre, end - pad])
    evenly_spaced = np.linspace(0, len(openings) - 1, RECORDED_OPENINGS).round().astype(int)
    kept = [openings[index] for index in np.unique(evenly_spaced)]

    tool = Tool(
        status="proposal",
        body=model.body(chain.palm).name,
        pos=[rounded(value, 4) for value in frame @ origin],
        quat=[rounded(value) for value in Rotation.from_matrix(frame).as_quat(canonical=True, scalar_first=True)],
    )
    moving_joints = joints_of(model, _bodies_of(chain.branches))
    jaws = []
    for side in (negative, positive):
        jaws.append([model.body(body).name for body in side if model.body_geomnum[body]])

    def joint_positions(qpos: np.ndarray) -> dict[str, float]:
        return {model.joint(joint).name: rounded(qpos[model.jnt_qposadr[joint]]) for joint in moving_joints}

    gripper = Gripper(
        transmission=drive.transmission,
        driven=drive.name,
        servo=drive.servo,
        followers=drive.followers,
        jaws=jaws,
        pad=rounded(pad, 4),
        openings=[
            Opening(length=rounded(length), width=rounded(width, 4), centre=rounded(centre - origin[1], 4))
            for length, width, centre in kept
        ],
        closed_joint_pos=joint_positions(poses[0]),
        open_joint_pos=joint_positions(opened),
    )
    return FoundGripper(tool, gripper, hand.points(opened, hand.bodies) @ frame - origin)


def find_flange(hand: Hand, touches: bool = False) -> Flange:
    """Put the tool at the tip of the last link, along the last joint's axis and away from the arm.

    A link that `touches` things itself ends where its colliders do, which may be past what is drawn.
    """
    model = hand.model
    joint = hand.chain.arm[-1]
    points = hand.points(model.qpos0, hand.bodies)
    if touches:
        points = np.concatenate([points, hand.collider_points()])
    axis = model.jnt_axis[joint]
    if not len(points):
        points = hand.wrist[None]
    behind = hand.points(model.qpos0, hand.forearm)
    if not len(behind):
        behind = hand.wrist[None]
    outwards = axis * (1 if (points.mean(axis=0) - behind.mean(axis=0)) @ axis >= 0 else -1)
    turn, _ = Rotation.align_vectors(outwards, (0, 0, 1))
    tip = hand.wrist + ((points - hand.wrist) @ outwards).max() * outwards
    quat = [rounded(value) for value in quaternion(turn)]
    surface = turn.inv().apply(points - tip)
    pos = [rounded(value, 4) for value in tip]
    radius = rounded(np.linalg.norm(surface[:, :2], axis=1).max(), 3)
    tool = Tool(status="proposal", body=model.body(hand.chain.palm).name, pos=pos, quat=quat, radius=radius)
    return Flange(tool, surface)


def _bodies_of(branches: list[list[int]]) -> list[int]:
    return [body for branch in branches for body in branch]


def _fingertips(hand: Hand, branches: list[list[int]], start: np.ndarray, end: np.ndarray) -> _Fingertips:
    """Find each finger's tip at the joint positions `start`, and how it moves on the way to `end`."""
    tips = [hand.tip_motion(start, end, branch) for branch in branches]
    positions = np.array([tip.start for tip in tips])
    motions = np.array([tip.displacement for tip in tips])
    longest = int(np.argmax(np.linalg.norm(positions - hand.wrist, axis=1)))
    return _Fingertips(positions, motions, longest)


def _gap(hand: Hand, branches: list[list[int]], fixed: list[int], qpos: np.ndarray, nearby: np.ndarray) -> float:
    """Measure from the longest finger's tip to whatever moves against it, or else to the fixed part of the hand."""
    tips, motions, longest = _fingertips(hand, branches, qpos, nearby)
    opposing = [branch for branch, motion in zip(branches, motions, strict=True) if motion @ motions[longest] < 0]
    opposed = _bodies_of(opposing)
    return float(np.linalg.norm(hand.points(qpos, opposed or fixed) - tips[longest], axis=1).min())


def snapped(direction: np.ndarray) -> np.ndarray:
    """Return the unit vector, or the coordinate axis that it is close to."""
    unit = direction / np.linalg.norm(direction)
    largest = np.abs(unit).max()
    if largest > SNAP:
        return np.round(unit / largest * (np.abs(unit) > SNAP))
    return unit


def _find_drive(hand: Hand, path: Path, notes: list[str]) -> JawDrive:
    model = hand.model
    branches = hand.chain.branches
    joints = joints_of(model, _bodies_of(branches))
    couples_joints = model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    actuator = actuator_on(model, joints)
    leaders = [joint for joint in joints if joint not in model.eq_obj1id[couples_joints]] or joints
    driven = leaders[:1] if actuator is None else actuator.joints
    if not model.jnt_limited[driven[0]]:
        raise InputError(path, f"joint {model.joint(driven[0]).name}", "drives the gripper and needs limits")
    tendon = actuator.tendon if actuator else None
    stroke = model.jnt_range[driven[0]]
    if tendon is not None:
        coefficients = model.wrap_prm[model.tendon_adr[tendon] :][: len(driven)]
        stroke = coefficients @ model.jnt_range[driven]
    if actuator and actuator.target_range is not None:
        stroke = np.clip(actuator.target_range, *sorted(stroke))

    def motion(branch: list[int]) -> np.ndarray:
        nudged = model.qpos0.copy()
        first_joint = joints_of(model, branch)[0]
        nudged[model.jnt_qposadr[first_joint]] += 1e-3
        return hand.tip_motion(model.qpos0, nudged, branch).displacement

    followers = {}
    coupled = {*driven, *model.eq_obj1id[couples_joints], *model.eq_obj2id[couples_joints]}
    free = [branch for branch in branches if not coupled & set(joints_of(model, branch))]
    if len(branches) == 2 and len(free) == 1:
        (following,) = free
        leading = next(branch for branch in branches if branch is not following)
        name = model.joint(joints_of(model, following)[0]).name
        followers[name] = -float(np.sign(motion(following) @ motion(leading)))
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


def _sweep(spec: mujoco.MjSpec, drive: JawDrive) -> _StrokeSweep:
    """Move the gripper through its stroke.

    It is simulated, because only the solver knows where tendons, equalities and linkages put the other joints.
    """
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
    return _StrokeSweep(lengths, np.array(poses))
