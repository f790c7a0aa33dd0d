"""What is measured at the jaws does not depend on how, or whether, the reference takes hold."""

import pytest

from envassay.drafting.documents import update_yaml
from envassay.gates.gate_set import judge_all
from envassay.manifests.inputs.design import Scene
from envassay.mdp import tool_actions
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built import grip, scripted
from envassay.probes.built.effects import measure_effects
from envassay.probes.built.scripted import keep_still
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.grasping import hover
from envassay.tasks.motion import move
from tests.faults.harness import BUILD, PLAYED

WITHHELD = {"oracle": "planner"}


@pytest.fixture
def idle_reference(edited):
    """The `open` example without an oracle, before anything stands in for one."""
    project = open_project(edited(WITHHELD | {"randomisation.contact_stiffness": [0.5, 1.0]}, name="open"))
    Runner(project, InProcess()).advance(graph.named(*BUILD))
    return Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)


def test_the_jaws_are_measured_though_the_reference_never_takes_hold(idle_reference):
    measured = measure_effects(idle_reference, seed=0)
    at_the_jaws = [effect for effect in measured.effects if "jaw" in effect.where]
    assert not measured.unmeasured
    assert {effect.axis for effect in at_the_jaws} == {"friction", "contact_stiffness"}
    for effect in at_the_jaws:
        if effect.axis == "friction":
            assert effect.shown == pytest.approx(effect.set_to, rel=0.05)


def test_the_jaws_are_unmeasured_when_nothing_takes_hold(idle_reference, monkeypatch):
    monkeypatch.setattr(grip, "grip_and_wait", hover)
    assert set(measure_effects(idle_reference, seed=0).unmeasured) == {
        "friction at the jaws",
        "contact stiffness at the jaws",
    }


@pytest.mark.parametrize(("share", "verdict"), [(1.0, "pass"), (0.5, "fail")])
def test_the_grip_force_is_read_back_though_a_planned_grip_flickers(share, verdict, edited, monkeypatch):
    efforts = tool_actions.grip_efforts
    monkeypatch.setattr(tool_actions, "grip_efforts", lambda gripper, newtons: efforts(gripper, share * newtons))
    project = open_project(edited(WITHHELD, name="open"))
    Runner(project, InProcess()).advance(graph.named(*PLAYED, "load-check", "runtime"))
    (binding,) = (gate for gate in judge_all(project.ledger, "check") if gate.id == "runtime-binding")
    assert binding.verdict == verdict
    assert all("grip force" in finding.message for finding in binding.findings)


def test_a_grip_force_that_nothing_measured_does_not_pass(project, monkeypatch):
    monkeypatch.setattr(scripted, "squeeze_in", lambda _: 0.0)
    update_yaml(project / "request.yaml", {"probe_seed": 1})  # The stored episodes have a measured force.
    opened = open_project(project)
    Runner(opened, InProcess()).advance(graph.named(*PLAYED, "load-check", "runtime"))
    (binding,) = (gate for gate in judge_all(opened.ledger, "check") if gate.id == "runtime-binding")
    assert binding.verdict == "inconclusive"
    assert "Nothing took hold" in binding.findings[0].message


def test_keeping_still_opens_empty_jaws_only_while_they_could_take_hold(blueprint):
    env = blueprint.environment(1)
    env.reset(0)
    keeps_closing = []
    while env.state.gripper_width > blueprint.scene.grasp.width / 4:
        env.step(env.express(move(blueprint.scene, env.state, 0 * env.state.tcp_pos, close=True)))
        keeps_closing.append(bool(keep_still(env, env.state, env.state.tcp_pos)[0, env.action.grip_channel] > 0))
    assert (keeps_closing[0], keeps_closing[-1]) == (False, True)
