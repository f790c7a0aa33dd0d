"""With `success.ends_episode: false`, an episode runs to its time limit, as in Isaac Lab and mjlab."""

import pytest
import torch

from envassay.api.projects import built
from envassay.manifests.inputs.design import Scene
from envassay.tasks.blueprint import Blueprint
from tests.faults.harness import Case, run_case
from tests.faults.reward_faults import DENSE_LIFT, mine

GOES_ON = {"success.ends_episode": False}


@pytest.fixture
def blueprint(edited):
    project = built(edited(GOES_ON))
    return Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)


def test_success_is_paid_while_it_lasts_and_only_the_time_limit_ends_the_episode(blueprint):
    env = blueprint.environment(2, blueprint.rewards(), auto_reset=False)
    oracle = blueprint.oracle(env)
    env.reset(0)
    steps = [env.step(oracle(env.state)) for _ in range(env.episode_steps)]
    assert not any(step.terminated.any() for step in steps) and steps[-1].truncated.all() and steps[-1].success.all()
    paid = torch.stack([step.reward_terms for step in steps])
    names = list(env.rewards.terms)
    assert (paid[:, :, names.index("success")].count_nonzero(0) > 30).all()
    # A potential is not zeroed at the success, so its sum still telescopes.
    discounts = 0.97 ** torch.arange(env.episode_steps)
    assert discounts @ paid[:, :, names.index("lift")] == pytest.approx([2 * 0.97**env.episode_steps] * 2, abs=1e-3)


def test_a_failure_undoes_a_success(blueprint):
    env = blueprint.environment(1, auto_reset=False)
    oracle = blueprint.oracle(env)
    env.reset(0)
    while not env.step(oracle(env.state)).success.all():
        pass
    while not (step := env.step(torch.tensor([[0.0, 1.0, 1.0, 1.0]]))).terminated.all():
        assert step.success.all()
    assert not step.success.any()


@pytest.mark.long
def test_a_reward_that_pays_more_short_of_the_goal_is_still_exploited(base, tmp_path):
    rewards = DENSE_LIFT | {"lifted": mine("lifted", -40)}
    case = Case("lifting costs", "reward-audit", "hover", request=GOES_ON | {"rewards": rewards})
    assert run_case(case, base, tmp_path / "case").caught
