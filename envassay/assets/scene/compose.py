"""The robot, the table and the asset as one self-contained model, with the poses that episodes start from."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel, Link
from envassay.assets.scene import names
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.robot import simulated_robot
from envassay.assets.scene.sensors import add_sensors
from envassay.assets.scene.table import lowest_point, table_and_asset
from envassay.assets.scene.travel import moved_by, travel_of
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Grasp
from envassay.manifests.evidence.variants import QUARTERS
from envassay.manifests.inputs.design import Reconciliation, RobotFiles, Scene, TaskDesign
from envassay.manifests.inputs.distribution import TrainingDistribution
from envassay.manifests.inputs.robot import Embodiment, Gripper
from envassay.manifests.record import Vec3

JAW_CLEARANCE = 0.006
MAX_SETTLING_TILT = np.radians(5)
HALF_TURN = Rotation.from_euler("z", np.pi)


class _RestingPose(NamedTuple):
    position: np.ndarray
    rotation: Rotation


def rotation(quat: tuple[float, ...] | np.ndarray) -> Rotation:
    return Rotation.from_quat(quat, scalar_first=True)


def quaternion(turn: Rotation) -> tuple[float, float, float, float]:
    w, x, y, z = turn.as_quat(canonical=True, scalar_first=True).tolist()
    return w, x, y, z


def tool_offset(gripper: Gripper, width: float) -> float:
    """Return how far along its y axis the tool must stand from a grasp, so that a fixed jaw just clears the object."""
    widths, centres = np.array([(opening.width, opening.centre) for opening in gripper.openings]).T
    return -float(np.interp(width + 2 * JAW_CLEARANCE, widths, centres))


def build_scene(
    design: TaskDesign,
    asset: AssetModel,
    evidence: AssetEvidence,
    robot: RobotFiles,
    robot_folder: Path,
    reconciled: Reconciliation,
    distribution: TrainingDistribution,
    keep: Callable[[bytes], str],
) -> Scene:
    assert evidence.mass and evidence.friction
    embodiment = robot.embodiment
    placement = design.placement
    plan = reconciled.plan
    placements = evidence.layout.positions if evidence.layout else ()
    corners = np.concatenate([piece.vertices for link in asset.links for piece in link.colliders])
    quat = np.array(placement.object_quat)
    laid_out = plan.setting == "layout"
    position = np.array([*placement.object_xy, -lowest_point(asset, quat)])
    resting = rotation(quat)
    built = _copies(asset, placements) if laid_out else asset
    spec = table_and_asset(built, evidence.mass.value, evidence.friction.value, design.timing.dt, fixed=laid_out)
    if plan.setting == "table":
        position, resting = _settled(spec.compile(), position, quat)
    travel = None
    if plan.setting == "articulated":
        assert reconciled.grasp
        travel = travel_of(asset, reconciled.grasp, design.success.travel, plan.starts_open)
    spec.body(names.OBJECT).pos = position
    spec.body(names.OBJECT).quat = quaternion(resting)
    attach(spec, simulated_robot(robot_folder, embodiment), embodiment)
    add_sensors(spec, embodiment, travel.body if travel else names.OBJECT)
    if reconciled.requires("viewpoints"):
        camera = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": names.CAMERA_SITE, "intprm": (1, 0, 0)}
        spec.add_sensor(name=names.CAMERA_RANGE, type=mujoco.mjtSensor.mjSENS_RANGEFINDER, **camera)
    spec.compile()
    mjcf = spec.to_xml()

    arm = ArmKinematics(mujoco.MjModel.from_xml_string(mjcf), embodiment, names.TOOL_SITE, names.ROBOT)
    home = home_joints(design, embodiment)
    _, tool_rotation = arm.pose(home)
    grasp = reconciled.grasp
    reach_error = 0.0
    if grasp and embodiment.gripper:
        if travel:
            shift, turn = moved_by(travel, travel.start)
        else:
            shift = np.zeros(3)
            turn = Rotation.identity()
        grasp = _grasp_for_gripper(grasp, embodiment.gripper, (resting * turn).inv() * tool_rotation)
        tool_rotation = resting * turn * rotation(grasp.quat)
        target = position + resting.apply(shift + turn.apply(grasp.pos))
        centres = placement.spread * ((np.arange(QUARTERS) + 0.5) * 2 / QUARTERS - 1)
        reach_error = max(
            arm.solve(target + np.array([x, y, 0]), tool_rotation, home).position_error
            for x, y in product(centres, repeat=2)
        )
    return Scene(
        mjcf=keep(mjcf.encode()),
        design=design,
        plan=plan,
        embodiment=embodiment,
        safety=robot.safety,
        axes=distribution.axes,
        correlations=distribution.correlations,
        grasp=grasp,
        travel=travel,
        viewpoints=evidence.viewpoints,
        placements=placements,
        nonvisual={name: known for name, known in evidence.nonvisual.items() if known.validated},
        object_pos=position.tolist(),
        object_quat=quaternion(resting),
        bounds=(corners.min(axis=0).tolist(), corners.max(axis=0).tolist()),
        tool_quat=quaternion(tool_rotation),
        reach_error=reach_error,
    )


def _copies(asset: AssetModel, positions: Sequence[Vec3]) -> AssetModel:
    """Return one rigid body that holds the asset at every placement."""
    pieces = [piece for link in asset.links for piece in link.colliders]
    placed = tuple(piece.copy().apply_translation(position) for position in positions for piece in pieces)
    return AssetModel(asset.name, (Link(asset.name, placed, placed),))


def home_joints(design: TaskDesign, embodiment: Embodiment) -> np.ndarray:
    home = design.placement.home
    joints = embodiment.arm.joints
    if set(home) != {joint.name for joint in joints}:
        raise InputError("request.yaml", "scene.home", f"should list exactly {', '.join(j.name for j in joints)}")
    for joint in joints:
        if joint.range and not joint.range[0] <= home[joint.name] <= joint.range[1]:
            message = f"{home[joint.name]} is beyond the recorded limits {list(joint.range)}, in radians or metres"
            raise InputError("request.yaml", f"scene.home.{joint.name}", message)
    return np.array([home[joint.name] for joint in joints])


def _settled(model: mujoco.MjModel, requested: np.ndarray, quat: np.ndarray) -> _RestingPose:
    """Let the requested pose down onto the table. One that topples is kept as it is, for the reset gate to refuse."""
    data = mujoco.MjData(model)
    data.qpos[:] = (*requested, *quat)
    for _ in range(round(1.5 / model.opt.timestep)):
        mujoco.mj_step(model, data)
        data.qvel[:] *= 1 - min(1, 20 * model.opt.timestep)  # a scan rocks on its uneven base for a long time
    settled_position, settled_quat = data.qpos[:3], data.qpos[3:]
    settled = rotation(settled_quat)
    if (settled * rotation(quat).inv()).magnitude() < MAX_SETTLING_TILT:
        return _RestingPose(settled_position.copy(), settled)
    return _RestingPose(requested, rotation(quat))


def attach(spec: mujoco.MjSpec, robot: mujoco.MjSpec, embodiment: Embodiment) -> None:
    robot.option = spec.option
    bodies = [body.name for body in robot.bodies[1:]]
    spec.attach(robot, prefix=names.ROBOT, frame=spec.worldbody.add_frame())
    if embodiment.base:  # it glides over the floor
        for body in bodies:
            spec.add_exclude(bodyname1="world", bodyname2=names.ROBOT + body)


def _grasp_for_gripper(grasp: Grasp, gripper: Gripper, home: Rotation) -> Grasp:
    """Take whichever of the grasp and its half turn is nearer the home pose: to two jaws they are the same."""
    equivalent = (rotation(grasp.quat), rotation(grasp.quat) * HALF_TURN)
    turn = min(equivalent, key=lambda option: (option * home.inv()).magnitude())
    position = grasp.pos + turn.apply((0, tool_offset(gripper, grasp.width), 0))
    return grasp.model_copy(update={"pos": tuple(position.tolist()), "quat": quaternion(turn)})
