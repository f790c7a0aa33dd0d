"""A new project from a robot and its assets, or from a whole scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scipy.spatial.transform import Rotation

from envassay.assets.importers.model_file import copy_model, quiet_engine
from envassay.assets.model import AssetModel
from envassay.assets.scene import names
from envassay.assets.scene.robot import simulated_robot
from envassay.drafting.embodiment import DraftedRobot, draft_embodiment
from envassay.drafting.fingers import draft_hand, draft_spin
from envassay.drafting.furniture import draft_furniture
from envassay.drafting.further_objects import with_further_objects
from envassay.drafting.grasps import MIN_WIDTH, draft_grasps
from envassay.drafting.handles import draft_handles
from envassay.drafting.legs import draft_legs, draft_walk
from envassay.drafting.mobile import draft_base, draft_floor
from envassay.drafting.new_project import SCRATCH, new_project
from envassay.drafting.placement import Arrangement, arm_at_the_table, draft_layouts
from envassay.drafting.project_files import Draft, Drafted, describe_project, write_project
from envassay.drafting.resting_poses import resting_poses
from envassay.drafting.robot_model import copy_robot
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
OWN_GRASP = "Scale it with --asset-scale, take a wider gripper, or write a grasp in measurements.yaml."
WITHOUT_A_SCRIPT = replace(BEHAVIOURS["pick"], needs=())
"""A custom task is laid out as for picking, but needs no grasp."""


class _RestAndGrasps(NamedTuple):
    resting: Rotation
    grasps: list[Grasp]


@dataclass(frozen=True)
class _Options:
    """What `init` is told about the files, besides their names."""

    unit: str | None = None
    scale: float | None = None
    joint: str | None = None
    gripper: Path | None = None


Complete = Callable[[Path], Drafted | None]
"""Works on a project before it moves into place, and may have something to add to what `init` says."""
Report = Callable[[str], object]


def ignore(_: object) -> None:
    return None


def draft_project(
    destination: Path,
    asset: Path | None,
    robot: Path,
    task: str = "pick",
    unit: str | None = None,
    joint: str | None = None,
    complete: Complete = ignore,
    further: Sequence[Path] = (),
    gripper: Path | None = None,
    scale: float | None = None,
    report: Report = ignore,
) -> Drafted:
    """Draft a project aside and move it into place. `complete` may add to it before that."""
    behaviour = None if task == CUSTOM else built_in(task, "--task")
    _require_assets(task, len(further) + bool(asset))
    if gripper and (asset is None or (behaviour and behaviour.setting in ("hand", "layout"))):
        raise InputError("--gripper", None, f"is for an arm, and has no effect with the task {task} and these files")
    options = _Options(unit, scale, joint, gripper)
    for source in (asset, *further) if asset else ():
        if source.is_dir() and destination.resolve().is_relative_to(source.resolve()):
            raise InputError(destination, None, "is inside the asset's package, which is never written to")

    def draft(project: Path) -> tuple[str, Draft]:
        if asset is None:
            return task, _legged(project, robot)
        return task, _with_assets(project, asset, further, robot, behaviour or WITHOUT_A_SCRIPT, options, report)

    return _created(destination, robot, draft, complete)


def draft_scene_project(
    destination: Path, scene: Path, task: str | None, objects: Sequence[str], complete: Complete = ignore
) -> Drafted:
    if task not in (None, CUSTOM):
        built_in(task or "", "--task")
    return _created(destination, scene, lambda project: draft_scene(project, scene, task, objects), complete)


def _created(destination: Path, model: Path, draft: Callable[[Path], tuple[str, Draft]], complete: Complete) -> Drafted:
    try:
        with new_project(destination) as folder, quiet_engine():
            task, proposed = draft(folder)
            write_project(folder, destination.resolve().name, task, proposed)
            drafted = describe_project(folder, proposed, complete(folder))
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


def _legged(project: Path, source: Path) -> Draft:
    robot = copy_robot(source, project / folders.ROBOT)
    legs = draft_legs(robot.model, BASE_BODY, robot.path, robot.identity, robot.notes)
    return Draft(legs.embodiment, draft_walk(legs))


def _with_assets(
    project: Path,
    asset_path: Path,
    further: Sequence[Path],
    robot_path: Path,
    behaviour: Behaviour,
    options: _Options,
    report: Report,
) -> Draft:
    joint = options.joint
    report(f"reading {asset_path.name}")
    asset = source_model(asset_path, options.unit, options.scale)
    folder = project / folders.ROBOT
    package = project / folders.ASSET
    if joint and (behaviour.setting != "articulated" or joint not in [each.name for each in asset.joints]):
        known = ", ".join(each.name for each in asset.joints) or "none"
        raise InputError("--joint", None, f"is for open and close, and names one of the asset's joints: {known}")
    report(f"reading {robot_path.name}")
    if behaviour.setting == "hand":
        hand = copy_robot(robot_path, folder)
        embodiment = draft_hand(hand.model, BASE_BODY, hand.path, hand.identity, hand.notes)
        draft_package(package, asset, [], asset_path)
        return Draft(
            embodiment, draft_spin(folder, embodiment, asset, resting_poses(asset)[0]), inspect_package(package)
        )
    if behaviour.setting == "layout":
        embodiment = draft_base(copy_model(robot_path, folder), folder)
        assert embodiment.base
        draft_package(package, asset, [], asset_path)
        evidence = inspect_package(package)
        return Draft(embodiment, draft_floor(embodiment.base, asset, evidence.layout), evidence)
    arm = copy_robot(robot_path, folder, is_an_arm=True, gripper=options.gripper)
    robot = draft_embodiment(arm, needs_gripper="grasp" in behaviour.needs)
    report("finding how the asset rests, and where it can be held")
    resting, grasps = _affordances(asset, robot, behaviour)
    if not grasps and robot.embodiment.gripper and "grasp" in behaviour.needs:
        where = "no handle" if asset.joints else "it nowhere"
        closed, *_, opened = (opening.width for opening in robot.embodiment.gripper.openings)
        gap = f" and close to {closed:.3f} m" if closed > MIN_WIDTH else ""
        why = f"jaws that open {opened:.3f} m{gap} fit {where}"
        asset = replace(asset, losses=(*asset.losses, f"No grasp was drafted: {why}. {OWN_GRASP}"))
    viewpoints = list(draft_viewpoints(asset, resting)) if "viewpoints" in behaviour.needs else []
    draft_package(package, asset, grasps, asset_path, viewpoints)
    evidence = inspect_package(package)
    report("finding a place and a home pose")
    arrangement = _place(folder, robot, asset, evidence, resting, behaviour, joint)
    others = [source_model(source, options.unit, options.scale) for source in further]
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
    arm = arm_at_the_table(spec, embodiment)
    return draft_layouts(arm, robot.poses, embodiment, asset, resting, grasp, behaviour)[0]
