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

from benchmarks.engine import bare_physics, physics_with_readings, recorded
from benchmarks.timing import in_turns
from envassay.api.projects import built
from envassay.drafting.example import create_example
from envassay.manifests.inputs.design import Scene
from envassay.mdp.dynamics import further_fields
from envassay.mdp.environment import Environment
from envassay.sim.torch_settings import isolated_torch
from envassay.stats.bootstrap import iqm_interval
from envassay.stats.table import read_scores
from envassay.tasks.blueprint import Blueprint

STEPS = 30
RESAMPLES = 2000
STAGES = mujoco.mjtStage
Rows = Iterator[tuple[str, str]]
OnBackend = Callable[[str], Blueprint]


def pick_example(folder: Path) -> OnBackend:
    """Build the pick example, to be simulated on one thread."""
    if not folder.exists():
        create_example(folder, "pick")
    project = built(folder)
    return partial(Blueprint, project.store, project.ledger.require(Scene), gamma=0.97, threads=1)


def oracle_actions(blueprint: Blueprint, env: Environment, steps: int) -> list[torch.Tensor]:
    """Follow the oracle from a reset, and give its actions. The environment is left at that reset."""
    oracle = blueprint.oracle(env)
    env.reset(0)
    actions = []
    for _ in range(steps):
        actions.append(oracle(env.state))
        env.step(actions[-1])
    env.reset(0)
    return actions


def whole_steps(env: Environment, actions: list[torch.Tensor]) -> None:
    env.reset(0)
    for action in actions:
        env.step(action)


def step(on_backend: OnBackend) -> Rows:
    worlds = 256
    blueprint = on_backend("mujoco")
    env = blueprint.environment(worlds, blueprint.rewards(), blueprint.observations())
    actions = oracle_actions(blueprint, env, STEPS)
    recording = recorded(env, actions)
    jobs = {
        "Whole step with monitors": partial(whole_steps, env, actions),
        "MuJoCo alone, with every sensor reading": physics_with_readings(env, recording, 1, STAGES.mjSTAGE_ACC),
        "The same without the final contact forces": physics_with_readings(env, recording, 1, STAGES.mjSTAGE_VEL),
    }
    bare, *others = in_turns(bare_physics(env, recording, 1), *jobs.values(), rounds=11)
    for what, seconds in zip(jobs, others, strict=True):
        figures = f"{bare / seconds:.0%}; {worlds * STEPS / seconds:,.0f} steps/s"
        yield f"{what}, against `Batch.step`, {worlds} worlds", figures


def warp(on_backend: OnBackend) -> Rows:
    """Step as a GPU does, even on Warp's CPU device: with captured graphs, and a masked reset in every step."""
    import mujoco_warp

    from envassay.sim.mujoco_warp import WarpSim

    gpu = torch.cuda.is_available()
    worlds, steps = (4096, STEPS) if gpu else (256, 16)
    blueprint = on_backend("mujoco-warp")
    sim = WarpSim(blueprint.layout.model, worlds, further_fields(blueprint.scene), capture=None if gpu else True)
    env = blueprint.on(sim, blueprint.rewards(), blueprint.observations())
    env.may_wait = False
    actions = oracle_actions(blueprint, env, steps)
    controls = []
    for action in actions:
        env.step(action)
        controls.append(sim.read("ctrl"))
    nobody = torch.zeros(worlds, dtype=torch.bool, device=env.device)

    def physics(with_passes: bool) -> None:
        env.reset(0)
        for control in controls:
            sim.write("ctrl", control)
            for _ in range(env.decimation):
                sim.launcher.launch("step", lambda: mujoco_warp.step(sim._m, sim._d))
            if with_passes:
                sim.forward()
                sim.clear(nobody)
                sim.update_constants(nobody)
                sim.forward(nobody)

    jobs = {
        "Whole step with masked resets": partial(whole_steps, env, actions),
        "MuJoCo Warp alone, with the final and the reset's passes": partial(physics, True),
    }
    reset, bare, *others = in_turns(partial(env.reset, 0), partial(physics, False), *jobs.values(), rounds=5)
    for what, seconds in zip(jobs, others, strict=True):
        figures = f"{(bare - reset) / (seconds - reset):.0%}; {worlds * steps / (seconds - reset):,.0f} steps/s"
        yield f"{what}, against `mujoco_warp.step`, {worlds} worlds on {env.device.type}", figures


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
