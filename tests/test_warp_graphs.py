"""Captured graphs give what launching each kernel gives, and are used only where Warp can capture."""

from types import SimpleNamespace

import pytest
import torch
import warp as wp
from export_host import EVERYTHING

from envassay.api.projects import built
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.inputs.design import Scene
from envassay.mdp.dynamics import further_fields
from envassay.sim.mujoco_warp import WarpSim
from envassay.sim.warp_graphs import can_capture
from envassay.subjects.tolerance import TOLERANCE
from envassay.tasks.blueprint import Blueprint

pytestmark = pytest.mark.xdist_group("warp")

WORLDS = 2
STEPS = 45
REQUESTS = {"pick": {"randomisation": EVERYTHING["randomisation"] | {"scale": [0.9, 1.1]}}, "open": {}}


def play(blueprint, capture):
    """Follow the oracle into contact, through a reset of one world, and give each step's frame."""
    sim = WarpSim(blueprint.layout.model, WORLDS, further_fields(blueprint.scene), capture=capture)
    env = blueprint.on(sim)
    env.may_wait = False  # as on a GPU, where every step resets under a mask
    oracle = blueprint.oracle(env)
    env.reset(0)
    frames = []
    for step in range(STEPS):
        if step == 3:
            env.reset_worlds(torch.tensor([True, False], device=env.device))
        env.step(oracle(env.state))
        frames.append(env.frame)
    assert env.health().flags == {}
    assert set(sim.launcher.graphs) == ({"clear", "set_const", "forward", "step"} if capture else set())
    return {name: torch.stack([frame[name] for frame in frames]) for name in frames[0]}


@pytest.mark.long
@pytest.mark.parametrize("example", REQUESTS)
def test_replayed_graphs_give_the_results_of_plain_launches(example, tmp_path):
    folder = tmp_path / "project"
    create_example(folder, example)
    update_yaml(folder / "request.yaml", REQUESTS[example])
    project = built(folder)
    blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco-warp", 0.97)
    plain = play(blueprint, capture=False)
    replayed = play(blueprint, capture=True)

    assert plain["grasped"].any()
    if plain["qpos"].is_cpu:
        assert [name for name, values in plain.items() if not values.equal(replayed[name])] == []
    else:
        # A GPU sums in no fixed order.
        assert torch.allclose(plain["qpos"], replayed["qpos"], atol=TOLERANCE["cuda"])


@pytest.mark.parametrize("lacking", [None, "a GPU", "conditional nodes", "a memory pool", "unchecked launches"])
def test_graphs_are_captured_only_where_warp_can(lacking, monkeypatch):
    monkeypatch.setattr(wp, "is_conditional_graph_supported", lambda: lacking != "conditional nodes")
    monkeypatch.setattr(wp.config, "verify_cuda", lacking == "unchecked launches")
    device = SimpleNamespace(is_cuda=lacking != "a GPU", is_mempool_enabled=lacking != "a memory pool")
    assert can_capture(device) == (lacking is None)
