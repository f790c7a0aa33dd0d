"""A legged robot's file into a proposed embodiment record, and a walking task that is scaled to the robot."""

import math
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.scene import names
from envassay.assets.scene.compose import quaternion
from envassay.assets.scene.parts import subtree
from envassay.drafting.actuator_notes import actuator_notes
from envassay.drafting.chain import rounded, servo_for
from envassay.drafting.embodiment import joint_records, require_joint_names
from envassay.drafting.limbs import Limb, find_limbs, find_mirror, is_mirrored, joint_scales, solid_points
from envassay.drafting.placement import Arrangement
from envassay.drafting.standing import draft_standing
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.request import Action, Placement, Runtime, Success
from envassay.manifests.inputs.robot import Box, Embodiment, FloatingBase, Foot, JointGroup, Safety, Servo
from envassay.tasks.walk import WALK, velocity_command

GRAVITY = 9.81
ON_THE_GROUND = 0.15
"""A limb is a leg if it ends within this share of the base's height above the lowest point."""
QUICKNESS = 12
"""How many times quicker than an arm's a leg's joints are taken to be."""
SATURATING_ERROR = 0.5
"""Radians at which a proposed servo reaches its effort limit. A leg has to yield when it lands."""
SERVO_LAG = 0.02
MAX_ACCELERATION = 2500.0
BODY_WEIGHTS = 12
"""The proposed limit on a contact force. A foot that lands at a trot meets several for an instant."""
FROUDE = 0.65
"""The top speed over √(g × standing height), at which a four-legged animal has begun to trot."""
ACTION_SCALE = 0.5
CONTROL_PERIOD = 0.02
STANDING_KEYS = ("home", "stand", "standing", "stand_up", "default")


class DraftedLegs(NamedTuple):
    embodiment: Embodiment
    home: dict[str, float]
    mass: float


def draft_legs(
    model: mujoco.MjModel, base: int, path: Path, identity: dict[str, object], notes: list[str]
) -> DraftedLegs:
    """Draft the robot that the body `base` carries. `identity` holds the record's name and file."""
    limbs = find_limbs(model, base)
    joints = [joint for limb in limbs.values() for joint in limb.joints]
    if len(limbs) < 2:
        raise InputError(
            path, None, f"has {len(limbs)} limbs on its base {model.body(base).name}; walking needs two legs"
        )
    if (model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_BALL).any():
        raise InputError(path, None, "has a ball joint; each joint of a leg needs an actuator of its own")
    require_joint_names(model, joints, path)
    data = _standing(model, base, limbs, notes)
    points = solid_points(model, data, subtree(model, base))
    if not len(points):
        raise InputError(path, None, "has no shape that collides, so it could not stand on the ground")
    lowest = float(points[:, 2].min())
    height = float(data.xpos[base, 2]) - lowest
    mass = float(model.body_subtreemass[base])

    def servo(joint: int) -> Servo:
        default_effort = 0.7 * mass * GRAVITY * height
        return servo_for(model, joint, default_effort, SATURATING_ERROR, notes, SERVO_LAG, MAX_ACCELERATION)

    records = iter(joint_records(model, joints, path, servo, QUICKNESS, notes))
    groups = {
        name: JointGroup(
            status="proposal",
            joints=[next(records) for _ in limb.joints],
            foot=_foot(model, data, limb, lowest + ON_THE_GROUND * height),
        )
        for name, limb in limbs.items()
    }
    if height <= 0 or sum(bool(group.foot) for group in groups.values()) < 2:
        raise InputError(
            path, None, "does not stand on two feet or more; give it a keyframe named home in which it does"
        )
    home = {model.joint(joint).name: rounded(data.qpos[model.jnt_qposadr[joint]], 4) for joint in joints}
    mirror = find_mirror(model, base, joints)
    if not (mirror and is_mirrored(mirror, home)):
        mirror = None
        notes.append("Its left and right sides do not mirror each other, so training does not use that symmetry.")
    notes.append("The ground sets the friction and the stiffness of its contacts, in place of the feet's own settings.")
    notes += actuator_notes(model, joints, others_stay=bool(identity.get("whole_scene")))
    quat = [rounded(value) for value in data.xquat[base]]
    embodiment = Embodiment(
        **identity,
        gripper=None,
        groups=groups,
        floating=FloatingBase(body=model.body(base).name, height=rounded(height + 5e-4, 4), quat=quat),
        mirror=mirror,
        compensates_gravity=False,
        shapes="proposal",
        notes=list(dict.fromkeys(notes)),
    )
    return DraftedLegs(embodiment, home, mass)


def _standing(model: mujoco.MjModel, base: int, limbs: dict[str, Limb], notes: list[str]) -> mujoco.MjData:
    data = mujoco.MjData(model)
    keys = [model.key(key).name.rpartition("/")[2].lower() for key in range(model.nkey)]
    if keys:
        data.qpos[:] = model.key_qpos[next((keys.index(name) for name in STANDING_KEYS if name in keys), 0)]
    else:
        data.qpos[:] = draft_standing(model, base, list(limbs.values()))
        joints = [joint for limb in limbs.values() for joint in limb.joints]
        if mirror := find_mirror(model, base, joints):
            addresses = model.jnt_qposadr[joints]
            for index, (source, sign) in enumerate(zip(mirror.sources, mirror.signs, strict=True)):
                if source <= index:
                    data.qpos[addresses[index]] = sign * data.qpos[addresses[source]] * (source < index or sign > 0)
        notes.append("The model has no keyframe, so its standing pose, scene.home, is proposed.")
    mujoco.mj_kinematics(model, data)
    return data


def _foot(model: mujoco.MjModel, data: mujoco.MjData, limb: Limb, highest: float) -> Foot | None:
    """Find the body of the last link that reaches lowest, if that is low enough to stand on."""
    shapes = {body: solid_points(model, data, [body]) for body in limb.last_link(model)}
    lowest = {body: points[:, 2].min(initial=np.inf) for body, points in shapes.items()}
    body = min(lowest, key=lowest.__getitem__)
    if lowest[body] > highest:
        return None
    points = shapes[body]
    sole = np.append(points[points[:, 2] < lowest[body] + 1e-3, :2].mean(0), lowest[body])
    frame = Rotation.from_quat(data.xquat[body], scalar_first=True).inv()
    pos = [rounded(value, 4) for value in frame.apply(sole - data.xpos[body])]
    quat = [rounded(value) for value in quaternion(frame * Rotation.from_euler("x", np.pi))]
    return Foot(body=model.body(body).name, pos=pos, quat=quat)


def draft_walk(legs: DraftedLegs, dt: float = CONTROL_PERIOD / 2, start: tuple[float, float] = (0, 0)) -> Arrangement:
    embodiment = legs.embodiment
    assert embodiment.floating
    height = embodiment.floating.height
    top_speed = min(1.0, round(FROUDE * math.sqrt(GRAVITY * height), 1))
    room = math.ceil(1.3 * top_speed * WALK.episode_seconds + 1)
    ranges = {joint.name: joint.range for joint in embodiment.joints}
    scales = joint_scales(ranges, legs.home, ACTION_SCALE)
    fixed = [name for name, scale in scales.items() if scale <= 0]
    action: dict[str, object] = {
        "term": "position",
        "scale": ACTION_SCALE if min(scales.values()) == ACTION_SCALE else scales,
    }
    if fixed:  # a joint that stands at its limit stays there
        moving = {name: scale for name, scale in scales.items() if name not in fixed}
        action |= {"joints": list(moving), "scale": moving}
    safety = Safety(
        status="proposal",
        workspace=Box(low=(start[0] - room, start[1] - room, -2), high=(start[0] + room, start[1] + room, 4)),
        max_tool_speed=3 * top_speed,
        max_contact_force=float(f"{BODY_WEIGHTS * legs.mass * GRAVITY:.2g}"),
        legal_contacts=[(names.FEET, names.GROUND)],
    )
    further_keys = {
        "actions": {"legs": action},
        "command": velocity_command(top_speed).model_dump(mode="json", exclude_none=True),
        "randomisation": {
            "payload": [0, float(f"{0.1 * legs.mass:.2g}")],
            "motor_strength": [0.9, 1.1],
            "push": [0, rounded(0.4 * top_speed, 2)],
        },
        "training": {
            "gamma": 0.98,
            "steps": 1_600_000,
            "stop_at": 0.99,
            "parameters": {
                "hidden": [128, 64],
                "learning_rate": 0.0015,
                "anneal": True,
                "rollout": 24,
                "mirror": bool(embodiment.mirror),
            },
        },
    }
    decimation = max(1, round(CONTROL_PERIOD / dt))
    return Arrangement(
        placement=Placement(object_xy=start, spread=0.5, yaw_spread=3.14, home=legs.home),
        success=Success(tolerance=top_speed / 4),
        action=Action(),
        runtime=Runtime(dt=dt, decimation=decimation, episode_seconds=WALK.episode_seconds, worlds=256),
        safety=safety,
        reachable=True,
        further_keys=further_keys,
    )
