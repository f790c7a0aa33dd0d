"""python -m benchmarks.peers: our whole step against mjlab's and EnvPool's, on mjlab's Lift-Cube-Yam, in turns.

All three get the same joint targets, and the same cores, by the clock; `taskset` chooses the cores. With a GPU it
compares MuJoCo Warp with mjlab. `make test-peers` builds the peers' environments.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
import trimesh

from benchmarks.peers import lift_terms, stepper
from envassay.api.projects import make_environment
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.export.checking import QUIET
from envassay.manifests.inputs.folders import read_robot
from tests.external.environments import python_of

GPU = torch.cuda.is_available()
WORLDS = 4096 if GPU else 256
STEPS = 40
ROUNDS = 7
REACH = 0.1
"""Radians from home within which the random targets lie, so that few episodes end."""
NOISE = {
    "joint_position": 0.01,
    "joint_velocity": 1.5,
    "lift_terms:hand_to_cube": 0.01,
    "lift_terms:cube_to_goal": 0.01,
}


def lift_project(folder: Path) -> tuple[Path, list[float]]:
    """Also mjlab's scale for each of the arm's actions."""
    subprocess.run([python_of("mjlab"), stepper.__file__, "robot", folder / "yam"], env=os.environ | QUIET, check=True)
    task = json.loads((folder / "yam/task.json").read_text())
    trimesh.creation.box((0.04, 0.04, 0.04)).export(folder / "cube.stl")
    draft_project(project := folder / "project", folder / "cube.stl", folder / "yam/yam.xml", "pick")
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
    return project, [task["scale"][joint.name] for joint in joints]


def peer(name: str, actions: Path, stack: ExitStack) -> Callable[[], float]:
    command = [python_of(name), stepper.__file__, name, actions]
    pipe = subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | QUIET))

    def seconds() -> float:
        print(file=process.stdin, flush=True)
        return float(next(line for line in process.stdout if line.startswith(stepper.ANSWER)).split()[1])

    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        project, scales = lift_project(folder := Path(name))
        env = make_environment(project, WORLDS)
        actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, WORLDS, env.action_size)).astype(np.float32)
        np.save(folder / "actions.npy", actions * np.float32([*(REACH / scale for scale in scales), 1]))
        ours = torch.from_numpy(actions).to(env.device)
        ended = []
        env.reset(0)

        def step() -> float:
            started = time.perf_counter()
            ended.append(int(sum(env.step(action).terminated.sum() for action in ours)))  # waits for a GPU
            return time.perf_counter() - started

        jobs = {"envassay": step}
        jobs |= {name: peer(name, folder / "actions.npy", stack) for name in ("mjlab", "envpool")[: 2 - GPU]}
        _, *rounds = ([job() for job in jobs.values()] for _ in range(ROUNDS + 1))  # the first compiles
    medians = [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
    for name, seconds in zip(jobs, medians, strict=True):
        print(f"| {name} | {WORLDS * STEPS / seconds:,.0f} steps/s | {seconds / medians[0]:.1f}× our time |")
    print(f"{WORLDS} worlds on {env.device.type}; {sum(ended)} of our episodes ended early.")


if __name__ == "__main__":
    main()
