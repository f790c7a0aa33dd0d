"""A scene's entities as one self-contained model, with its sensors and the poses that episodes start from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.base import set_placement
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.parts import Parts
from envassay.assets.scene.resting import settled, support_of
from envassay.assets.scene.robot import simulated_robot
from envassay.assets.scene.sensors import add_monitored_sensors, add_touch_sensors
from envassay.assets.scene.table import add_penetration_sensor
from envassay.assets.scene.target import find_target
from envassay.assets.scene.travel import moved_by, travel_of
from envassay.assets.scene.whole_scene import doubtful_options, is_free
from envassay.assets.scene.world import Supplied, World, build_world
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.evidence.variants import QUARTERS
from envassay.manifests.inputs.design import Plan, Reconciliation, RobotFiles, Scene, Start, TaskDesign, Travel
from envassay.manifests.inputs.distribution import TrainingDistribution
from envassay.manifests.inputs.robot import Embodiment, Gripper

JAW_CLEARANCE = 0.006
HALF_TURN = Rotation.from_euler("z", np.pi)


class _Reach(NamedTuple):
    grasp: Grasp | None
    tool_rotation: Rotation
    error: float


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
    objects: Mapping[str, Supplied],
    robot: RobotFiles,
    robot_folder: Path,
    reconciled: Reconciliation,
    distribution: TrainingDistribution,
    ground_friction: float | None,
    keep: Callable[[bytes], str],
) -> Scene:
    """Build the scene. `objects` holds the task's objects by name, with the first one first."""
    embodiment = robot.embodiment
    placement = design.placement
    plan = reconciled.plan
    home_joints(design, embodiment)
    world = build_world(design, plan, robot, simulated_robot(robot_folder, embodiment), objects, ground_friction)
    spec = world.spec
    first = next(iter(objects), None)
    parts = _at_rest(world, design, plan, embodiment, list(objects))
    support, floor = _support(parts, plan)
    parts = replace(parts, support=support)

    travel = None
    if plan.setting == "articulated":
        assert first and reconciled.grasp
        travel = travel_of(objects[first].model, reconciled.grasp, design.success.travel, plan.starts_open)
    add_penetration_sensor(spec)
    add_touch_sensors(spec, parts, travel.body if travel else None, placement.contacts, robot.safety.legal_contacts)
    add_monitored_sensors(spec, parts, [travel.body if travel and name == first else name for name in objects])
    if reconciled.requires("viewpoints"):
        camera = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": parts.prefix + names.CAMERA, "intprm": (1, 0, 0)}
        spec.add_sensor(name=names.CAMERA_RANGE, type=mujoco.mjtSensor.mjSENS_RANGEFINDER, **camera)
    spec.compile()
    mjcf = spec.to_xml()

    placed = first or (embodiment.floating and parts.prefix + embodiment.floating.body)
    start = _start_of(parts.model, placed or "world")
    arm = ArmKinematics(mujoco.MjModel.from_xml_string(mjcf), embodiment, parts.prefix + names.TOOL, parts.prefix)
    reach = _reach(arm, design, embodiment, reconciled.grasp, travel, start)
    evidence = objects[first].evidence if first else None
    nonvisual = evidence.nonvisual if evidence else {}
    further = {name: _start_of(parts.model, name) for name in placement.objects}
    return Scene(
        mjcf=keep(mjcf.encode()),
        design=design,
        plan=plan,
        embodiment=embodiment,
        safety=robot.safety,
        axes=distribution.axes,
        correlations=distribution.correlations,
        grasp=reach.grasp,
        travel=travel,
        viewpoints=evidence.viewpoints if evidence else (),
        placements=evidence.layout.positions if evidence and evidence.layout else (),
        nonvisual={name: known for name, known in nonvisual.items() if known.validated},
        object_pos=start.pos,
        object_quat=start.quat,
        bounds=_bounds(objects[first].model) if first else ((0, 0, 0), (0, 0, 0)),
        tool_quat=quaternion(reach.tool_rotation),
        reach_error=reach.error,
        entities=[entity.model_copy(update={"start": further.get(entity.name)}) for entity in world.entities],
        support=support,
        floor=floor,
        target=find_target(parts, placement.target, floor) if placement.target else None,
        doubtful_options=doubtful_options(parts.model.opt) if embodiment.whole_scene and objects else (),
    )


def _at_rest(world: World, design: TaskDesign, plan: Plan, embodiment: Embodiment, objects: list[str]) -> Parts:
    """Move the free objects to where they rest, and a floating base to its place."""
    spec = world.spec
    prefix = "" if embodiment.whole_scene else names.ROBOT
    if floating := embodiment.floating:
        set_placement(spec.body(prefix + floating.body), (*design.placement.object_xy, floating.height), floating.quat)
    parts = Parts(spec.compile(), world.entities, embodiment, prefix, next(iter(objects), None), support="")
    free = [name for name in objects if is_free(parts.model, parts.model.body(name).id)]
    if free:
        for name, (start, _) in settled(parts, free, design.placement.home, plan.setting == "hand").items():
            set_placement(spec.body(name), start.pos, start.quat)
    return replace(parts, model=spec.compile())


def _support(parts: Parts, plan: Plan) -> tuple[str, float]:
    """Name what the task's first object starts on, or else the ground, and give that surface's height."""
    fixtures = parts.other_names[names.GROUND]
    found = support_of(parts, parts.object) if parts.object and plan.setting in ("table", "hand") else None
    if plan.setting == "table" and parts.embodiment.whole_scene:
        if found is None:
            raise InputError("request.yaml", "scene.object_xy", f"puts {parts.object} where nothing is below it")
        return found
    floor = found[1] if found and plan.setting == "hand" else 0.0
    return (names.TABLE if names.TABLE in fixtures else next(iter(fixtures), "")), floor


def _start_of(model: mujoco.MjModel, body: str) -> Start:
    return Start(pos=model.body(body).pos.tolist(), quat=quaternion(rotation(model.body(body).quat)))


def _bounds(asset: AssetModel) -> tuple[list[float], list[float]]:
    corners = asset.collider_vertices
    return corners.min(axis=0).tolist(), corners.max(axis=0).tolist()


def _reach(
    arm: ArmKinematics,
    design: TaskDesign,
    embodiment: Embodiment,
    grasp: Grasp | None,
    travel: Travel | None,
    start: Start,
) -> _Reach:
    """Suit the grasp to the gripper, and see how near the arm comes to it from all over the start square."""
    home = np.array([design.placement.home[name] for name in arm.names])
    _, tool_rotation = arm.pose(home)
    if not (grasp and embodiment.gripper):
        return _Reach(grasp, tool_rotation, 0.0)
    resting = rotation(start.quat)
    shift, turn = moved_by(travel, travel.start) if travel else (np.zeros(3), Rotation.identity())
    grasp = _grasp_for_gripper(grasp, embodiment.gripper, (resting * turn).inv() * tool_rotation)
    tool_rotation = resting * turn * rotation(grasp.quat)
    target = start.pos + resting.apply(shift + turn.apply(grasp.pos))
    centres = design.placement.spread * ((np.arange(QUARTERS) + 0.5) * 2 / QUARTERS - 1)
    error = max(
        arm.solve(target + np.array([x, y, 0]), tool_rotation, home).position_error
        for x, y in product(centres, repeat=2)
    )
    return _Reach(grasp, tool_rotation, error)


def home_joints(design: TaskDesign, embodiment: Embodiment) -> np.ndarray:
    home = design.placement.home
    joints = embodiment.joints
    if set(home) != {joint.name for joint in joints}:
        raise InputError("request.yaml", "scene.home", f"should list exactly {', '.join(j.name for j in joints)}")
    for joint in joints:
        if joint.range and not joint.range[0] <= home[joint.name] <= joint.range[1]:
            message = f"{home[joint.name]} is beyond the recorded limits {list(joint.range)}, in radians or metres"
            if embodiment.arm:
                message += ". `envassay redraft DIR` finds a home pose"
            raise InputError("request.yaml", f"scene.home.{joint.name}", message)
    return np.array([home[joint.name] for joint in joints])


def _grasp_for_gripper(grasp: Grasp, gripper: Gripper, home: Rotation) -> Grasp:
    """Take whichever of the grasp and its half turn is nearer the home pose: to two jaws they are the same."""
    equivalent = (rotation(grasp.quat), rotation(grasp.quat) * HALF_TURN)
    turn = min(equivalent, key=lambda option: (option * home.inv()).magnitude())
    position = grasp.pos + turn.apply((0, tool_offset(gripper, grasp.width), 0))
    return grasp.model_copy(update={"pos": tuple(position.tolist()), "quat": quaternion(turn)})
