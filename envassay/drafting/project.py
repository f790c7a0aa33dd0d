"""A new project from an asset and a robot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scipy.spatial.transform import Rotation

from envassay.assets.importers.model_file import copy_model
from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.robot import simulated_robot
from envassay.drafting.documents import write_common_files, write_yaml
from envassay.drafting.embodiment import DraftedRobot, draft_embodiment
from envassay.drafting.furniture import draft_furniture
from envassay.drafting.grasps import draft_grasps, resting_poses
from envassay.drafting.handles import draft_handles
from envassay.drafting.mobile import draft_base, draft_floor
from envassay.drafting.new_project import SCRATCH, new_project
from envassay.drafting.placement import Arrangement, draft_layout
from envassay.drafting.viewpoints import draft_viewpoints
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Grasp
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.measurements import measurements_template
from envassay.manifests.inputs.robot import Embodiment
from envassay.tasks.behaviour import Behaviour
from envassay.tasks.catalogue import BEHAVIOURS, built_in
from envassay.upstream.reading.usd_check import inspect_package
from envassay.upstream.writing.package import draft_package, source_model


@dataclass(frozen=True)
class Drafted:
    summary: list[str]
    warnings: list[str]


class _RestAndGrasps(NamedTuple):
    resting: Rotation
    grasps: list[Grasp]


def draft_project(
    destination: Path,
    asset: Path,
    robot: Path,
    task: str = "pick",
    unit: str | None = None,
    joint: str | None = None,
    complete: Callable[[Path], object] = lambda _: None,
) -> Drafted:
    """Draft a project aside and move it into place. `complete` may add to it before that."""
    built_in(task, "--task")
    if asset.is_dir() and destination.resolve().is_relative_to(asset.resolve()):
        raise InputError(destination, None, "is inside the asset's package, which is never written to")
    try:
        with new_project(destination) as folder:
            drafted = _draft(folder, destination.resolve().name, asset, robot, task, unit, joint)
            complete(folder)
    except InputError as error:
        if SCRATCH in error.file:
            raise InputError(robot, error.field, error.message) from None
        raise
    return drafted


def _draft(
    project: Path, name: str, asset_path: Path, robot_path: Path, task: str, unit: str | None, joint: str | None
) -> Drafted:
    behaviour = BEHAVIOURS[task]
    asset = source_model(asset_path, unit)
    folder = project / folders.ROBOT
    if joint and (behaviour.setting != "articulated" or joint not in [each.name for each in asset.joints]):
        known = ", ".join(each.name for each in asset.joints) or "none"
        raise InputError("--joint", None, f"is for open and close, and names one of the asset's joints: {known}")
    model = copy_model(robot_path, folder)
    if behaviour.setting == "layout":
        embodiment = draft_base(model, folder)
        assert embodiment.base
        draft_package(project / "asset", asset, [], asset_path)
        evidence = inspect_package(project / "asset")
        layout = draft_floor(embodiment.base, asset, evidence.layout)
    else:
        robot = draft_embodiment(model, folder, needs_gripper="grasp" in behaviour.needs)
        resting, grasps = _affordances(asset, robot, behaviour)
        if not grasps and robot.embodiment.gripper and "grasp" in behaviour.needs:
            where = "no handle" if asset.joints else "it nowhere"
            why = f"jaws that open {robot.embodiment.gripper.max_width:.3f} m fit {where}"
            asset = replace(asset, losses=(*asset.losses, f"No grasp was drafted: {why}."))
        viewpoints = list(draft_viewpoints(asset, resting)) if "viewpoints" in behaviour.needs else []
        draft_package(project / "asset", asset, grasps, asset_path, viewpoints)
        embodiment = robot.embodiment
        evidence = inspect_package(project / "asset")
        layout = _place(folder, robot, asset, evidence, resting, behaviour, joint)

    heading = "Drafted from the robot's model. Correct it here; `envassay attest` sets each status."
    write_yaml(folder / folders.EMBODIMENT, heading, embodiment.model_dump(mode="json", exclude_none=False))
    write_yaml(folder / folders.SAFETY, heading, layout.safety.model_dump(mode="json"))
    _write_request(project / folders.REQUEST, name, task, layout)
    (project / folders.MEASUREMENTS).write_text(measurements_template(evidence), encoding="utf-8")
    write_common_files(project)
    warnings = [*embodiment.notes, *evidence.unused]
    if not layout.reachable:
        warnings.append("No place lets the arm do the task from every start; the nearest was taken.")
    return Drafted(_summary(embodiment, evidence, layout), warnings)


def _affordances(asset: AssetModel, robot: DraftedRobot, behaviour: Behaviour) -> _RestAndGrasps:
    """Propose how the asset stands, and where it can be held."""
    gripper = robot.embodiment.gripper
    if asset.joints:
        handles = list(draft_handles(asset, gripper, robot.open_hand)) if gripper else []
        return _RestAndGrasps(Rotation.identity(), handles)
    if gripper and "grasp" in behaviour.needs:
        resting, grasps = draft_grasps(asset, gripper, robot.open_hand)
        return _RestAndGrasps(resting, grasps)
    return _RestAndGrasps(resting_poses(asset)[0], [])


def _place(
    folder: Path,
    robot: DraftedRobot,
    asset: AssetModel,
    evidence: AssetEvidence,
    resting: Rotation,
    behaviour: Behaviour,
    joint: str | None,
) -> Arrangement:
    embodiment = robot.embodiment
    grasps = evidence.grasps if "grasp" in behaviour.needs else ()
    spec = simulated_robot(folder, embodiment)
    links = [each.child for each in asset.joints if joint in (None, each.name) and each.range]
    handle = next((grasp for link in links for grasp in grasps if grasp.link == link), None)
    if handle and behaviour.setting == "articulated":
        return draft_furniture(spec, embodiment, robot.poses, asset, handle, behaviour.starts_open)
    if joint and grasps:
        raise InputError("--joint", None, f"{joint} has no limits, or no handle that the jaws fit")
    grasp = None if asset.joints else next(iter(grasps), None)
    if grasp and grasp.validated:
        resting = resting_poses(asset)[0]
    arm = ArmKinematics(spec.compile(), embodiment, names.TOOL)
    return draft_layout(arm, robot.poses, embodiment, asset, resting, grasp, behaviour)


def _summary(embodiment: Embodiment, evidence: AssetEvidence, layout: Arrangement) -> list[str]:
    gripper = embodiment.gripper
    x, y = layout.placement.object_xy
    lines = []
    if embodiment.base:
        lines.append(f"Mobile base: {embodiment.base.radius:.2f} m in radius.")
    else:
        lines.append(f"Arm: {len(embodiment.arm.joints)} joints, with the tool frame on {embodiment.tool.body}.")
    if gripper:
        lines.append(f"Gripper: driven by {gripper.driven}, opening {gripper.max_width * 1000:.0f} mm.")
    lines.append(f"Asset: {evidence.asset_id}, placed at x = {x:.2f} m, y = {y:.2f} m.")
    for grasp in evidence.grasps:
        lines.append(f"Grasp {grasp.id}: {grasp.width * 1000:.0f} mm wide ({grasp.status}).")
    if layout.placement.grasp:
        lines.append(f"The request uses {layout.placement.grasp}; --joint drafts for another.")
    if evidence.viewpoints:
        lines.append(f"Viewpoints: {len(evidence.viewpoints)}.")
    return lines


def _write_request(path: Path, name: str, task: str, layout: Arrangement) -> None:
    rewards = BEHAVIOURS[task].rewards
    heading = "What to build and how to judge it. A `rewards:` block replaces the behaviour's defaults, which are:\n"
    heading += "rewards:\n"
    for reward_name, reward in rewards.items():
        heading += f"  {reward_name}: {{term: {reward.term}, weight: {reward.weight}}}\n"
    request = {
        "format_version": 1,
        "name": name[:200] or "project",
        "task": task,
        "intended_use": "",
        "scene": layout.placement.model_dump(mode="json", exclude_none=True),
        "success": layout.success.model_dump(mode="json", include={*layout.success.model_fields_set, "hold_seconds"}),
        "action": layout.action.model_dump(mode="json", exclude_unset=True),
        "runtime": layout.runtime.model_dump(mode="json", exclude_none=True),
    }
    write_yaml(path, heading, request)
