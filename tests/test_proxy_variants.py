"""Without an oracle, the proxy audit leaves out a start that no policy survives, and excuses no other failure."""

import pytest
import torch

from envassay.gates.variant_rule import proxy_rejection
from envassay.manifests.inputs.design import Scene
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.proxies import list_proxies
from envassay.tasks.blueprint import Blueprint
from tests.faults.harness import BUILD


@pytest.mark.parametrize("action", [0.0, -1.0], ids=["an idle policy", "a reckless policy"])
def test_only_the_corner_where_the_arm_starts_inside_the_cabinet_is_left_out(action, edited, monkeypatch):
    def failing_policy(blueprint, env):
        return lambda state: torch.full((env.worlds, env.action_size), action)

    project = open_project(edited({}, name="close"))
    Runner(project, InProcess()).advance(graph.named(*BUILD))
    monkeypatch.setattr(Blueprint, "has_oracle", False)
    monkeypatch.setattr(Blueprint, "oracle", failing_policy)
    blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)

    corners = list_proxies(blueprint, images=False, seed=0).variants["position"]
    assert not any(corner.check.successes for corner in corners)
    rejected = {corner.plan.id: reason for corner in corners if (reason := proxy_rejection(corner.check))}
    assert list(rejected) == ["position-near-right"]
    assert "contact_force" in rejected["position-near-right"]
