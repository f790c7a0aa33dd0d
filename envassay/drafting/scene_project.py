"""A new project on a user's whole scene."""

from collections.abc import Sequence
from pathlib import Path

import mujoco

from envassay.assets.scene.compose import rotation
from envassay.assets.scene.parts import Parts, collides
from envassay.assets.scene.robot import simulated_robot
from envassay.assets.scene.whole_scene import find_entities, is_free, prepare_fixtures
from envassay.drafting.grasps import draft_grasps
from envassay.drafting.legs import draft_legs, draft_walk
from envassay.drafting.project_files import Draft
from envassay.drafting.robot_model import RobotModel, copy_scene
from envassay.drafting.scene_objects import asset_of, stated_friction, stated_values
from envassay.drafting.whole_scene import KEPT, chosen_objects, draft_arms, robot_bases
from envassay.drafting.work_cell import Cell, draft_bare_cell, draft_cell
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.measurements import Measurements
from envassay.manifests.inputs.request import CUSTOM, MAX_OBJECTS
from envassay.manifests.inputs.robot import Embodiment
from envassay.tasks.catalogue import BEHAVIOURS
from envassay.upstream.reading.usd_check import inspect_package
from envassay.upstream.writing.package import draft_package

WITH_AN_ARM = ("pick", "place", "stack", "push", CUSTOM)
WITH_LEGS = ("walk", CUSTOM)


def draft_scene(project: Path, scene_file: Path, task: str | None, named: Sequence[str]) -> tuple[str, Draft]:
    """Draft the scene, and name its task. By default that is what the scene is for: walking, picking, or custom."""
    folder = project / folders.ROBOT
    scene = copy_scene(scene_file, folder)
    path = scene.path
    model = scene.model
    bases = robot_bases(model, path)
    walks = any(is_free(model, base) for base in bases)
    chosen = [] if walks and not named else chosen_objects(model, bases, named, path)
    task = task or ("walk" if walks else "pick" if chosen else CUSTOM)
    if task not in (WITH_LEGS if walks else WITH_AN_ARM):
        robot, tasks = ("a legged robot", WITH_LEGS) if walks else ("arms", WITH_AN_ARM)
        raise InputError("--task", None, f"a whole scene with {robot} takes {', '.join(tasks)}, and not {task}")
    if walks:
        if len(bases) > 1 or named:
            raise InputError(
                scene_file, None, "has a legged robot, which can have no other robot and no --object beside it"
            )
        return task, _walking(scene, bases[0])
    objects, target = _objects_and_target(model, task, chosen, bool(named))
    near = model.body(objects[0]).pos if objects else None
    behaviour = BEHAVIOURS.get(task)
    needs_grasp = bool(behaviour and "grasp" in behaviour.needs)
    robot_draft, further_homes = draft_arms(scene, bases, near, needs_grasp)
    embodiment = robot_draft.embodiment
    parts = _parts(folder, embodiment, objects[0] if objects else None)
    cell = Cell(parts, robot_draft.poses, further_homes)
    entities = [f"{entity.name} ({entity.kind})" for entity in parts.entities]
    if not objects:
        return task, Draft(embodiment, draft_bare_cell(cell), entities=entities)

    first = asset_of(model, objects[0], path)
    grasps: list[Grasp] = []
    if embodiment.gripper and needs_grasp:
        _, grasps = draft_grasps(
            first, embodiment.gripper, robot_draft.open_hand, rotation(model.body(objects[0]).quat)
        )
    draft_package(project / folders.ASSET, first, grasps, scene_file)
    for number, name in enumerate(objects[1:]):
        draft_package(project / folders.further_package(number), asset_of(model, name, path), [], scene_file)
    evidence = inspect_package(project / folders.ASSET)
    own, *further = (stated_values(model, name) for name in objects)
    stated = Measurements(mass=own.mass, friction=own.friction, objects=dict(zip(objects[1:], further, strict=True)))
    return task, Draft(
        embodiment, draft_cell(cell, objects, target, evidence.grasps, behaviour), evidence, stated, entities
    )


def _objects_and_target(
    model: mujoco.MjModel, task: str, chosen: list[str], are_named: bool
) -> tuple[list[str], str | None]:
    """Pick out the task's free objects, and what the first is put on. A task takes as many as it has use for."""
    takes = {"stack": 2, "place": 2 if are_named else 1, CUSTOM: MAX_OBJECTS}.get(task, 1)
    if are_named and len(chosen) > takes:
        raise InputError("--object", None, f"is given {len(chosen)} times, but {task} takes at most {takes}")
    if len(chosen) < {"stack": 2, CUSTOM: 0}.get(task, 1):
        wanted = "an object and what to put it on" if task == "stack" else "a free body"
        raise InputError("--object", None, f"{task} needs {wanted}, but there is {', '.join(chosen) or 'none'}")
    chosen = chosen[:takes]
    target = chosen[1] if task != CUSTOM and len(chosen) > 1 else None
    return [name for name in chosen if is_free(model, model.body(name).id)], target


def _walking(scene: RobotModel, base: int) -> Draft:
    model = scene.model
    fixed = [
        geom for geom in range(model.ngeom) if collides(model, geom) and not model.body_weldid[model.geom_bodyid[geom]]
    ]
    if not fixed:
        raise InputError(scene.path, None, "has no ground to walk on; give the robot alone with --robot")
    legs = draft_legs(model, base, scene.path, scene.identity | {"whole_scene": True}, [KEPT, *scene.notes])
    x, y, _ = model.body_pos[base].tolist()
    arrangement = draft_walk(legs, float(model.opt.timestep), (x, y))
    entities = [f"{entity.name} ({entity.kind})" for entity in _parts(scene.folder, legs.embodiment, None).entities]
    return Draft(
        legs.embodiment, arrangement, stated=Measurements(friction=stated_friction(model, fixed)), entities=entities
    )


def _parts(folder: Path, embodiment: Embodiment, first: str | None) -> Parts:
    spec = simulated_robot(folder, embodiment)
    prepare_fixtures(spec)
    model = spec.compile()
    return Parts(model, find_entities(model, embodiment), embodiment, "", first, support="")
