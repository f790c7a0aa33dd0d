"""A cloned policy as the sound control of `run`'s gates, and then as a user's own file."""

import pickle

import pytest
import torch
from safetensors.torch import load

from envassay.commands.own_policy import evaluate_policy
from envassay.gates.feasibility import axis_intervals, feasibility
from envassay.learning.ppo import PpoLearner
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.learning import PolicyEpisodes, TrainedPolicy
from envassay.manifests.inputs.strategies import Ppo, Training
from envassay.pipeline.project import open_project
from envassay.policies.importing.checkpoint import import_policy
from envassay.policies.perceptron import perceptron
from envassay.policies.policy import Policy
from tests.faults.distribution_faults import CLONED

CPU = torch.device("cpu")
STARTING = torch.ones(4, dtype=torch.bool)
CODED = """
from pathlib import Path

import torch
from envassay.policies.perceptron import perceptron, standardised

class Agent:
    def __init__(self):
        saved = torch.load(Path(__file__).with_name("agent.pt"), weights_only=True)
        self.scaler = saved["observation_preprocessor"]
        self.net = perceptron(len(self.scaler["running_mean"]), [128, 128], len(saved["policy"]["net.4.bias"]))
        self.net.load_state_dict({name.removeprefix("net."): value for name, value in saved["policy"].items()})

    def act(self, seen):
        return self.net(standardised(seen, self.scaler["running_mean"], self.scaler["running_variance"].sqrt() + 1e-8))
"""


@pytest.mark.slow
def test_a_sound_policy_passes_as_ours_and_as_a_users_checkpoint(advanced, envassay):
    claim = {"randomisation": {"asset_joint_damping": {"range": [0, 1], "provenance": "feasibility"}}}
    # A clone that is shown the tool's own position goes by that, and not by the handle.
    channels = ("grasp_offset", "tcp_lin_vel", "gripper_width", "gripper_closing", "opened")
    seen = {"observations": {"policy": {name: {"term": name, "noise": 0.001} for name in channels}}}
    opened, result = advanced("evaluation", CLONED | claim | seen, "open", also=["feasibility"])
    assert result.verdict == "pass", result.findings
    assert {"handle-left", "position-far-left"} <= set(opened.ledger.require(PolicyEpisodes, 0).proxies)
    swept = feasibility.judge(opened.ledger, None)
    assert swept.verdict == "pass" and "claimed" in {finding.check for finding in swept.passed}
    assert all(found.feasibility[1] > found.prior[1] for found in axis_intervals(opened.ledger) if found.axis == "mass")

    tensors = load(opened.store.get(opened.ledger.require(TrainedPolicy, 0).policy))
    scaler = {"running_mean": tensors.pop("input_mean"), "running_variance": tensors.pop("input_std") ** 2}
    checkpoint = {
        "policy": {f"net.{name}": tensors[name] for name in sorted(tensors)},
        "observation_preprocessor": scaler,
    }
    torch.save(checkpoint, path := opened.folder / "agent.pt")
    passed = envassay("evaluate", opened.folder, "--policy", path, "--json").json
    assert passed["evaluation"]["overall"]["successes"] > 115 and passed["release"] is None
    (opened.folder / "mine.py").write_text(CODED)
    coded = envassay("evaluate", opened.folder, "--policy", "mine:Agent", "--json").json
    assert coded["evaluation"]["overall"] == passed["evaluation"]["overall"]
    checkpoint["policy"]["net.4.weight"] *= 0
    torch.save(checkpoint, path)
    assert evaluate_policy(open_project(opened.folder), path, "elu").status == "blocked"


def test_skrls_own_checkpoint_acts_as_its_agent_does(blueprint, tmp_path):
    env = blueprint.environment(4, blueprint.rewards(), blueprint.observations())
    learner = PpoLearner(env, Training(steps=64), Ppo(), 0)
    list(learner.updates())
    learner.agent.save(str(tmp_path / "agent.pt"))
    seen = env.observe()["policy"]
    (imported, _) = import_policy(tmp_path / "agent.pt", "elu")
    assert torch.allclose(
        Policy(imported, CPU)(seen, STARTING), Policy(learner.policy(), CPU)(seen, STARTING), atol=1e-6
    )


def test_a_bare_network_keeps_its_activation_and_is_not_clipped(tmp_path):
    net = perceptron(3, [5], 2, "relu")
    seen = torch.tensor([[9.0, -7, 1]] * 4)
    torch.save(net.state_dict(), tmp_path / "net.pt")
    assert torch.equal(Policy(import_policy(tmp_path / "net.pt", "relu")[0], CPU)(seen, STARTING), net(seen))


@pytest.mark.parametrize(
    ("sizes", "message"), [((5, 4), "takes 5 observations.*tcp_pos 3"), ((12, 2), "gives 2 actions")]
)
def test_the_interface_is_checked_first(project, sizes, message):
    torch.save(perceptron(sizes[0], [8], sizes[1]).state_dict(), project / "net.pt")
    with pytest.raises(InputError, match=message):
        evaluate_policy(open_project(project), project / "net.pt", "elu")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["pickled.pt", "checkpoint.pt", "empty.pt", "text.safetensors", "list.pt", "conv.pt"])
def test_a_file_that_is_no_policy_is_refused_and_not_run(tmp_path, name):
    path = tmp_path / name
    marker = tmp_path / "ran"
    saved = {
        "checkpoint.pt": {"policy": Touches(marker)},
        "list.pt": [1],
        "conv.pt": torch.nn.Conv2d(1, 1, 1).state_dict(),
    }
    if name in saved:
        torch.save(saved[name], path)
    else:
        path.write_bytes({"pickled.pt": pickle.dumps(Touches(marker), 2), "empty.pt": b""}.get(name, b"text"))
    with pytest.raises(InputError):
        import_policy(path, "elu")
    assert not marker.exists()
