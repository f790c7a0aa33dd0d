"""What an audit makes of an objective, of declared intents, and of environments as they really come."""

from pathlib import Path

import numpy as np
import pytest
import torch

from envassay.gates.wording import compact
from envassay.manifests.inputs.declarations import Intent
from envassay.manifests.inputs.objective import Objective
from envassay.subjects.objective import Ending, score_episode

EXTERNAL = Path(__file__).parent / "external"
SMALL = ("--resets", 64, "--steps", 250)
SOURCE = """
import numpy as np
from planted import Reach, towards_the_goal


class Padded(Reach):
    def _observe(self):
        return {"seen": super()._observe(), "padding": np.full(12, 3.0)}


class Unseeded(Reach):
    def reset(self, seed=None):
        return super().reset(None)


class Endless(Reach):
    def step(self, action):
        self.position += 0.15 * np.clip(action, -1, 1)
        self.steps += 1
        gap = self._distance()
        reward = -gap if self.reward == "shaped" else float(0.3 < gap < 0.5)
        return self._observe(), reward, False, self.steps >= 20, {}

    def reset(self, seed=None):
        return super().reset(seed)[0], {}


def near(env, observation, info):
    return float(np.linalg.norm(observation[:2] - observation[2:]) < 0.1)


def percent(env, observation, info):
    return 100.0
"""


@pytest.fixture
def audit(envassay, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)

    def run(target, *options, declare=None, expect=0):
        if declare is not None:
            (tmp_path / "declared.yaml").write_text(declare)
            options = (*options, "--declare", "declared.yaml")
        arguments = ("audit", target, *SMALL, *options, "--out", "out", "--json")
        path = f"{EXTERNAL}:{EXTERNAL.parents[1]}"
        return envassay(*arguments, expect=expect, cwd=tmp_path, PYTHONPATH=path).json

    return run


def gate(result, id):
    return next(gate for gate in result["gates"] if gate["id"] == id)


def checks(result):
    return [finding["check"] for gate in result["gates"] for finding in gate["findings"]]


@pytest.mark.long
def test_constant_channels_are_one_finding_that_can_be_declared(audit, tmp_path):
    (finding,) = gate(audit("mine:Padded", expect=1), "observations")["findings"]
    assert "padding[0-11]" in finding["message"] and "intended" in finding["fix"]

    partly = 'intended: [{check: constant-channel, of: "padding[0-9]", reason: <b>Room</b> for a second object.}]'
    (finding,) = gate(audit("mine:Padded", declare=partly, expect=1), "observations")["findings"]
    assert "padding[10-11]" in finding["message"]

    assert checks(audit("mine:Padded", declare=partly.replace("[0-9]", ""))) == []
    assert "&lt;b&gt;Room&lt;/b&gt; for a second object." in (tmp_path / "out/report.html").read_text()


@pytest.mark.long
def test_a_threshold_can_be_set_and_shows_in_the_report(audit, tmp_path):
    sunk = ("--kwargs", '{"faults": ["cube in the floor"]}')
    assert "penetration" in checks(audit("planted_mujoco:Lever", *sunk, expect=1))
    loose = "thresholds: {max_penetration: 2e-2, max_settle_drift: 0.02}"
    assert checks(audit("planted_mujoco:Lever", *sunk, declare=loose)) == []
    assert "max_penetration" in (tmp_path / "out/report.html").read_text()


@pytest.mark.long
@pytest.mark.parametrize(("reward", "verdict"), [("shaped", "pass"), ("income", "fail")])
def test_an_ignored_seed_is_reported_and_the_attack_runs_all_the_same(audit, reward, verdict):
    options = ("--policy", "mine:towards_the_goal", "--kwargs", f'{{"reward": "{reward}"}}')
    result = audit("mine:Unseeded", *options, expect=1)
    assert [finding["check"] for finding in gate(result, "episode-integrity")["findings"]] == ["seed-replays"]
    assert gate(result, "reward-audit")["verdict"] == verdict


@pytest.mark.long
def test_state_that_survives_a_reset_only_after_a_success(audit):
    policy = ("--policy", "chores:expert")
    assert checks(audit("chores:Chores", *policy)) == []
    result = audit("chores:Chores", *policy, "--kwargs", '{"forgets": true}', expect=1)
    assert [gate["id"] for gate in result["gates"] if gate["verdict"] == "fail"] == ["episode-integrity"]


@pytest.mark.long
@pytest.mark.parametrize(("reward", "verdict"), [("shaped", "pass"), ("ring", "fail")])
def test_an_objective_stands_in_for_a_success_flag(audit, reward, verdict):
    options = ("--policy", "mine:towards_the_goal", "--kwargs", f'{{"reward": "{reward}"}}')
    assert gate(audit("mine:Endless", *options), "reward-audit")["verdict"] == "not_checked"
    result = audit("mine:Endless", *options, "--objective", "mine:near", "--pass-mark", 0.5, expect=verdict == "fail")
    assert gate(result, "reward-audit")["verdict"] == verdict


def test_an_objective_beyond_its_range_is_bad_input(audit):
    assert "from 0 to 1" in audit("mine:Endless", "--objective", "mine:percent", expect=2)["error"]


@pytest.mark.parametrize(
    ("scores", "flag", "ending", "score"),
    [
        ([1, 1, 0, 0], np.nan, Ending(False, True, 4), 0.5),
        ([1, 1], np.nan, Ending(True, False, 10), 0.2),
        ([0, 1], 1, Ending(True, False, 10), 0.9),
        ([1, 1], np.nan, Ending(False, False, 10), np.nan),
    ],
    ids=["time-out", "failure", "ended by a success", "cut short"],
)
def test_a_tracking_score_is_a_mean_over_the_full_length(scores, flag, ending, score):
    flags = np.append(np.full(len(scores), np.nan), flag)
    scored = score_episode(Objective(term="mine:near"), np.array(scores, float), flags, ending)
    assert scored.score == pytest.approx(score, nan_ok=True)
    assert (scored.success == 1).any() == (score >= 0.8)


@pytest.mark.parametrize(("scores", "score"), [([1, 1, 0, 1, 1], 0), ([0, 1, 1, 1, 0], 1)])
def test_a_goal_has_to_be_held_without_a_break(scores, score):
    objective = Objective(kind="held", term="mine:near", hold_steps=3)
    assert score_episode(objective, np.array(scores), np.full(6, np.nan), Ending(False, True, 5)).score == score


def test_the_names_that_a_fix_suggests_cover_just_the_finding():
    found = [f"arm.q[{index}]" for index in (1, 2, 3, 7, 10)]
    intent = Intent(check="constant-channel", of=compact(found), reason="Padding.")
    assert [name for name in (f"arm.q[{index}]" for index in range(12)) if intent.covers(name)] == found
    assert not intent.covers("arm.qd[1]")


@pytest.mark.parametrize("activation", range(4))
def test_a_network_acts_beside_the_environment_as_it_does_in_torch(activation):
    from safetensors.torch import save

    from envassay.policies.policy import Policy
    from envassay.subjects.external.bridge.policies import NetworkPolicy
    from envassay.subjects.external.networks import network_arguments

    generator = torch.Generator().manual_seed(activation)
    shapes = {"input_mean": (5,), "0.weight": (8, 5), "0.bias": (8,), "2.weight": (3, 8), "2.bias": (3,)}
    tensors = {name: 0.3 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    data = save(tensors | {"input_std": torch.full((5,), 0.3), "activation": torch.tensor(activation)})
    seen = torch.randn(16, 5, generator=generator)
    beside = NetworkPolicy(np.arange(5), native=False, **network_arguments(data)).forward(seen.numpy())
    np.testing.assert_allclose(
        beside, Policy(data, torch.device("cpu"))(seen, torch.ones(16, dtype=torch.bool)), atol=1e-5
    )
