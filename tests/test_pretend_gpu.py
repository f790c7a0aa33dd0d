"""The pipeline and the manual's code samples on a pretend GPU, which refuses to mix devices as CUDA does."""

import re
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from export_host import EVERYTHING, OWN_TERMS
from pretend_cuda import CUDA, pretend_cuda

from envassay import check, make_environment
from envassay.commands.status import collect_stored
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.evidence.simulation import RuntimeIdentity
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.attack.planner import Budget
from envassay.probes.built import identifiability, planning, search, weak_spots
from envassay.tasks.catalogue import BEHAVIOURS
from tests.support.real_scenes import REAL_SCENES
from tests.support.short_project import SHORT, run_in_process

DOCS = Path(__file__).parents[1] / "docs"
DEFAULT_BACKEND = {"runtime.backends": None}
SHORT_CHEATS = {"training": {"gamma": 0.9}}
"""The cheats play until the discount is spent."""
TRIED_PAGES = {"scenes.md", "behaviours.md", "python.md", "terms.md"}
UNTRIED_PAGES = {"deploy.md", "team.md", "external.md", "architecture.md", "distribution.md"}
"""Their samples start Slurm jobs, drive a robot, run on numpy arrays, or quote envassay's own source."""


@pytest.fixture(autouse=True)
def shrunken(monkeypatch):
    """Watching every call is slow, and a loop's later rounds run the same lines as its first."""
    monkeypatch.setattr(search, "search", partial(search.search, most_rounds=1))
    monkeypatch.setattr(planning.Bench, "budget", lambda bench, samples=0: Budget(4, 4, 2, samples))
    monkeypatch.setattr(weak_spots, "ROUNDS", 1)
    monkeypatch.setattr(identifiability, "CLONING", identifiability.CLONING.model_copy(update={"steps": 1000}))


def samples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def example_project(folder, request, example="pick"):
    create_example(folder, example)
    update_yaml(folder / "request.yaml", request | DEFAULT_BACKEND)
    (folder / "mine.py").write_text(OWN_TERMS)
    return folder


def advance(folder, *stages):
    project = open_project(folder)
    Runner(project, InProcess()).advance([*graph.BUILD, *stages])
    return project


MISTAKES = {
    "across devices": lambda gpu: gpu + torch.ones(3),
    "cat across devices": lambda gpu: torch.cat([gpu, torch.ones(3)]),
    "numpy of a CUDA tensor": lambda gpu: np.asarray(gpu.numpy()),
    "a CPU tensor indexed by a CUDA one": lambda gpu: torch.ones(3)[gpu.long()],
    "index_put across devices": lambda gpu: gpu.__setitem__([0, 1], torch.ones(2)),
    "into a CPU scalar": lambda gpu: torch.tensor(0.0).add_(gpu.sum()),
    "of integers": lambda gpu: gpu.long() @ gpu.long(),
    "a CPU generator": lambda gpu: torch.rand(3, device=gpu.device, generator=torch.Generator()),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_pretend_gpu_notes_what_cuda_refuses(mistake):
    with pretend_cuda() as gpu:
        MISTAKES[mistake](torch.ones(3, device=CUDA))
    (noted,) = gpu.mistakes
    assert mistake in noted
    assert Path(__file__).name in noted


def test_the_pretend_gpu_allows_what_cuda_allows():
    with pretend_cuda() as gpu:
        values = torch.ones(3, device=CUDA) * torch.tensor(2.0)
        assert values[torch.tensor([0, 1])].device == CUDA
        assert (values.cpu() + torch.ones(3)).numpy().tolist() == [3, 3, 3]
    assert not gpu.mistakes


@pytest.mark.slow
def test_a_short_run_reaches_review_on_the_gpu(tmp_path):
    folder = example_project(tmp_path / "project", SHORT)
    with pretend_cuda() as gpu:
        outcome = run_in_process(folder)
        ledger = collect_stored(open_project(folder)).project.ledger
    assert not gpu.mistakes
    assert outcome.status == "review_required", [gate for gate in outcome.gates if not gate.promotes]
    assert ledger.backends == ("mujoco-warp",)
    assert ledger.require(RuntimeIdentity, "mujoco-warp").device == "cuda"
    assert {gate.id: gate.verdict for gate in outcome.gates}["backend-agreement"] == "pass"


TRAINED = [graph.BY_NAME[name] for name in ("variants", "identifiability")] + list(graph.TRAIN)
WAYS_TO_TRAIN = {
    "sac": {"training": {"strategy": "rl:sac", "steps": 256}},
    "cloning": {"training": {"strategy": "imitation:behavior_cloning", "steps": 1000}},
    "static": {"curriculum": {"tier": "static", "schedule": [{"steps": 200, "width": 0.3}]}},
    "editing": {"curriculum": {"tier": "editing", "pool": 8, "edit_every": 1000}, "training": {"steps": 2500}},
    "adaptive": {"adaptation": {"mode": "adaptive", "steps": 500}},
}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS_TO_TRAIN)
def test_each_way_to_train_stays_on_the_gpu(way, tmp_path):
    folder = example_project(tmp_path / "project", SHORT | {"runtime.seeds": [0]} | WAYS_TO_TRAIN[way])
    with pretend_cuda() as gpu:
        project = advance(folder, *TRAINED)
    assert not gpu.mistakes
    assert project.ledger.require(graph.BY_NAME["train"].output, 0).backend == "mujoco-warp"


@pytest.mark.long
def test_every_kind_of_term_and_axis_stays_on_the_gpu(tmp_path):
    axes = EVERYTHING["randomisation"] | {"scale": [0.9, 1.1], "brightness": [0.5, 1], "distractor": [-3, 3]}
    folder = example_project(tmp_path / "project", EVERYTHING | SHORT_CHEATS | {"randomisation": axes})
    with pretend_cuda() as gpu:
        advance(
            folder,
            graph.BY_NAME["smoke"],
            graph.BY_NAME["randomisation"],
            graph.BY_NAME["variants"],
            graph.BY_NAME["scripted"],
            graph.BY_NAME["observations"],
        )
    assert gpu.calls_on_gpu
    assert not gpu.mistakes


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(set(BEHAVIOURS) - {"pick"}))
def test_each_behaviour_stays_on_the_gpu(example, tmp_path):
    folder = example_project(tmp_path / "project", SHORT_CHEATS, example)
    with pretend_cuda() as gpu:
        advance(
            folder,
            graph.BY_NAME["scripted"],
            graph.BY_NAME["runtime"],
            graph.BY_NAME["resets"],
            graph.BY_NAME["randomisation"],
            graph.BY_NAME["safety"],
        )
    assert gpu.calls_on_gpu
    assert not gpu.mistakes


@pytest.mark.slow
@pytest.mark.xdist_group("warp")
def test_the_real_warp_backend_stays_on_the_gpu(tmp_path):
    folder = example_project(tmp_path / "project", EVERYTHING)
    with pretend_cuda(real_warp=True) as gpu:
        env = make_environment(folder, 2)
        env.reset(0)
        transition = env.step(torch.zeros(2, env.action_size, device=CUDA))
        assert transition.observation["policy"].device == CUDA
        assert env.health().flags == {}
    assert not gpu.mistakes


def test_every_page_with_python_is_tried():
    assert {page.name for page in DOCS.glob("*.md") if samples(page.name)} == TRIED_PAGES | UNTRIED_PAGES


@pytest.mark.long
def test_the_manuals_python_api_runs_on_the_gpu(tmp_path, monkeypatch):
    example_project(tmp_path / "my-project", {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gymnasium.envs.registration, "registry", registry := {})
    monkeypatch.setattr(gymnasium, "registry", registry)
    names = {}
    with pretend_cuda() as gpu:
        for sample in samples("python.md"):
            exec(compile(sample, "python.md", "exec"), names)
        assert names["step"].reward.device == CUDA
        for env in (names["env"], names["envs"]):
            env.reset(seed=0)
            observation, *_ = env.step(env.action_space.sample())
            assert env.observation_space.contains(observation)
    assert not gpu.mistakes


@pytest.mark.long
def test_the_manuals_reward_runs_on_the_gpu(tmp_path):
    folder = example_project(tmp_path / "project", {"rewards": {"lift": {"term": "my_rewards:lift", "weight": 5}}})
    (folder / "my_rewards.py").write_text("\n".join(samples("terms.md")))
    (folder / "config").mkdir()
    (folder / "config/gains.json").write_text("{}")
    with pretend_cuda() as gpu:
        env = make_environment(folder, 2)
        env.reset(0)
        assert env.step(torch.zeros(2, env.action_size, device=CUDA)).reward.device == CUDA
    assert not gpu.mistakes


@pytest.mark.long
def test_the_manuals_custom_objective_runs_on_the_gpu(data, tmp_path):
    folder = tmp_path / "project"
    REAL_SCENES["aloha"](folder, data)
    (folder / "two_arms.py").write_text("\n".join(samples("scenes.md")))
    with pretend_cuda() as gpu:
        env = make_environment(folder, 2)
        env.reset(0)
        assert env.step(torch.zeros(2, env.action_size, device=CUDA)).reward.device == CUDA
    assert not gpu.mistakes


@pytest.mark.slow
def test_the_manuals_behaviour_passes_its_check_on_the_gpu(tmp_path):
    folder = example_project(tmp_path / "project", {"task": "reach:REACH"})
    (folder / "reach.py").write_text("\n".join(samples("behaviours.md")))
    with pretend_cuda() as gpu:
        outcome = check(folder)
    assert not gpu.mistakes
    assert outcome.status == "passed", [gate for gate in outcome.gates if not gate.promotes]
