"""Writes simulated logs with hidden values, and infers the values from them."""

from pathlib import Path

import numpy as np

from envassay.api.projects import built
from envassay.commands.posterior import EXAMPLE_NOISE, Inferred, infer
from envassay.drafting.documents import update_yaml
from envassay.manifests.inputs.axes import kind_of
from envassay.manifests.inputs.design import Scene
from envassay.pipeline.project import open_project
from envassay.probes.built.replay_logs import simulated_log
from envassay.tasks.blueprint import Blueprint

EPISODES = 6


def write_log(folder: Path, path: Path, hidden: dict[str, float], seed: int, episodes: int = EPISODES) -> Path:
    project = built(folder)
    blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 1.0)
    np.savez(path, **simulated_log(blueprint, hidden, episodes, EXAMPLE_NOISE, seed))
    return path


def trial(folder: Path, seed: int) -> tuple[dict[str, float], Inferred]:
    random = np.random.default_rng(seed)
    axes = built(folder).ledger.require(Scene).axes
    hidden = {axis.name: axis.value(random.random()) for axis in axes if kind_of(axis.name).group == "physics"}
    update_yaml(folder / "request.yaml", {"probe_seed": seed})
    return hidden, infer(open_project(folder), [write_log(folder, folder / "log.npz", hidden, 1000 + seed)])
