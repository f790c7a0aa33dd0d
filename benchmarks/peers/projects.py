"""Projects that do what two of mjlab's tasks do, with mjlab's own robots, time step and kinds of term."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import trimesh

from benchmarks.peers import lift_terms, stepper
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.export.checking import QUIET
from envassay.manifests.inputs.folders import read_robot
from tests.external.environments import python_of
from tests.faults import legged_terms
from tests.faults.legged_faults import USUAL_ELSEWHERE
from tests.support.real_scenes import FRICTION

REACH = 0.1
"""Radians from home within which the random targets lie, so that few episodes end."""
NOISE = {
    "joint_position": 0.01,
    "joint_velocity": 1.5,
    "lift_terms:hand_to_cube": 0.01,
    "lift_terms:cube_to_goal": 0.01,
}


class Twin(NamedTuple):
    project: Path
    action_factors: list[float]
    """They turn our actions into those that give mjlab's joints the same targets."""


def mjlab_robot(task: str, folder: Path) -> dict:
    command = [python_of("mjlab"), stepper.__file__, "robot", task, folder / "robot"]
    subprocess.run(command, env=os.environ | QUIET, check=True)
    return json.loads((folder / "robot/task.json").read_text())


def lift_project(folder: Path) -> Twin:
    task = mjlab_robot(stepper.LIFT, folder)
    trimesh.creation.box((0.04, 0.04, 0.04)).export(folder / "cube.stl")
    draft_project(project := folder / "project", folder / "cube.stl", folder / "robot/robot.xml", "pick")
    shutil.copy(lift_terms.__file__, project)
    joints = read_robot(project)[0].arm.joints
    observed = {f"channel{i}": {"term": term, "noise": noise} for i, (term, noise) in enumerate(NOISE.items())}
    limits = {"term": "lift_terms:NearLimits", "params": {"ranges": [list(joint.range) for joint in joints]}}
    request = {
        "runtime.decimation": 4,
        "runtime.episode_seconds": 20,
        "scene.object_xy": [0.3, 0],
        "scene.home": {joint.name: task["home"].get(joint.name, 0) for joint in joints},
        "actions": {"arm": {"term": "position", "scale": REACH}, "hand": {"term": "gripper"}},
        "command": {"term": "uniform", "params": {"low": [0.2], "high": [0.4]}, "resample_seconds": [8, 12]},
        "observations": {"policy": observed | {"action": {"term": "previous_action"}}},
        "rewards": {
            "lift": {"term": "lift_terms:staged", "weight": 1},
            "precise": {"term": "lift_terms:precise", "weight": 1},
            "rate": {"term": "action_rate", "weight": -0.01},
            "limits": limits | {"weight": -10},
            "speed": {"term": "lift_terms:too_fast", "weight": -0.01},
        },
    }
    update_yaml(project / "request.yaml", request)
    mass = {"value": 0.05, "range": [0.049, 0.051], "unit": "kg", "method": "assumed"}
    friction = {"value": 1, "range": [0.3, 1.5], "method": "assumed"}
    update_yaml(project / "measurements.yaml", {"mass": mass, "friction": friction, "accept_proposals": True})
    attest_project(project, "the benchmark")
    return Twin(project, [*(REACH / task["scale"][joint.name] for joint in joints), 1])


def walk_project(folder: Path) -> Twin:
    scales = mjlab_robot(stepper.WALK, folder)["scale"]
    draft_project(project := folder / "project", None, folder / "robot/robot.xml", "walk")
    shutil.copy(legged_terms.__file__, project)
    request = {"runtime.dt": 0.005, "runtime.decimation": 4, "runtime.episode_seconds": 20, "rewards": USUAL_ELSEWHERE}
    update_yaml(project / "request.yaml", request | {"actions.legs.scale": REACH})
    update_yaml(project / "measurements.yaml", {"friction": FRICTION, "accept_proposals": True})
    attest_project(project, "the benchmark")
    names = [joint.name for joint in read_robot(project)[0].joints]
    return Twin(project, [REACH / next(scales[key] for key in scales if re.fullmatch(key, name)) for name in names])


PROJECTS = {stepper.LIFT: lift_project, stepper.WALK: walk_project}
