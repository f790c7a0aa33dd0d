"""MuJoCo Warp, on its CPU device unless there is a GPU."""

from dataclasses import replace

import pytest
import torch
from export_host import EVERYTHING, OWN_TERMS
from host_waits import host_waits

from envassay import make_environment
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.gates.backend_agreement import backend_agreement
from envassay.gates.episode_integrity import episode_integrity
from envassay.gates.randomisation_realised import randomisation_realised
from envassay.gates.safety import safety
from envassay.manifests.evidence.simulation import BackendAgreement, ScriptedEpisodes
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import record
from envassay.tasks.catalogue import BEHAVIOURS
from tests.faults.distribution_faults import EVERY_PHYSICAL_AXIS
from tests.faults.environment_faults import slower_warp

# One worker compiles the kernels.
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("warp")]


@pytest.fixture(scope="module")
def warp(blueprint):
    return replace(blueprint, backend="mujoco-warp")


def with_mujocos_scripts(project, backends):
    """Open the project with `mujoco`'s scripted episodes standing for Warp's, which take minutes without a GPU."""
    on_mujoco = open_project(project, ["mujoco"])
    Runner(on_mujoco, InProcess()).advance([*graph.BUILD, graph.BY_NAME["scripted"]])
    opened = open_project(project, backends)
    opened.ledger.add(on_mujoco.ledger.require(ScriptedEpisodes, "mujoco"), "mujoco-warp")
    Runner(opened, InProcess()).advance(graph.BUILD)
    return opened


def test_the_oracle_succeeds(warp):
    env = warp.environment(2)
    env.reset(0)
    assert record(env, warp.oracle(env), env.episode_steps).succeeded.all()
    assert env.health().flags == {}


def test_resets_and_randomisation_reach_the_simulator(project):
    update_yaml(project / "request.yaml", {"randomisation": EVERY_PHYSICAL_AXIS | {"hue": [-1, 1]}})
    opened = with_mujocos_scripts(project, ["mujoco-warp"])
    Runner(opened, InProcess()).advance([graph.BY_NAME["randomisation"], graph.BY_NAME["integrity"]])
    for gate in (randomisation_realised, episode_integrity):
        result = gate.judge(opened.ledger, "mujoco-warp")
        assert result.verdict == "pass", result.findings


@pytest.mark.parametrize("backends", [["mujoco-warp"], ["mujoco-warp", "mujoco"]], ids=["undeclared", "declared"])
def test_warp_agrees_with_mujoco_until_it_runs_slow(project, backends):
    opened = with_mujocos_scripts(project, backends)
    scripted = opened.ledger.require(ScriptedEpisodes, "mujoco-warp")
    Runner(opened, InProcess()).advance([graph.BY_NAME["agreement"]])
    assert backend_agreement.judge(opened.ledger, None).verdict == "pass"
    oracle = scripted.policy("oracle")
    assert (
        opened.ledger.require(BackendAgreement, "mujoco-warp").reference_success == oracle.successes / oracle.episodes
    )

    with slower_warp():
        Runner(opened, InProcess(), rerun=["agreement"]).advance([graph.BY_NAME["agreement"]])
    weak = scripted.policies[0].model_copy(update={"successes": 50})
    opened.ledger.add(scripted.model_copy(update={"policies": (weak,)}), "mujoco-warp")
    assert {finding.check for finding in backend_agreement.judge(opened.ledger, None).findings} == {
        "step",
        "oracle-success",
    }


def test_a_nan_is_flagged(warp):
    env = warp.environment(2)
    env.reset(0)
    broken = torch.tensor([True, False], device=env.device)
    env.sim.write("qvel", torch.full((2, env.sim.model.nv), torch.nan, device=env.device), broken)
    assert env.step(torch.zeros(2, 4, device=env.device)).terminated.tolist() == [True, False]
    assert env.health().flags


def test_the_monitors_trip(project):
    opened = open_project(project, ["mujoco-warp"])
    Runner(opened, InProcess()).advance([*graph.BUILD, graph.BY_NAME["safety"]])
    result = safety.judge(opened.ledger, "mujoco-warp")
    assert result.verdict == "pass", result.findings


def test_both_backends_see_the_same_image(blueprint, warp):
    pair = [each.environment(2) for each in (blueprint, warp)]
    images = [(env.reset(0), env.camera(8, 6))[1] for env in pair]
    assert all(torch.allclose(ours.cpu(), theirs.cpu(), atol=1e-4) for ours, theirs in zip(*images, strict=True))


def waits_in_a_step(folder, example, request):
    create_example(folder, example)
    update_yaml(folder / "request.yaml", request)
    (folder / "mine.py").write_text(f"{OWN_TERMS}\ndef waits(state):\n    return state.held * state.held.max().item()")
    env = make_environment(folder, 2, "mujoco-warp")
    env.may_wait, action = False, torch.zeros(2, env.action_size, device=env.device)
    env.reset(0)
    env.step(action)  # the first one puts constants on the device
    with host_waits(env.sim) as found:
        env.step(action)
    return found


@pytest.mark.parametrize("example", BEHAVIOURS)
def test_a_step_never_waits_for_the_device(example, tmp_path):
    assert not waits_in_a_step(tmp_path / "project", example, EVERYTHING if example == "pick" else {})


def test_a_term_that_waits_for_the_device_is_noticed(tmp_path):
    found = waits_in_a_step(tmp_path / "project", "pick", {"rewards": {"a": {"term": "mine:waits", "weight": 1}}})
    assert len(found) == 1 and "_local_scalar_dense in guarded" in found.pop()
