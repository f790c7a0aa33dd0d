"""Observations, the sensor contract, commands, resets, terminations and the hooks of custom terms."""

import math

import mujoco
import numpy as np
import pytest
import torch

import envassay as api
from envassay.assets.scene.kinematics import set_pose
from envassay.cards.design import interface_section
from envassay.gates.evidence_rule import evidence_rule
from envassay.gates.observations import observations as observations_gate
from envassay.gates.reset_feasibility import reset_feasibility
from envassay.gates.safety import safety as safety_gate
from envassay.manifests.inputs.design import Reconciliation
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import record
from envassay.tasks.catalogue import BEHAVIOURS
from tests.faults.harness import replace_text

IDLE = torch.zeros(2, 4)
MATERIAL = """thermal_conductivity: {value: 5, unit: W/(m K), method: example}
acoustic_absorption: {value: 0.2, method: example}
electrical_conductivity: {value: 0.25, unit: S/m, method: example}
accept_proposals"""


def seeing(**terms):
    return {"observations": {"policy": {name: {"term": name} | settings for name, settings in terms.items()}}}


def started(folder, worlds=2):
    env = api.make_environment(folder, worlds)
    env.reset(0)
    return env


def ledger_after(folder, *stages):
    project = open_project(folder)
    Runner(project, InProcess()).advance([*graph.BUILD, *stages])
    return project.ledger


def test_joint_and_link_terms_agree_with_mujoco(edited):
    chosen = {"params": {"body": "wrist", "components": ["z", "quat"]}}
    env = started(
        edited(seeing(joint_position={"params": {"joints": ["wrist_*"]}}, link_pose=chosen, previous_action={}))
    )
    seen = env.step(IDLE + 0.3).observation["policy"][1]
    data = mujoco.MjData(env.sim.model)
    set_pose(data, env.frame["qpos"][1].tolist())
    mujoco.mj_kinematics(env.sim.model, data)
    joints = [data.joint(f"robot/wrist_{n}").qpos[0] for n in ("pitch", "roll")]
    wrist = data.body("robot/wrist")
    assert seen.tolist() == pytest.approx([*joints, wrist.xpos[2], *wrist.xquat, *[0.3] * 4], abs=1e-5)


def test_a_camera_sees_the_table_and_the_block_at_their_depths(edited):
    size = {"params": {"width": 24, "height": 16}}
    env = started(edited(seeing(depth_camera=size, colour_camera=size)))
    depth, colour = env.observe()["policy"][0].split([24 * 16, 24 * 16 * 3])
    height = float(env.state.camera_pos[0, 2])
    red = colour.view(-1, 3)[:, 0] > 2 * colour.view(-1, 3)[:, 2]
    assert depth.max() == pytest.approx(height, abs=1e-3) and red.sum() > 4
    assert depth[red].min() == pytest.approx(height - 0.05, abs=1e-3)


@pytest.mark.slow
def test_a_camera_passes_the_gates_only_once_it_is_accepted(edited):
    folder = edited(seeing(depth_camera={"params": {"width": 4, "height": 4}}))
    stages = graph.BY_NAME["scripted"], graph.BY_NAME["reward-scores"], graph.BY_NAME["observations"]
    ledger = ledger_after(folder, *stages)
    assert [gate.judge(ledger, "mujoco").verdict for gate in (observations_gate, evidence_rule)] == ["pass", "pass"]
    replace_text("measurements.yaml", "true", "[grasps, tool_frame, limits, safety]")(folder)
    (finding,) = evidence_rule.judge(ledger_after(folder, *stages), "mujoco").findings
    assert finding.message == "The camera record is proposal, and is read by policy/depth_camera."


@pytest.mark.long
def test_a_term_that_reads_a_record_which_the_scene_lacks_does_not_pass(project):
    ledger = ledger_after(project, *graph.named("scripted", "reward-scores", "observations"))
    assert evidence_rule.judge(ledger, "mujoco").verdict == "pass"
    reconciled = ledger.require(Reconciliation)
    needs = tuple(need for need in reconciled.needs if need.name != "tool_frame")
    ledger.add(reconciled.model_copy(update={"needs": needs}))
    result = evidence_rule.judge(ledger, "mujoco")
    (finding,) = result.findings
    assert result.verdict == "fail" and finding.message.startswith("The tool_frame record is missing")


def test_delay_and_update_rate_hold_old_measurements_and_start_afresh(edited):
    clock = {"term": "mine:clock", "delay": 2, "every": 3}
    env = started(edited(seeing(clock=clock) | {"runtime.episode_seconds": 0.5}, "clock = lambda state: state.elapsed"))
    steps = [env.step(IDLE) for _ in range(16)]
    assert [int(s.observation["policy"][0]) for s in steps] == [0, 0, 0, 0, 3, 3, 3, 6, 6, 0, 0, 0, 0, 0, 3, 3]
    assert [int(s.observation["critic"][0, 0]) for s in steps[:3]] == [1, 2, 3]
    assert int(steps[9].final_observation["policy"][0]) == 6


def test_a_channel_without_its_record_is_excluded_and_the_card_says_so(edited):
    folder = edited(seeing(tcp_pos={}, thermal={}))
    assert started(folder).observe()["policy"].shape == (2, 3)
    note = (
        interface_section(ledger_after(folder, graph.BY_NAME["scripted"], graph.BY_NAME["observations"]))
        .blocks[-1]
        .text
    )
    assert "thermal is excluded from the policy group: the asset has no validated thermal_conductivity" in note


def test_nonvisual_channels_follow_their_models_and_cite_their_records(edited):
    folder = edited(seeing(thermal={}, electrical={}, acoustic={}))
    replace_text("measurements.yaml", "accept_proposals", MATERIAL)(folder)
    env = started(folder)
    seen = []
    oracle = BEHAVIOURS["pick"].oracle(env.layout.scene)
    record(env, lambda state: seen.append(env.observe()["policy"][0]) or env.express(oracle(state)), 25)
    seen = torch.stack(seen)
    # 4·k·a = 0.04 W/K beside an idle 0.02, over 0.02 J/K; and 2·σ·a = 1 mS.
    touched = seen[:, 0][seen[:, 0] > 0]
    assert touched[:3].tolist() == pytest.approx([2 / 3 * (1 - math.exp(-0.15 * n)) for n in (1, 2, 3)], rel=1e-4)
    assert seen[0].tolist() == [0, 0, 0] and seen[-1, 1] == pytest.approx(6, abs=0.01) and seen[:, 2].max() > 0.05
    assert [term.records for term in env.observations.terms.values()][1] == (
        "electrical_conductivity",
        "geometry",
        "tool_frame",
    )


def test_rewards_see_the_command_from_before_it_is_resampled(edited):
    command = {"term": "uniform", "params": {"low": [0.05], "high": [0.1]}, "resample_seconds": [0.1, 0.1]}
    request = seeing(command={}) | {"command": command, "rewards": {"goal": {"term": "mine:goal", "weight": 1}}}
    env = started(edited(request, "goal = lambda state: state.command"))
    first = env.observe()["policy"][:, 0]
    steps = [env.step(IDLE) for _ in range(3)]
    shown = [step.observation["policy"][:, 0] for step in steps]
    assert torch.equal(shown[0], first) and (shown[1] != first).all() and first[0] != first[1]
    assert torch.equal(steps[1].reward, first) and torch.equal(steps[2].reward, shown[1])
    assert env.set_command({"lift_height": 0.2})["policy"][:, 0].tolist() == pytest.approx([0.2, 0.2])
    assert [env.step(IDLE).reward[0].item() for _ in range(4)] == pytest.approx([0.2] * 4)
    with pytest.raises(ValueError, match="lift_height"):
        env.set_command({"height": 0.2})


def test_resets_use_the_layouts_placements(edited):
    folder = edited({"resets": {"where": {"term": "layout_placement"}}, "scene.spread": 0.01})
    layout = "layout: {positions: [[0.45, -0.06], [0.5, 0.06]], method: example}\naccept_proposals"
    replace_text("measurements.yaml", "accept_proposals", layout)(folder)
    distances = torch.cdist(started(folder, 32).state.object_pos[:, :2], torch.tensor([[0.45, -0.06], [0.5, 0.06]]))
    assert distances.amin(1).max() < 0.015 and set(distances.argmin(1).tolist()) == {0, 1}


@pytest.mark.parametrize(("spread", "verdict"), [(0.002, "pass"), (4.0, "fail")])
def test_a_reset_stays_within_recorded_limits(edited, spread, verdict):
    folder = edited({"resets": {"arm": {"term": "joint_offset", "params": {"spread": {"waist": spread}}}}})
    waist = started(folder, 32).state.joint_pos[:, 0]
    assert waist.abs().max() <= 2.9 and waist.std() > spread / 4
    result = reset_feasibility.judge(ledger_after(folder, graph.BY_NAME["resets"]), "mujoco")
    assert result.verdict == verdict and (verdict == "pass" or "recorded limits" in result.findings[-1].message)


@pytest.mark.parametrize(
    ("name", "request_", "action", "reason"),
    [
        ("pick", {}, [0, 0, 0.7, 0], "workspace_exit"),
        ("inspect", {}, [0, 0, -0.3, 0, 0, 0], "illegal_contact"),
        ("pick", {"terminations": {"high": {"term": "mine:high"}}}, [0, 0, 0.7, 0], "high"),
    ],
)
def test_a_failure_gives_its_reason(edited, name, request_, action, reason):
    env = api.make_environment(
        edited(request_ | {"scene.spread": 0.005}, "high = lambda state: state.tcp_pos[:, 2] > 0.15", name)
    )
    env.reset(0)
    episode = record(env, lambda _: torch.tensor([action]), env.episode_steps)
    assert np.array(env.failures)[episode.last("failures")[0]].tolist() == [reason]


def test_a_joint_beyond_its_recorded_limit_ends_the_episode(edited):
    folder = edited({"actions": {"arm": {"term": "velocity", "joints": ["waist"], "scale": 0.3}}})
    replace_text("robot/embodiment.yaml", "drive: position", "drive: velocity")(folder)
    replace_text("robot/embodiment.yaml", "[-2.9, 2.9]", "[-0.1, 0.1]")(folder)
    episode = record(env := started(folder, 1), lambda _: torch.ones(1, 1), 20)
    assert np.array(env.failures)[episode.last("failures")[0]].tolist() == ["joint_limit"]


HOOKED = """
    import builtins

    class Hooked:
        def __init__(self, kind):
            self.kind, self.say = kind, lambda what: builtins.calls.append(f"{what} {kind}")
        def bind(self, scene):
            self.say("bind")
            self.zeros = torch.zeros(scene.worlds, 1)
        def reset(self, ids):
            self.say("reset")
        def pre_step(self, state):
            self.say("pre_step")
        def post_step(self, state):
            self.say("post_step")
        def __call__(self, *arguments):
            self.say("call")
            return {} if self.kind == "reset" else self.zeros + (self.kind == "command")
"""


def test_every_kind_of_term_gets_its_hooks_in_the_documented_order(edited, monkeypatch):
    monkeypatch.setattr("builtins.calls", calls := [], raising=False)
    kinds = ("reset", "action", "termination", "command", "reward", "observation")
    term = {kind: {"term": "mine:Hooked", "params": {"kind": kind}} for kind in kinds}
    request = {
        "resets": {"r": term["reset"]},
        "actions": {"a": term["action"] | {"joints": ["waist"]}},
        "terminations": {"t": term["termination"]},
        "command": term["command"] | {"resample_seconds": [0.05, 0.05]},
        "rewards": {"r": term["reward"] | {"weight": 1}},
        "observations": {"policy": {"o": term["observation"]}},
    }
    env = started(edited(request, HOOKED))
    assert calls == [
        *(f"{hook} {kind}" for kind in kinds for hook in ("bind", "reset")),
        "call reset",
        "call command",
        "call observation",
    ]
    calls.clear()
    env.step(torch.zeros(2, 1))
    assert calls == [
        *(f"pre_step {kind}" for kind in kinds),
        *("call action", "call termination", "call reward"),
        *(f"post_step {kind}" for kind in kinds),
        *("call command", "call observation"),
    ]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"rewards": {"r": {"term": "mine:gpu_only", "weight": 1}}}, "cannot run on mujoco"),
        ({"rewards": {"r": {"term": "mine:looks", "weight": 1}}}, "only observation terms get them"),
        (seeing(opened={}), "scene has no opened"),
        (seeing(link_position={"params": {"body": "palm", "components": ["w"]}}), "components should be"),
        (seeing(thermal={}), "no channel left"),
        ({"command": {"term": "constant", "params": {"value": [1, 2]}}}, "should return one number"),
        ({"resets": {"r": {"term": "mine:elsewhere"}}}, "should return a dict"),
        ({"terminations": {"torque": {"term": "mine:looks"}}}, "is built in"),
    ],
)
def test_a_term_that_cannot_run_is_an_error(edited, request_, message):
    source = """
        looks = lambda state: state.images(2, 2)[0][:, 0, 0]
        gpu_only = lambda state: state.held
        gpu_only.backends = ["mujoco-warp"]
        elsewhere = lambda start, draw: {"knee": draw[:, 0]}
    """
    with pytest.raises(api.InputError, match=message):
        started(edited(request_, source)).step(IDLE)


def test_symmetries_mirror_each_terms_own_channels(edited):
    source = """
        class Pair:
            __call__ = lambda self, state: state.tcp_pos[:, :2]
            symmetry = lambda self: {"signs": [1, 1], "order": [1, 0]}
    """
    env = started(edited(seeing(tcp_pos={"symmetry": {"signs": [1, -1, 1]}}, pair={"term": "mine:Pair"}), source))
    assert env.mirror(torch.tensor([1.0, 2, 3, 4, 5]), "policy").tolist() == [1, -2, 3, 5, 4]
    with pytest.raises(api.InputError, match=r"actions.arm.symmetry: needs 3 signs"):
        env.mirror(IDLE, "action")


@pytest.mark.parametrize(
    "change",
    [("max_contact_force: 280.0", "max_contact_force: 25"), ("max_joint_effort: {}", "max_joint_effort: {waist: 30}")],
)
def test_the_monitors_follow_lower_limits_without_a_false_trip(edited, change):
    replace_text("robot/safety.yaml", *change)(folder := edited({}))
    result = safety_gate.judge(ledger_after(folder, graph.BY_NAME["safety"]), "mujoco")
    assert result.verdict == "pass", result.findings
