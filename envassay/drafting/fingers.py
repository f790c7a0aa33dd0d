"""A hand's file into a proposed embodiment record, and a place in the hand where an object rests."""

from itertools import product
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.compose import quaternion
from envassay.assets.scene.parts import Parts
from envassay.assets.scene.resting import settled
from envassay.assets.scene.robot import simulated_robot
from envassay.assets.scene.table import add_asset, drafted_world
from envassay.assets.scene.world import TABLE_BELOW_A_HAND, attach
from envassay.drafting.actuator_notes import actuator_notes
from envassay.drafting.chain import rounded, servo_for
from envassay.drafting.embodiment import COMPENSATED, joint_records, require_joint_names
from envassay.drafting.limbs import Limb, find_limbs, joint_scales, solid_points
from envassay.drafting.placement import Arrangement
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import TABLETOP
from envassay.manifests.inputs.request import Action, Placement, Runtime, Success
from envassay.manifests.inputs.robot import Box, Embodiment, JointGroup, Safety, Servo, Tool
from envassay.tasks.spin import SPIN

QUICKNESS = 8
"""How many times quicker than an arm's a finger's joints are taken to be."""
FINGER_FORCE = 10.0
"""Newtons at the tip, which sets the effort limit of a joint whose model states none."""
SATURATING_ERROR = 0.5
ACTION_SCALE = 0.6
CURL = 0.3
"""The share of its range at which a joint starts if it bends one way only."""
SPREAD = 0.003
YAW_SPREAD = 0.2
SPREAD_ON_FINGERS = 0.001
YAW_SPREAD_ON_FINGERS = 0.05
"""An object that lies between sloping fingers would otherwise start inside one."""
TRIAL_MASS = 0.1
TOUCHING = 1e-3
"""Metres by which the resting object is lowered, to see what it lies on."""


def draft_hand(
    model: mujoco.MjModel, palm: int, path: Path, identity: dict[str, object], notes: list[str]
) -> Embodiment:
    """Draft the fingers on the body `palm`. Each has a tool at its tip, and the hand's own is above the palm."""
    limbs = find_limbs(model, palm)
    joints = [joint for limb in limbs.values() for joint in limb.joints]
    if len(limbs) < 2:
        raise InputError(path, None, f"has {len(limbs)} fingers on its base; a hand needs two or more")
    if not np.isin(model.jnt_type[joints], (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)).all():
        raise InputError(path, None, "has a free or ball joint; give a hand alone, with a fixed base")
    require_joint_names(model, joints, path)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    tips = {name: _fingertip(model, data, limb) for name, limb in limbs.items()}
    length = max(
        float(np.linalg.norm(np.ptp(solid_points(model, data, limb.bodies), axis=0))) for limb in limbs.values()
    )

    def servo(joint: int) -> Servo:
        return servo_for(model, joint, FINGER_FORCE * length, SATURATING_ERROR, notes, 0.02, 2500)

    records = iter(joint_records(model, joints, path, servo, QUICKNESS, notes))
    groups = {
        name: JointGroup(status="proposal", joints=[next(records) for _ in limb.joints], tool=tips[name])
        for name, limb in limbs.items()
    }
    carrier = int(model.body_parentid[next(iter(limbs.values())).bodies[0]])
    if not carrier:
        raise InputError(path, None, "has fingers but no palm; put them on one body")
    knuckles = data.xanchor[[limb.joints[0] for limb in limbs.values()]].mean(0)
    pos = (knuckles - data.xpos[carrier]) @ data.xmat[carrier].reshape(3, 3)
    tool = Tool(status="proposal", body=model.body(carrier).name, pos=pos.round(4).tolist(), quat=(1, 0, 0, 0))
    notes = [COMPENSATED, *notes, *actuator_notes(model, joints)]
    return Embodiment(**identity, tool=tool, gripper=None, groups=groups, notes=list(dict.fromkeys(notes)))


def _fingertip(model: mujoco.MjModel, data: mujoco.MjData, limb: Limb) -> Tool:
    """Put a tool at the end of the last link, with its z axis pointing out of the finger."""
    bodies = limb.last_link(model)
    joint = data.xanchor[limb.joints[-1]]
    points = np.concatenate([joint[None], solid_points(model, data, bodies)])
    outwards = points.mean(0) - joint
    outwards = outwards / np.linalg.norm(outwards) if outwards.any() else np.array([0.0, 0.0, 1.0])
    tip = joint + ((points - joint) @ outwards).max() * outwards
    frame = Rotation.from_quat(data.xquat[bodies[0]], scalar_first=True).inv()
    turn, _ = Rotation.align_vectors(frame.apply(outwards), (0, 0, 1))
    pos = [rounded(value, 4) for value in frame.apply(tip - data.xpos[bodies[0]])]
    quat = [rounded(value) for value in quaternion(turn)]
    return Tool(status="proposal", body=model.body(bodies[0]).name, pos=pos, quat=quat)


def curled(embodiment: Embodiment) -> dict[str, float]:
    """Give a pose in which the fingers are a little bent, and each joint can move both ways."""
    home = {}
    for joint in embodiment.joints:
        low, high = joint.range or (-1.0, 1.0)
        is_two_sided = min(-low, high) > 0.3 * (high - low)
        share = CURL if abs(high) > abs(low) else 1 - CURL
        home[joint.name] = 0.0 if is_two_sided else rounded(low + share * (high - low), 3)
    return home


def draft_spin(folder: Path, embodiment: Embodiment, asset: AssetModel, resting: Rotation) -> Arrangement:
    """Find where on the hand the object lies level and still, as near the fingertips as it can."""
    home = curled(embodiment)
    runtime = Runtime(dt=0.01, decimation=4, episode_seconds=SPIN.episode_seconds, worlds=256)
    spec = drafted_world(runtime.dt, names.TABLE)
    spec.geom(names.TABLE).pos = (0, 0, -TABLE_BELOW_A_HAND)
    add_asset(spec, names.OBJECT, asset, TRIAL_MASS, 1.0, fixed=False)
    attach(spec, simulated_robot(folder, embodiment), embodiment)
    spec.body(names.OBJECT).quat = quaternion(resting)
    model = spec.compile()
    data = mujoco.MjData(model)
    for name, position in home.items():
        data.joint(names.ROBOT + name).qpos = position
    mujoco.mj_kinematics(model, data)
    palm = data.site(names.TOOL_SITE).xpos
    tips = np.array([data.site(names.ROBOT + names.tool_site(group)).xpos for group in embodiment.groups])
    size = float(np.ptp(np.concatenate([piece.vertices for piece in asset.links[0].colliders]), axis=0).max())
    centre = resting.apply(model.body_ipos[model.body(names.OBJECT).id])[:2]

    def height_at(xy: np.ndarray) -> float:
        """Give the height at which the object stays where it is put, or NaN if it topples or slides."""
        model.qpos0[:2] = xy - centre
        parts = Parts(model, TABLETOP, embodiment, names.ROBOT, names.OBJECT, names.TABLE)
        rested = settled(parts, [names.OBJECT], home, in_a_hand=True)[names.OBJECT]
        stays = not rested.toppled and np.linalg.norm(rested.start.pos[:2] - (xy - centre)) < SPREAD / 3
        return rested.start.pos[2] if stays and rested.start.pos[2] > palm[2] - size else np.nan

    steps = size / 8 * np.arange(-5, 6)
    places = sorted((palm[:2] + step for step in product(steps, steps)), key=lambda xy: np.linalg.norm(xy - palm[:2]))
    corners = 3 * SPREAD * np.array([(0, 0), *product((-1, 1), repeat=2)])

    def is_level(xy: np.ndarray) -> bool:
        first = height_at(xy)
        return bool(np.isfinite(first)) and all(abs(height_at(xy + corner) - first) < 1e-3 for corner in corners[1:])

    place = next((xy for xy in places if is_level(xy)), None)
    xy = palm[:2] if place is None else place
    reach = float(np.linalg.norm(tips - palm, axis=1).max())
    half = rounded(1.6 * reach + size / 2, 2)
    height = height_at(xy)
    data.qpos[:3] = (*(xy - centre), np.nan_to_num(height) - TOUCHING)
    mujoco.mj_fwdPosition(model, data)
    touching = model.geom_bodyid[data.contact.geom]
    under_the_object = touching[(touching == model.body(names.OBJECT).id).any(-1)]
    on_the_palm = bool((model.body_weldid[under_the_object] == 0).any())
    low = [rounded(value, 2) for value in palm - (half, half, 0.8 * reach)]
    return Arrangement(
        placement=Placement(
            object_xy=[rounded(value, 4) for value in xy - centre],
            object_quat=[rounded(value) for value in quaternion(resting)],
            spread=SPREAD if on_the_palm else SPREAD_ON_FINGERS,
            yaw_spread=YAW_SPREAD if on_the_palm else YAW_SPREAD_ON_FINGERS,
            home=home,
        ),
        success=Success(),
        action=Action(),
        runtime=runtime,
        safety=Safety(
            status="proposal",
            workspace=Box(low=low, high=[rounded(value, 2) for value in palm + half]),
            max_tool_speed=3.0,
            max_contact_force=100.0,
            max_asset_force=100.0,
            legal_contacts=[("robot", names.OBJECT), ("robot", "robot")],
        ),
        reachable=bool(np.isfinite(height)),
        further_keys={"actions": {"fingers": _action(embodiment, home, runtime.period, on_the_palm)}},
    )


def _action(embodiment: Embodiment, home: dict[str, float], period: float, on_the_palm: bool) -> dict[str, object]:
    """Give steps, which reach the whole of each range. Fingers that carry the object need targets, or they sink."""
    if on_the_palm:
        steps = {
            joint.name: min(ACTION_SCALE, rounded(0.75 * joint.max_speed * period, 3)) for joint in embodiment.joints
        }
        return {"term": "position_delta", "scale": steps}
    ranges = {joint.name: joint.range for joint in embodiment.joints}
    return {"term": "position", "scale": joint_scales(ranges, home, ACTION_SCALE)}
