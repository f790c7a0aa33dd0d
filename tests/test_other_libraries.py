"""Policies that Stable-Baselines3 and RSL-RL really trained act here as they do there."""

import pickle
import shutil
import zipfile

import numpy as np
import pytest
import torch

from envassay.commands.own_policy import evaluate_policy
from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.learning import PolicyEpisodes
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.external import EnvironmentSource, Identity, SubjectDesign
from envassay.manifests.inputs.objective import Objective, Reference
from envassay.manifests.inputs.policy_files import companions
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.policies.importing import inert_pickle
from envassay.policies.importing.checkpoint import import_policy
from envassay.policies.perceptron import perceptron
from envassay.policies.policy import Policy
from envassay.subjects.external.networks import follow_network, policy_columns
from envassay.subjects.external.subject import ExternalSubject, Place
from envassay.subjects.subject import Effort
from envassay.tasks.blueprint import Blueprint
from tests.support import libraries
from tests.test_own_policy import Touches

PENDULUM = "Pendulum-v1"
OFF_POLICY = {"learning_starts": 32, "batch_size": 16}
SEEDS = (3, 4)
CPU = torch.device("cpu")


def returns_here(task, path):
    """Play a policy's file through the bridge, as the evaluation of an external project does."""
    design = SubjectDesign(environment=EnvironmentSource(target=task), objective=Objective(), policy=None)
    with ExternalSubject(design, Place(path.parent, path.parent / "log"), Effort(0, 1.0)) as subject:
        subject.open()
        reference = Reference(kind="trained", name=path.name)
        follow_network(subject, reference, import_policy(path).policy, policy_columns(subject, None), native=True)
        return [float(subject.play_reference(seed)[0].rewards.sum()) for seed in SEEDS]


@pytest.mark.parametrize(
    ("algorithm", "task", "normalised", "options"),
    [
        ("PPO", PENDULUM, True, {"n_steps": 128, "policy_kwargs": {"activation_fn": torch.nn.ReLU}}),
        ("A2C", "CartPole-v1", False, {}),
        ("SAC", PENDULUM, True, OFF_POLICY | {"policy_kwargs": {"net_arch": [16, 16]}}),
        ("TD3", PENDULUM, False, OFF_POLICY | {"policy_kwargs": {"net_arch": [16]}}),
        ("DQN", "CartPole-v1", False, OFF_POLICY),
    ],
)
def test_stable_baselines_earns_the_same_here(tmp_path, algorithm, task, normalised, options):
    act = libraries.stable_baselines(algorithm, task, 128, tmp_path / "model.zip", normalised, **options)
    there = [sum(libraries.own_play(task, act, seed)) for seed in SEEDS]
    assert returns_here(task, tmp_path / "model.zip") == pytest.approx(there, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("memory", [None, "gru", "lstm"])
def test_rsl_rl_earns_the_same_here_from_its_checkpoint_and_from_its_onnx(tmp_path, memory):
    runner = libraries.rsl_rl(PENDULUM, 2, tmp_path / "model_1.pt", memory)
    there = [sum(libraries.own_play(PENDULUM, libraries.rsl_rl_actor(runner), seed)) for seed in SEEDS]
    assert returns_here(PENDULUM, tmp_path / "model_1.pt") == pytest.approx(there, rel=1e-3)
    if memory != "gru":
        runner.export_policy_to_onnx(str(tmp_path))
        assert returns_here(PENDULUM, tmp_path / "policy.onnx") == pytest.approx(there, rel=1e-3)


def test_an_older_rsl_rl_checkpoint_keeps_its_normaliser(tmp_path):
    net = perceptron(3, [5], 2)
    normaliser = {"_mean": torch.tensor([[1.0, 2, 3]]), "_std": torch.tensor([[0.1, 1, 2]])}
    both = {f"{role}.{name}": value for role in ("actor", "critic") for name, value in net.state_dict().items()}
    torch.save(
        {"model_state_dict": both | {"std": torch.ones(2)}, "obs_norm_state_dict": normaliser}, tmp_path / "a.pt"
    )
    seen = torch.randn(4, 3)
    action = Policy(import_policy(tmp_path / "a.pt").policy, CPU)(seen, torch.ones(4).bool())
    assert torch.allclose(action, net((seen - normaliser["_mean"]) / (normaliser["_std"] + 0.01)), atol=1e-6)


@pytest.fixture(scope="module")
def normalised_ppo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ppo")
    libraries.stable_baselines("PPO", PENDULUM, 64, folder / "model.zip", True, n_steps=64)
    return folder


def test_a_policy_is_refused_without_the_normaliser_that_it_was_trained_with(normalised_ppo, tmp_path):
    shutil.copy(normalised_ppo / "model.zip", tmp_path)
    with pytest.raises(InputError, match="trained behind a VecNormalize"):
        import_policy(tmp_path / "model.zip")
    named = import_policy(tmp_path / "model.zip", normaliser=normalised_ppo / "vecnormalize.pkl")
    assert named == import_policy(normalised_ppo / "model.zip")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_normaliser_is_never_unpickled(normalised_ppo, tmp_path, protocol):
    shutil.copy(normalised_ppo / "model.zip", tmp_path)
    (tmp_path / "vecnormalize.pkl").write_bytes(pickle.dumps(Touches(tmp_path / "ran"), protocol))
    with pytest.raises(InputError, match="is damaged"):
        import_policy(tmp_path / "model.zip")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_pickles_arrays_are_read_from_its_instructions(protocol):
    described = inert_pickle.describe(pickle.dumps({"a": np.arange(6.0).reshape(2, 3), "n": np.int64(4)}, protocol))
    assert inert_pickle.array(described["a"]).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert inert_pickle.array(described["n"]) == 4


def test_each_of_a_callbacks_checkpoints_finds_its_own_normaliser(tmp_path):
    for steps in (100, 1000):
        (tmp_path / f"rl_model_vecnormalize_{steps}_steps.pkl").touch()
    (found,) = companions(tmp_path / "rl_model_100_steps.zip").values()
    assert found.name == "rl_model_vecnormalize_100_steps.pkl"
    assert not companions(tmp_path / "best_model.zip")


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.zip", "not one that Stable-Baselines3 saved"), ("a.onnx", "not an ONNX file"), ("a.pt", "is TorchScript")],
)
def test_other_files_are_refused_in_plain_words(tmp_path, name, message):
    path = tmp_path / name
    if name == "a.onnx":
        path.write_bytes(b"not a graph")
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a/constants.pkl", "")
    with pytest.raises(InputError, match=message):
        import_policy(path)


@pytest.mark.slow
def test_an_external_project_takes_a_checkpoint_as_its_policy_and_keeps_its_normaliser(
    normalised_ppo, tmp_path, envassay
):
    shutil.copytree(normalised_ppo, tmp_path / "team")
    (tmp_path / "team/score.py").write_text("def up(env, observation, info):\n    return float(observation[0] > 0)\n")
    given = ("--environment", PENDULUM, "--objective", "score.py:up", "--policy", "model.zip")
    envassay("init", "project", *given, cwd=tmp_path / "team")
    folder = tmp_path / "team/project"
    recurrent = {"nodes": {"seen": {"kind": "observations"}, "gru": {"kind": "gru", "input": "seen"}}, "actor": "gru"}
    short = {"training": {"steps": 64, "network": recurrent, "stop_at": 2}, "runtime": {"seeds": [0], "worlds": 2}}
    update_yaml(folder / "request.yaml", short | {"evaluation": {"episodes_per_variant": 1}})
    project = open_project(folder)
    assert {"model.zip", "vecnormalize.pkl"} <= set(project.ledger.require(Identity).shipped)
    Runner(project, InProcess()).advance(
        [*graph.TRAIN, *(stage for stage in graph.EVALUATE if stage.name == "evaluate")]
    )
    assert len(project.ledger.require(PolicyEpisodes, 0).scores) == 16


def test_an_onnx_graph_can_be_the_oracle(edited, blueprint):
    inputs = sum(part.size for part in blueprint.observed_parts(None)["policy"])
    folder = edited({"oracle": "mine.onnx", "observations": {}})
    net = perceptron(inputs, [8], 4).eval()
    torch.onnx.export(net, (torch.zeros(1, inputs),), folder / "mine.onnx", external_data=True, verbose=False)
    project = open_project(folder)
    Runner(project, InProcess()).advance(graph.BUILD)
    own = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
    env = own.environment(3, observations=own.observations())
    oracle = own.oracle(env)
    seen = env.reset(0)["policy"]
    assert torch.allclose(oracle(env.state), net(seen), atol=1e-5)


def test_a_function_that_gives_too_few_actions_is_refused_before_the_check(edited, tmp_path):
    folder = edited({}, "def act(seen):\n    return seen[:, :3]\n")
    with pytest.raises(InputError, match=r"mine:act.*should give 4 actions"):
        evaluate_policy(open_project(folder), type(folder)("mine:act"), "elu")
