"""python -m benchmarks.scaling [ROW ...]: the CPU time and the memory of a job, and of one ten times its size.

Each size runs in a fresh process, after a small job has warmed it. Memory is how far the job raises the process's peak.
"""

import argparse
import ctypes
import gc
import multiprocessing
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import trimesh

from benchmarks.speed import STEPS, pick_example
from benchmarks.timing import in_turns
from envassay.api.projects import built
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.manifests.evidence.mutations import point_variant
from envassay.manifests.evidence.variants import held_out_variants
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.reading import load_yaml
from envassay.mdp.contexts import variant_contexts
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import record
from envassay.probes.built.scoring import score
from envassay.probes.built.variants import check_variants, drawn_points
from envassay.sim.torch_settings import isolated_torch
from envassay.tasks.blueprint import Blueprint

MEASURED = {
    "mass": {"value": 0.05, "range": [0.04, 0.06], "unit": "kg", "method": "assumed"},
    "friction": {"value": 1, "range": [0.8, 1.2], "method": "assumed"},
}


def worlds(blueprint: Blueprint, count: int) -> None:
    env = blueprint.environment(count, blueprint.rewards(), blueprint.observations())
    env.reset(0)
    oracle = blueprint.oracle(env)
    for _ in range(STEPS):
        env.step(oracle(env.state))


def variants(blueprint: Blueprint, count: int) -> None:
    points = drawn_points(blueprint.scene, count, 0)
    check_variants(blueprint, [point_variant(str(i), p, blueprint.scene.mjcf) for i, p in enumerate(points)], False, 0)


def episodes(blueprint: Blueprint, count: int) -> None:
    """Played, recorded and scored, as in an evaluation."""
    held_out = held_out_variants(blueprint.scene.axes)
    contexts = variant_contexts(held_out, max(1, count // len(held_out)), 0)
    env = blueprint.environment(len(contexts))
    env.reset(0, context=contexts)
    score(record(env, blueprint.oracle(env), env.episode_steps), blueprint.rewards())


def objects(blueprint: Blueprint, count: int) -> None:
    """Cubes drafted beside the arm, attested, built, and stepped in 256 worlds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trimesh.creation.box((0.03, 0.03, 0.03)).export(cube := folder / "cube.stl")
        project = folder / "project"
        draft_project(project, cube, example_arm(blueprint), "custom", further=[cube] * (max(count, 1) - 1))
        (project / "mine.py").write_text("def raised(state):\n    return state.object_lift > 0.05\n")
        task = {"objective": {"term": "mine:raised", "kind": "held"}, "rewards.success.term": "success"}
        update_yaml(project / "request.yaml", task | {"rewards.success.weight": 1})
        further = dict.fromkeys(load_yaml(project / "request.yaml")["scene"].get("objects", ()), MEASURED)
        update_yaml(project / "measurements.yaml", MEASURED | {"objects": further, "accept_proposals": True})
        attest_project(project, "the benchmark")
        scene = (opened := built(project)).ledger.require(Scene)
        env = Blueprint(opened.store, scene, "mujoco", blueprint.gamma, threads=1).environment(256)
        env.reset(0)
        for _ in range(STEPS):
            env.step(torch.zeros(env.worlds, env.action_size))


def example_arm(blueprint: Blueprint) -> Path:
    return next((blueprint.store.root.parents[1] / "robot").glob("*.xml"))


def faces(blueprint: Blueprint, count: int) -> None:
    """An egg's mesh imported, drafted, attested, and compared with its collider."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rings = round((count / 4) ** 0.5) + 1
        trimesh.creation.uv_sphere(1, (rings, rings)).apply_scale((0.03, 0.02, 0.02)).export(folder / "egg.stl")
        draft_project(project := folder / "project", folder / "egg.stl", example_arm(blueprint), "pick")
        update_yaml(project / "measurements.yaml", MEASURED | {"accept_proposals": True})
        attest_project(project, "the benchmark")
        Runner(open_project(project), InProcess()).advance(graph.SHELLS)


Job = Callable[[Blueprint, int], None]
SIZES: dict[Job, int] = {objects: 1, worlds: 256, variants: 64, episodes: 128, faces: 40_000}


@isolated_torch()
def measured(job: Job, count: int, folder: Path) -> tuple[float, float]:
    blueprint = pick_example(folder)("mujoco")
    job(blueprint, SIZES[job] // 32)
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or a small job fits unseen into what the warm-up freed
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before = resident("VmRSS")
    (seconds,) = in_turns(partial(job, blueprint, count), rounds=1)
    return seconds, resident("VmHWM") - before


def resident(field: str) -> float:
    """Megabytes."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1000


def main() -> None:
    jobs = {job.__name__: job for job in SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(jobs), help=", ".join(jobs))
    rows = parser.parse_args().rows
    with (
        tempfile.TemporaryDirectory() as name,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for row in rows:
            few, many = (n * SIZES[jobs[row]] for n in (1, 10))
            (t, m), (more_t, more_m) = (pool.apply(measured, (jobs[row], n, Path(name, "pick"))) for n in (few, many))
            time = f"{t:.1f} to {more_t:.1f} s, {more_t / t:.1f}×"
            memory = f"{m:.0f} to {more_m:.0f} MB"
            print(f"| {few:,} to {many:,} {row} | {time} | {memory}, {more_m / m:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
