"""Finds the robots and the objects of a user's whole scene, and drafts their records."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from envassay.assets.importers.actuators import actuators_of
from envassay.assets.scene.parts import subtree
from envassay.assets.scene.whole_scene import is_free
from envassay.drafting.actuator_notes import actuator_notes
from envassay.drafting.embodiment import COMPENSATED, DraftedRobot, draft_arm, with_arm
from envassay.drafting.robot_model import RobotModel
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.robot import ARM

KEPT = (
    "The scene keeps its bodies, sensors, cameras and solver options. Each servo keeps its name and its gains, and is "
    "commanded in radians or metres. Meshes that do not collide are not simulated."
)
ADOPTED = (
    "The task's objects set the friction and the stiffness of their contacts, whatever the scene gives what they touch."
)


class SceneArms(NamedTuple):
    robot: DraftedRobot
    further_homes: dict[str, float]
    """The keyframe's positions for the joints of every arm but the first."""


def robot_bases(model: mujoco.MjModel, path: Path) -> list[int]:
    """Find the base of each robot: the fixed or floating body below which an actuator drives a joint."""
    bases = []
    for joint in (joint for actuator in actuators_of(model) for joint in actuator.joints):
        body = int(model.jnt_bodyid[joint])
        while model.body_weldid[model.body_parentid[body]]:
            body = int(model.body_parentid[body])
        bases.append(body if is_free(model, body) else int(model.body_parentid[body]) or body)
    if not bases:
        raise InputError(path, None, "has no actuator on a joint, so no robot was found in it")
    return sorted(set(bases))


def chosen_objects(model: mujoco.MjModel, bases: Sequence[int], named: Sequence[str], path: Path) -> list[str]:
    """Check the bodies that `--object` names. Without any, the task's objects are the scene's free bodies."""
    of_robots = {body for base in bases for body in subtree(model, base)}
    others = [body for body in range(1, model.nbody) if body not in of_robots]
    free = [model.body(body).name for body in others if is_free(model, body)]
    if not named:
        return free
    known = [model.body(body).name for body in others]
    for name in named:
        if name not in known or named.count(name) > 1:
            problem = "is given twice" if name in known else "is not a body of the scene apart from its robots"
            raise InputError("--object", None, f"{name!r} {problem}; {path.name} has {', '.join(known) or 'none'}")
    if named[0] not in free:
        raise InputError(
            "--object", None, f"the first has to be a free body, and {path.name} has {', '.join(free) or 'none'}"
        )
    return list(named)


def draft_arms(scene: RobotModel, bases: Sequence[int], near: np.ndarray | None, needs_gripper: bool) -> SceneArms:
    """Draft every arm. The built-in behaviours work with the one that stands nearest to the task's object."""
    model = scene.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    if near is not None:
        bases = sorted(bases, key=lambda base: float(np.linalg.norm(data.xpos[base] - near)))
    notes = [KEPT, *scene.notes]
    moving = [body for base in bases for body in subtree(model, base) if model.body_weldid[body]]
    if not (model.body_gravcomp[moving] == 1).all():
        notes.append(f"{COMPENSATED} Set compensates_gravity to false if it does not.")
    dt = float(model.opt.timestep)
    arms = [draft_arm(scene, base, needs_gripper and not number, dt, notes) for number, base in enumerate(bases)]
    first, *further = arms
    driven = [joint for arm in arms for joint in arm.chain.arm]
    notes += actuator_notes(model, driven, [arm.jaw_joints(model) for arm in arms], others_stay=True)
    if near is not None:
        notes.append(ADOPTED)
    robot = with_arm(scene, first, notes)
    names = [model.body(base).name.rpartition("/")[0] or model.body(base).name for base in bases[1:]]
    if ARM in names or len(set(names)) < len(names):
        names = [f"{ARM}{number}" for number in range(2, len(bases) + 1)]
    groups = {name: arm.group for name, arm in zip(names, further, strict=True)}
    changes = {"whole_scene": True, "groups": groups, "camera": None, "shapes": "proposal" if near is None else None}
    pose = model.key_qpos[0] if model.nkey else model.qpos0
    homes = {
        model.joint(joint).name: float(pose[model.jnt_qposadr[joint]]) for arm in further for joint in arm.chain.arm
    }
    embodiment = robot.embodiment.model_copy(update=changes)
    return SceneArms(DraftedRobot(embodiment, robot.open_hand, robot.poses), homes)
