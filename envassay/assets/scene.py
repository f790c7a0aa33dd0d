"""The robot, the table and the asset as one self-contained model, with the poses that episodes start from."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets import names
from envassay.assets.kinematics import ArmKinematics
from envassay.assets.model import AssetModel
from envassay.assets.robot import collides, simulated_robot
from envassay.assets.table import add_contact_sensor, lowest_point, table_and_asset
from envassay.manifests.asset import AssetEvidence, Grasp
from envassay.manifests.design import Reconciliation, RobotFiles, Scene, TaskDesign
from envassay.manifests.errors import InputError
from envassay.manifests.robot import Embodiment, Gripper
from envassay.manifests.variants import QUARTERS

JAW_CLEARANCE = 0.006
MAX_SETTLING_TILT = np.radians(5)
HALF_TURN = Rotation.from_euler("z", np.pi)


def rotation(quat: tuple[float, ...] | np.ndarray) -> Rotation:
    return Rotation.from_quat(quat, scalar_first=True)


def quaternion(turn: Rotation) -> tuple[float, float, float, float]:
    w, x, y, z = turn.as_quat(canonical=True, scalar_first=True).tolist()
    return w, x, y, z


def tool_offset(gripper: Gripper, width: float) -> float:
    """How far along its y axis the tool must stand from a grasp, so that a fixed jaw just clears the object."""
    widths, centres = np.array([(opening.width, opening.centre) for opening in gripper.openings]).T
    return -float(np.interp(width + 2 * JAW_CLEARANCE, widths, centres))


def build_scene(
    design: TaskDesign,
    asset: AssetModel,
    evidence: AssetEvidence,
    robot: RobotFiles,
    robot_folder: Path,
    reconciled: Reconciliation,
    keep: Callable[[bytes], str],
) -> Scene:
    assert evidence.mass and evidence.friction and reconciled.grasp
    embodiment, placement = robot.embodiment, design.placement
    spec = table_and_asset(asset, evidence.mass.value, evidence.friction.value, design.timing.dt)
    position, resting = _resting_pose(spec.compile(), asset, placement.object_xy, np.array(placement.object_quat))
    _attach(spec, simulated_robot(robot_folder, embodiment), embodiment)
    spec.body(names.OBJECT).pos, spec.body(names.OBJECT).quat = position, quaternion(resting)
    spec.compile()
    mjcf = spec.to_xml()

    arm = ArmKinematics(mujoco.MjModel.from_xml_string(mjcf), embodiment, names.TOOL_SITE, names.ROBOT)
    home = home_joints(design, embodiment)
    _, home_rotation = arm.pose(home)
    grasp = _suited_grasp(reconciled.grasp, embodiment.gripper, resting.inv() * home_rotation)
    tool_rotation = resting * rotation(grasp.quat)
    target = position + resting.apply(grasp.pos)
    centres = placement.spread * ((np.arange(QUARTERS) + 0.5) * 2 / QUARTERS - 1)
    solutions = [arm.solve(target + np.array([x, y, 0]), tool_rotation, home) for x, y in product(centres, repeat=2)]
    return Scene(
        mjcf=keep(mjcf.encode()),
        design=design,
        embodiment=embodiment,
        safety=robot.safety,
        axes=reconciled.axes,
        grasp=grasp,
        object_pos=position.tolist(),
        object_quat=quaternion(resting),
        object_size=np.ptp(np.concatenate([piece.vertices for piece in asset.links[0].colliders]), axis=0).tolist(),
        tool_quat=quaternion(tool_rotation),
        reach_error=max(solution.position_error for solution in solutions),
    )


def home_joints(design: TaskDesign, embodiment: Embodiment) -> np.ndarray:
    home, joints = design.placement.home, embodiment.arm.joints
    if set(home) != {joint.name for joint in joints}:
        raise InputError("request.yaml", "scene.home", f"should list exactly {', '.join(j.name for j in joints)}")
    for joint in joints:
        if joint.range and not joint.range[0] <= home[joint.name] <= joint.range[1]:
            message = f"{home[joint.name]} is beyond the recorded limits {list(joint.range)}, in radians or metres"
            raise InputError("request.yaml", f"scene.home.{joint.name}", message)
    return np.array([home[joint.name] for joint in joints])


def _resting_pose(
    model: mujoco.MjModel, asset: AssetModel, xy: tuple[float, float], quat: np.ndarray
) -> tuple[np.ndarray, Rotation]:
    """The requested pose, let down onto the table. One that topples is kept as it is, for the reset gate to refuse."""
    requested = np.array([*xy, -lowest_point(asset, quat)])
    data = mujoco.MjData(model)
    data.qpos[:] = (*requested, *quat)
    for _ in range(round(1.5 / model.opt.timestep)):
        mujoco.mj_step(model, data)
        data.qvel[:] *= 1 - min(1, 20 * model.opt.timestep)  # a scan rocks on its uneven base for a long time
    settled = rotation(data.qpos[3:])
    if (settled * rotation(quat).inv()).magnitude() < MAX_SETTLING_TILT:
        return data.qpos[:3].copy(), settled
    return requested, rotation(quat)


def _attach(spec: mujoco.MjSpec, robot: mujoco.MjSpec, embodiment: Embodiment) -> None:
    robot.option = spec.option
    spec.attach(robot, prefix=names.ROBOT, frame=spec.worldbody.add_frame())
    model, kinds = spec.compile(), mujoco.mjtObj
    table = {"reftype": kinds.mjOBJ_GEOM, "refname": names.TABLE}
    asset = {"reftype": kinds.mjOBJ_XBODY, "refname": names.OBJECT}
    jaws = {names.ROBOT + body for jaw in embodiment.gripper.jaws for body in jaw}
    solid = dict.fromkeys(model.body(model.geom_bodyid[g]).name for g in range(model.ngeom) if collides(model, g))
    for body in [name for name in solid if name != "world"]:
        others = {names.TABLE: table} if body == names.OBJECT else {names.TABLE: table, names.OBJECT: asset}
        for other, reference in others.items():
            with_force = body == names.OBJECT or (body in jaws and other == names.OBJECT)
            data, reduce = (("found", "force"), "netforce") if with_force else (("found",), "none")
            name = names.contact_sensor(body, other)
            add_contact_sensor(spec, name, data, reduce, objtype=kinds.mjOBJ_BODY, objname=body, **reference)


def _suited_grasp(grasp: Grasp, gripper: Gripper, home: Rotation) -> Grasp:
    """A two-jaw grasp is the same after half a turn; take the one nearer the home pose."""
    turn = min((rotation(grasp.quat), rotation(grasp.quat) * HALF_TURN), key=lambda r: (r * home.inv()).magnitude())
    position = grasp.pos + turn.apply((0, tool_offset(gripper, grasp.width), 0))
    return grasp.model_copy(update={"pos": tuple(position.tolist()), "quat": quaternion(turn)})
