"""python -m benchmarks.peers [--envpool]: our whole step against mjlab's, on two of mjlab's tasks, in turns.

Each gets the same joint targets and the same cores, by the clock; `taskset` chooses the cores. With a GPU it compares
MuJoCo Warp with mjlab. `make test-peers` builds the peers' environments.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import torch

from benchmarks.engine import bare_physics, physics_with_readings, recorded
from benchmarks.peers import stepper
from benchmarks.peers.projects import PROJECTS
from envassay.api.projects import make_environment
from envassay.export.checking import QUIET
from envassay.sim.torch_settings import isolated_torch
from tests.external.environments import python_of

GPU = torch.cuda.is_available()
WORLDS = 4096 if GPU else 256
STEPS = 20
ROUNDS = 7
ALL_CORES = 0


def peer(name: str, task: str, actions: Path, stack: ExitStack) -> Callable[[], float]:
    command = [python_of(name), stepper.__file__, name, task, actions]
    pipe = subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | QUIET))

    def seconds() -> float:
        print(file=process.stdin, flush=True)
        return float(next(line for line in process.stdout if line.startswith(stepper.ANSWER)).split()[1])

    return seconds


def clocked(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def compare(task: str, folder: Path, peers: list[str]) -> None:
    twin = PROJECTS[task](folder)
    env = make_environment(twin.project, WORLDS)
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, WORLDS, env.action_size)).astype(np.float32)
    np.save(folder / "actions.npy", actions * np.float32(twin.action_factors))
    ours = list(torch.from_numpy(actions).to(env.device))
    ended = []

    def whole() -> None:
        ended.append(int(sum(env.step(action).terminated.sum() for action in ours)))  # waits for a GPU

    env.reset(0)
    whole()  # the replays below start from moving robots, as the later rounds do
    own = {"envassay's whole step": whole}
    if not GPU:
        recording = recorded(env, ours)
        with_readings = physics_with_readings(env, recording, ALL_CORES, mujoco.mjtStage.mjSTAGE_ACC)
        own["MuJoCo alone, with every sensor reading"] = with_readings
        own["Bare `Batch.step`"] = bare_physics(env, recording, ALL_CORES)
    with ExitStack() as stack:
        jobs = {name: partial(clocked, job) for name, job in own.items()}
        jobs |= {name: peer(name, task, folder / "actions.npy", stack) for name in peers}
        _, *rounds = ([job() for job in jobs.values()] for _ in range(ROUNDS + 1))  # the first compiles
    medians = dict(zip(jobs, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    for name, seconds in medians.items():
        print(f"| {task} | {name} | {WORLDS * STEPS / seconds:,.0f} steps/s | {medians['mjlab'] / seconds:.1f}× |")
    print(f"{WORLDS} worlds on {env.device.type}; {sum(ended)} of our episodes ended early.", flush=True)


@isolated_torch()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(PROJECTS), help=", ".join(PROJECTS))
    parser.add_argument("--envpool", action="store_true", help="also time EnvPool's port of each task")
    given = parser.parse_args()
    for task in given.tasks:
        with tempfile.TemporaryDirectory() as folder:
            compare(task, Path(folder), ["mjlab", "envpool"] if given.envpool else ["mjlab"])


if __name__ == "__main__":
    main()
