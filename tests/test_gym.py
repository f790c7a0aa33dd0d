import gymnasium
import numpy as np
import pytest

import envassay as api

UP = np.array([0, 0, 0.7, 0], np.float32)


def test_registering_twice_changes_nothing_and_a_clash_is_refused(edited):
    request = {"name": "my mug (v2)", "version": 3}
    folder = edited(request)
    assert api.register(folder) == "envassay/MyMugV2-v3"
    specs = {name: spec for name, spec in gymnasium.registry.items() if "MyMugV2" in name}
    assert api.register(str(folder)) == "envassay/MyMugV2-v3" and len(specs) == 17
    assert all(gymnasium.registry[name] is spec for name, spec in specs.items())
    with pytest.raises(ValueError, match="already registered"):
        api.register(edited(request))


def test_info_holds_each_term_the_costs_and_the_reason(base):
    env = gymnasium.make(api.register(base))
    terminated = False
    env.reset(seed=0, options={"command": {"lift_height": 0.05}})
    while not terminated:
        _, reward, terminated, _, info = env.step(UP)
        assert reward == pytest.approx(
            sum(info[f"reward_{n}"] for n in ("success", "reach", "grasp", "lift", "hold")), abs=1e-6
        )
        assert ("terminated_reason" in info) == (info["cost"] > 0) == terminated
    assert info["terminated_reason"] == "workspace_exit" and info["cost_workspace_exit"] == info["cost"]


def test_a_vector_of_one_variant_stays_in_it_across_resets(edited):
    name = api.register(edited({"name": "short", "runtime.episode_seconds": 0.1}))
    envs = gymnasium.make_vec(name.replace("-v0", "-m0-f0-x0-y0-v0"), 8)
    envs.reset(seed=1)
    for step in range(1, 7):
        observation, _, _, truncated, info = envs.step(np.tile(UP, (8, 1)))
        assert observation in envs.observation_space and truncated.all() == (step % 2 == 0) == ("final_obs" in info)
        assert envs.unwrapped.worlds.env.state.object_mass.max() <= 0.1
    assert set(info["truncated_reason"]) == {"time_out"} and not info["_terminated_reason"].any()
    assert np.abs(info["final_obs"] - observation).max(-1).min() > 0.01
