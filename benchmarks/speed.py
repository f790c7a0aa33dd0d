"""python -m benchmarks.speed [ROW ...]: each comparison side by side, in turns, as the median of its rounds."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from benchmarks.timing import in_turns
from envassay.api.projects import built
from envassay.drafting.example import create_example
from envassay.manifests.inputs.design import Scene
from envassay.mdp.environment import Environment
from envassay.sim.torch_settings import isolated_torch
from envassay.stats.bootstrap import iqm_interval
from envassay.stats.table import read_scores
from envassay.tasks.blueprint import Blueprint

STEPS = 30
RESAMPLES = 2000
Rows = Iterator[tuple[str, str]]
OnBackend = Callable[[str], Blueprint]


def pick_example(folder: Path) -> OnBackend:
    """On one thread."""
    if not folder.exists():
        create_example(folder, "pick")
    project = built(folder)
    return partial(Blueprint, project.store, project.ledger.require(Scene), gamma=0.97, threads=1)


def rehearsed(blueprint: Blueprint, worlds: int, steps: int) -> tuple[Environment, Callable[[], None], list]:
    """An environment, a job that repeats the oracle's first steps in it, and the controls that these lead to."""
    env = blueprint.environment(worlds, blueprint.rewards(), blueprint.observations())
    actions = []
    controls = []
    env.reset(0)
    oracle = blueprint.oracle(env)
    for _ in range(steps):
        actions.append(oracle(env.state))
        env.step(actions[-1])
        controls.append(env.sim.read("ctrl"))

    def job() -> None:
        env.reset(0)
        for action in actions:
            env.step(action)

    return env, job, controls


def step(blueprint: OnBackend) -> Rows:
    worlds = 256
    env, whole, controls = rehearsed(blueprint("mujoco"), worlds, STEPS)
    batch = Batch(env.sim.model, worlds, 1)
    env.reset(0)
    qpos = batch.bind("qpos")
    ctrl = batch.bind("ctrl")
    start = env.sim.read("qpos").numpy()

    def bare() -> None:
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        qpos[:] = start
        for control in controls:
            ctrl[:] = control.numpy()
            batch.step(nstep=env.decimation)

    ours, theirs = in_turns(whole, bare, rounds=15)
    figures = f"{theirs / ours:.0%}; {worlds * STEPS / ours:,.0f} steps/s"
    yield f"Whole step against `Batch.step`, {worlds} worlds", figures


def warp(blueprint: OnBackend) -> Rows:
    import mujoco_warp
    import warp as wp

    worlds, steps = (4096, STEPS) if torch.cuda.is_available() else (64, 6)
    env, whole, controls = rehearsed(blueprint("mujoco-warp"), worlds, steps)
    sim = env.sim
    with wp.ScopedDevice(str(env.device)):
        substep = partial(mujoco_warp.step, sim._m, sim._d)
        if env.device.type == "cuda":
            with wp.ScopedCapture() as capture:
                substep()
            substep = partial(wp.capture_launch, capture.graph)

        def bare() -> None:
            env.reset(0)
            for control in controls:
                sim.write("ctrl", control)
                for _ in range(env.decimation):
                    substep()

        ours, theirs, reset = in_turns(whole, bare, partial(env.reset, 0), rounds=15)
    what = f"Whole step against `mujoco_warp.step`, {worlds} worlds on {env.device.type}"
    yield what, f"{(theirs - reset) / (ours - reset):.0%}; {worlds * steps / (ours - reset):,.0f} steps/s"


def bootstrap(_: object) -> Rows:
    from rliable import library, metrics

    tasks = next(iter(read_scores(Path(os.environ["ENVASSAY_TEST_DATA"], "scores/atari100k.csv")).values()))
    scores = np.column_stack(list(tasks.values()))
    peer = partial(library.get_interval_estimates, {"": scores}, lambda s: np.array([metrics.aggregate_iqm(s)]))
    ours, theirs = in_turns(partial(iqm_interval, scores, resamples=RESAMPLES), partial(peer, reps=RESAMPLES), rounds=9)
    yield (
        "Bootstrap against rliable, {} runs × {} tasks".format(*scores.shape),
        f"{theirs / ours:.1f}×; {ours * 1000:.0f} ms",
    )


ROWS = {job.__name__: job for job in (step, warp, bootstrap)}


@isolated_torch()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    with tempfile.TemporaryDirectory() as name:
        blueprint = pick_example(Path(name, "project"))
        for row in parser.parse_args().rows:
            for what, figure in ROWS[row](blueprint):
                print(f"| {what} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
