import pytest
import torch

from envassay.learning.training import Setup, train
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.inputs.design import ObservationDesign, Scene
from envassay.manifests.inputs.strategies import Adaptation, Training
from envassay.policies.perceptron import History
from envassay.policies.policy import Policy
from envassay.tasks.blueprint import Blueprint
from tests.policies import successes
from tests.support.sensing import NOISE, sensing

ADAPTIVE = {"adaptation": "adaptive"}


def audited(advanced, request):
    opened, result = advanced("identifiability", ADAPTIVE | request)
    assert result.verdict == "pass", result.findings
    return opened, {axis.name: axis for axis in opened.ledger.require(Identifiability).axes}


@pytest.mark.slow
def test_effort_sensing_gives_the_mass_away_and_an_encoder_learns_it(advanced):
    opened, axes = audited(advanced, sensing(**NOISE, joint_effort=0.05))
    assert (axes["mass"].finding, axes["mass"].handling) == ("identifiable", "adaptive")
    assert "joint_effort" in axes["mass"].channels
    assert (axes["friction"].finding, axes["friction"].handling) == ("unidentifiable", "robust")

    blueprint = Blueprint(opened.store, opened.ledger.require(Scene), "mujoco", 0.97)
    design = opened.ledger.require(ObservationDesign)
    cloning = Training(strategy="imitation:behavior_cloning", stop_at=0.8)
    trained = train(Setup(blueprint, cloning, observations=design, adaptation=Adaptation(), adapted=["mass"]), 0)
    assert trained.encoder_errors["mass"] < 0.5
    env = blueprint.environment(32, None, blueprint.observations(design))
    assert Policy(trained.policy, env.device).sizes == (env.reset(7)["policy"].shape[1], env.action_size)
    assert successes(blueprint, trained.policy, 32, seed=7, observations=design) > 0.7 * 32


@pytest.mark.slow
def test_without_it_the_mass_is_hidden_and_a_servos_gains_are_confounded(advanced):
    """Positions and speeds show only how long a servo lags, which is its damping over its stiffness."""
    _, axes = audited(advanced, {"randomisation": dict.fromkeys(("drive_stiffness", "drive_damping"), (0.8, 1.2))})
    assert axes["mass"].finding == "unidentifiable" and axes["mass"].unexplained == pytest.approx(1, abs=0.2)
    for one, other in (("drive_stiffness", "drive_damping"), ("drive_damping", "drive_stiffness")):
        assert (axes[one].finding, axes[one].confounders, axes[one].handling) == ("confounded", [other], "robust")


def test_a_history_forgets_the_last_episode():
    history = History(3)
    action = torch.full((2, 1), 5.0)
    for step, starting in enumerate(([True, True], [False, False], [False, True]), 1):
        rows = history(torch.full((2, 1), float(step)), action, torch.tensor(starting))
    assert rows.tolist() == [[1, 0, 2, 1, 3, 1], [3, 0, 3, 0, 3, 0]]
