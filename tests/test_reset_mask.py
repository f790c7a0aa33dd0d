"""A partial reset of the vector environment restarts the chosen worlds and disturbs no other."""

import numpy as np
import pytest

from envassay.api.gym import ProjectVectorEnv

CHOSEN = np.array([True, False, False, True])
ACTIONS = np.tile(np.array([0.2, 0, -0.2, 0], np.float32), (4, 1))


def under_way(project, seed=0):
    envs = ProjectVectorEnv(str(project), num_envs=4)
    envs.reset(seed=seed)
    for _ in range(3):
        observation, *_ = envs.step(ACTIONS)
    return envs, observation


def test_only_the_chosen_worlds_restart(base):
    envs, before = under_way(base)
    untouched, _ = under_way(base)
    after, info = envs.reset(seed=5, options={"reset_mask": CHOSEN, "command": {"lift_height": 0.03}})
    state = envs.worlds.env.state
    assert state.elapsed.tolist() == [0, 3, 3, 0]
    assert np.array_equal(state.command[:, 0].numpy() == np.float32(0.03), CHOSEN)
    assert np.array_equal(info["_critic"], CHOSEN)
    assert np.array_equal(after[~CHOSEN], before[~CHOSEN])
    for got, expected in zip(envs.step(ACTIONS)[:4], untouched.step(ACTIONS)[:4], strict=True):
        assert np.array_equal(got[~CHOSEN], expected[~CHOSEN])


def test_a_seed_and_a_command_give_the_chosen_worlds_the_episodes_of_a_whole_reset(base):
    partly, _ = under_way(base, seed=1)
    wholly, _ = under_way(base, seed=2)
    options = {"command": {"lift_height": 0.03}}
    first = partly.reset(seed=7, options=options | {"reset_mask": CHOSEN})[0]
    assert np.array_equal(first[CHOSEN], wholly.reset(seed=7, options=options)[0][CHOSEN])
    for got, expected in zip(partly.step(ACTIONS)[:2], wholly.step(ACTIONS)[:2], strict=True):
        assert np.array_equal(got[CHOSEN], expected[CHOSEN])


@pytest.mark.parametrize(
    ("mask", "error"),
    [
        ([True] * 4, TypeError),
        (np.ones(3, bool), ValueError),
        (np.ones(4, int), TypeError),
        (np.zeros(4, bool), ValueError),
    ],
)
def test_a_bad_mask_raises_what_gymnasium_does(base, mask, error):
    with pytest.raises(error, match="reset_mask"):
        ProjectVectorEnv(str(base), num_envs=4).reset(options={"reset_mask": mask})
