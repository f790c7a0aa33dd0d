"""A new project from a robot and its assets, or from a whole scene."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import mujoco
from scipy.spatial.transform import Rotation

from envassay.assets.importers.model_file import copy_model
from envassay.assets.importers.urdf_limits import limit_notes
from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.kinematics import ArmKinematics
from envassay.assets.scene.robot import simulated_robot
from envassay.drafting.embodiment import NO_SCENERY, DraftedRobot, draft_embodiment, open_model
from envassay.drafting.fingers import draft_hand, draft_spin
from envassay.drafting.furniture import draft_furniture
from envassay.drafting.further_objects import with_further_objects
from envassay.drafting.grasps import draft_grasps, resting_poses
from envassay.drafting.handles import draft_handles
from envassay.drafting.legs import draft_legs, draft_walk
from envassay.drafting.mobile import draft_base, draft_floor
from envassay.drafting.new_project import SCRATCH, new_project
from envassay.drafting.placement import Arrangement, draft_layout
from envassay.drafting.project_files import Draft, Drafted, write_project
from envassay.drafting.scene_project import draft_scene
from envassay.drafting.viewpoints import draft_viewpoints
from envassay.drafting.work_cell import gripper_contacts
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Grasp
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.request import CUSTOM, MAX_OBJECTS
from envassay.tasks.behaviour import Behaviour
from envassay.tasks.catalogue import BEHAVIOURS, built_in
from envassay.upstream.reading.usd_check import inspect_package
from envassay.upstream.writing.package import draft_package, source_model

BASE_BODY = 1
WITHOUT_A_SCRIPT = replace(BEHAVIOURS["pick"], needs=())
"""A custom task is laid out as for picking, but needs no grasp."""


class _RestAndGrasps(NamedTuple):
    resting: Rotation
    grasps: list[Grasp]


def draft_project(
    destination: Path,
    asset: Path | None,
    robot: Path,
    task: str = "pick",
    unit: str | None = None,
    joint: str | None = None,
    complete: Callable[[Path], object] = lambda _: None,
    further: Sequence[Path] = (),
) -> Drafted:
    """Draft a project aside and move it into place. `complete` may add to it before that."""
    behaviour = None if task == CUSTOM else built_in(task, "--task")
    _require_assets(task, len(further) + bool(asset))
    for source in (asset, *further) if asset else ():
        if source.is_dir() and destination.resolve().is_relative_to(source.resolve()):
            raise InputError(destination, None, "is inside the asset's package, which is never written to")

    def draft(project: Path) -> tuple[str, Draft]:
        if asset is None:
            return task, _legged(project, robot)
        return task, _with_assets(project, asset, further, robot, behaviour or WITHOUT_A_SCRIPT, unit, joint)

    return _created(destination, robot, draft, complete)


def draft_scene_project(destination: Path, scene: Path, task: str | None, objects: Sequence[str]) -> Drafted:
    if task not in (None, CUSTOM):
        built_in(task or "", "--task")
    return _created(destination, scene, lambda project: draft_scene(project, scene, task, objects), lambda _: None)


def _created(
    destination: Path, model: Path, draft: Callable[[Path], tuple[str, Draft]], complete: Callable[[Path], object]
) -> Drafted:
    try:
        with new_project(destination) as folder:
            drafted = write_project(folder, destination.resolve().name, *draft(folder))
            complete(folder)
    except InputError as error:
        if SCRATCH in error.file:
            raise InputError(model, error.field, error.message) from None
        raise
    return drafted


def _require_assets(task: str, count: int) -> None:
    fewest, most = {"walk": (0, 0), "stack": (2, 2), "place": (1, 2), CUSTOM: (0, MAX_OBJECTS)}.get(task, (1, 1))
    if not fewest <= count <= most:
        wanted = {0: "no asset", 1: "one asset", 2: "two assets"}.get(most, f"up to {most} assets")
        wanted = "one or two assets" if (fewest, most) == (1, 2) else wanted
        raise InputError(
            "--asset", None, f"{task} takes {wanted}, and {count or 'none'} {'were' if count > 1 else 'was'} given"
        )


def _robot_model(project: Path, robot: Path) -> tuple[mujoco.MjModel, Path, dict[str, object], list[str]]:
    """Copy a robot into the project. Give its model, its file, its record's name and file, and what reading it lost."""
    folder = project / folders.ROBOT
    path = copy_model(robot, folder)
    spec, model = open_model(path, folder)
    if len(spec.worldbody.bodies) != 1:
        raise InputError(path, None, f"has {len(spec.worldbody.bodies)} bodies at its top; give a scene with --scene")
    notes = [*([NO_SCENERY] if model.body_geomnum[0] else []), *limit_notes(path)]
    return model, path, {"name": spec.modelname or path.stem, "model": path.relative_to(folder).as_posix()}, notes


def _legged(project: Path, robot: Path) -> Draft:
    model, path, identity, notes = _robot_model(project, robot)
    legs = draft_legs(model, BASE_BODY, path, identity, notes)
    return Draft(legs.embodiment, draft_walk(legs))


def _with_assets(
    project: Path,
    asset_path: Path,
    further: Sequence[Path],
    robot_path: Path,
    behaviour: Behaviour,
    unit: str | None,
    joint: str | None,
) -> Draft:
    asset = source_model(asset_path, unit)
    folder = project / folders.ROBOT
    package = project / folders.ASSET
    if joint and (behaviour.setting != "articulated" or joint not in [each.name for each in asset.joints]):
        known = ", ".join(each.name for each in asset.joints) or "none"
        raise InputError("--joint", None, f"is for open and close, and names one of the asset's joints: {known}")
    if behaviour.setting == "hand":
        model, path, identity, notes = _robot_model(project, robot_path)
        embodiment = draft_hand(model, BASE_BODY, path, identity, notes)
        draft_package(package, asset, [], asset_path)
        return Draft(
            embodiment, draft_spin(folder, embodiment, asset, resting_poses(asset)[0]), inspect_package(package)
        )
    path = copy_model(robot_path, folder)
    if behaviour.setting == "layout":
        embodiment = draft_base(path, folder)
        assert embodiment.base
        draft_package(package, asset, [], asset_path)
        evidence = inspect_package(package)
        return Draft(embodiment, draft_floor(embodiment.base, asset, evidence.layout), evidence)
    robot = draft_embodiment(path, folder, needs_gripper="grasp" in behaviour.needs)
    resting, grasps = _affordances(asset, robot, behaviour)
    if not grasps and robot.embodiment.gripper and "grasp" in behaviour.needs:
        where = "no handle" if asset.joints else "it nowhere"
        why = f"jaws that open {robot.embodiment.gripper.max_width:.3f} m fit {where}"
        asset = replace(asset, losses=(*asset.losses, f"No grasp was drafted: {why}."))
    viewpoints = list(draft_viewpoints(asset, resting)) if "viewpoints" in behaviour.needs else []
    draft_package(package, asset, grasps, asset_path, viewpoints)
    evidence = inspect_package(package)
    arrangement = _place(folder, robot, asset, evidence, resting, behaviour, joint)
    others = [source_model(source, unit) for source in further]
    for number, (other, source) in enumerate(zip(others, further, strict=True)):
        if other.joints:
            raise InputError(source, None, "has joints, and only the first asset may")
        draft_package(project / folders.further_package(number), other, [], source)
    arrangement = with_further_objects(arrangement, robot, asset, others, has_target=behaviour is not WITHOUT_A_SCRIPT)
    touched = [names.OBJECT, names.TABLE, *arrangement.placement.objects]
    safety = arrangement.safety.model_copy(update={"legal_contacts": tuple(gripper_contacts(touched))})
    return Draft(robot.embodiment, replace(arrangement, safety=safety), evidence)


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
