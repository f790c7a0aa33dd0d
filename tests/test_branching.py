"""A plan that is tried from a saved state earns what the real steps then do, and leaves no trace."""

from dataclasses import replace

import numpy as np
import pytest

from envassay.manifests.inputs.design import RewardDesign
from envassay.pipeline.project import open_project
from envassay.probes.built.planning import Bench
from tests.faults.reward_faults import SHAPED, mine

STEPS = 5


@pytest.mark.parametrize("backend", ["mujoco", pytest.param("mujoco-warp", marks=pytest.mark.long)])
def test_a_built_environment_with_a_stateful_term(blueprint, edited, backend):
    project = open_project(
        edited({"rewards": SHAPED | {"record": mine("Best", 5, params={"field": "elapsed", "most": 99})}})
    )
    scene = blueprint.scene
    project.store.put(blueprint.store.get(scene.mjcf))
    own = replace(blueprint, store=project.store, backend=backend)
    subject = Bench(own, project.ledger.require(RewardDesign), 0, lambda _: None).at([0, 1])
    plan, other = np.random.default_rng(0).uniform(-0.5, 0.5, (2, STEPS, 2, subject.about.action_size))
    follow = np.zeros((STEPS, 2), bool)

    subject.call("branch", seed=0)
    subject.call("advance", actions=other, follow=follow)
    tried = subject.call("try_plans", plans=np.stack([plan, other, plan]), by_term=True)["terms"]
    played = subject.play(np.concatenate([other, plan]), 0)
    real = np.stack([episode.terms[STEPS:] for episode in played], 1)
    assert (real[..., -1] == 5).all() and not np.allclose(tried[1], real, atol=1e-4)
    assert tried[0] == pytest.approx(real, abs=1e-5) and tried[2] == pytest.approx(real, abs=1e-5)
