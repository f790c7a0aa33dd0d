"""Each behaviour's example, what blocks it, and a project's own behaviour and oracle."""

import json
import re
import shutil
from importlib.resources import files

import gymnasium
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import envassay as api
from envassay.api.projects import built
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project
from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.inputs.design import Scene
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.episodes import record
from envassay.probes.built.scripted import starts
from envassay.tasks.blueprint import Blueprint
from envassay.tasks.catalogue import BEHAVIOURS
from tests.faults.harness import replace_text

QUICK = [stage for stage in graph.CHECK if stage.name not in ("reward-plan", "shells")]


def judged(folder, stages):
    project = open_project(folder)
    Runner(project, InProcess()).advance(stages)
    return project.ledger, {result.id: result for result in judge_all(project.ledger, "check")}


@pytest.mark.parametrize("name", [name for name, own in BEHAVIOURS.items() if own.oracle and name != "pick"])
@pytest.mark.slow
def test_an_example_passes_every_probe_but_the_slow_ones(edited, name):
    ledger, results = judged(edited({}, name=name), QUICK)
    oracle = ledger.require(ScriptedEpisodes, "mujoco").policy("oracle")
    assert oracle.successes >= 0.95 * oracle.episodes
    assert {key for key, result in results.items() if not result.promotes} == {"reward-audit", "collision-fidelity"}
    assert [finding.measured for finding in results["reward-audit"].findings] == ["not run"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_an_example_passes_check(envassay, tmp_path, name):
    envassay("init", tmp_path / name, "--example", name)
    assert envassay("check", tmp_path / name, "--json").json["status"] == "passed"


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_gymnasium_accepts_an_example(example, name):
    assert api.register(example(name)) == f"envassay/{name.title()}Example-v0"
    check_env(gymnasium.make(f"envassay/{name.title()}Example-v0").unwrapped)


def missing(folder):
    findings = judged(folder, graph.BUILD)[1]["reconciliation"].findings
    return {finding.check: finding.measured for finding in findings}


def test_missing_records_block_and_nothing_is_built(edited):
    assert missing(edited({"task": "pick"}, name="push")) == {"grasp": "missing"}
    assert missing(edited({"task": "inspect"})) == {"viewpoints": "missing"}
    assert missing(edited({"task": "open"})) == {"joint": "missing", "drive": "missing"}
    assert missing(edited({"task": "navigate"})) == {"layout": "missing", "suitability": "unsuitable"}
    replace_text("measurements.yaml", "friction:", "# friction:")(pushing := edited({}, name="push"))
    assert missing(pushing) == {"friction": "missing"}
    with pytest.raises(api.InputError, match="push needs a validated friction with a range"):
        api.make_environment(pushing)


@pytest.mark.long
@pytest.mark.parametrize(
    ("removed", "lack"), [(r"float physics:\w+Limit.*", "joint"), (r"float drive:.*|\(prepend.*DriveAPI.*\)", "drive")]
)
def test_a_joint_without_limits_or_a_drive_blocks_open(example, tmp_path, removed, lack):
    source = tmp_path / "cabinet.usda"
    source.write_text(re.sub(removed, "", (files("envassay.examples") / "cabinet.usda").read_text()))
    draft_project(tmp_path / "p", source, example("open") / "robot/arm.xml", "open")
    shutil.copy(example("open") / "measurements.yaml", tmp_path / "p")
    attest_project(tmp_path / "p", "a test")
    assert missing(tmp_path / "p")[lack] == "missing" and not judged(tmp_path / "p", graph.BUILD)[0].find(Scene)


def test_travel_in_degrees_is_refused(edited):
    with pytest.raises(api.InputError, match=r"success.travel.*60 is beyond the 1.92 radians"):
        api.make_environment(edited({"success.travel": 60}, name="close"))


def test_a_hidden_target_is_not_in_sight(edited):
    env = api.make_environment(edited({}, name="inspect"), 2)
    env.auto_reset = False
    env.reset(0, stream_ids=torch.zeros(2, dtype=torch.long))
    position, target = env.state.command.split(3, -1)
    # The second target lies on the same line of sight, but inside the block.
    deeper = target + torch.tensor([[0], [0.2]]) * (target - position)
    env.set_command({"position": position, "target": deeper})
    oracle = BEHAVIOURS["inspect"].oracle(env.layout.scene)
    results = [env.step(env.express(oracle(env.state))).success for _ in range(50)]
    assert torch.stack(results).any(0).tolist() == [True, False]


REACH = """
    from envassay import ActionTerm, Behaviour, CommandTerm, ObservationTerm, RewardTerm, Script, move

    def offset(state):
        return state.command - state.tcp_pos

    def go(scene, short):
        return lambda state: move(scene, state, offset(state) - torch.tensor([0, 0, short]), speed=0.5)

    REACH = Behaviour(
        describe=lambda design: "the tool at the commanded point",
        goal=lambda state: offset(state).norm(dim=-1) < 0.01,
        progress=lambda state: 1 - torch.tanh(offset(state).norm(dim=-1) / 0.1),
        oracle=lambda scene: go(scene, 0.0),
        cheats=lambda scene: [Script("near", "stall", "waits just below the point", go(scene, 0.02))],
        command=lambda design: CommandTerm(term="uniform", params={"low": [0.4, -0.1, 0.2], "high": [0.5, 0.1, 0.25]}),
        payload={"position": 3},
        rewards={"success": RewardTerm(term="success", weight=10), "near": RewardTerm(term="closeness", weight=1)},
        observations=lambda scene: {"policy": {"offset": ObservationTerm(term="mine:offset")}},
        actions={"arm": ActionTerm(term="task_space")},
        may_touch=False,
    )
"""


@pytest.mark.long
def test_a_projects_own_behaviour_is_probed_like_any_other(edited):
    results = judged(edited({"task": "mine:REACH"}, REACH), QUICK)[1]
    assert {key for key, result in results.items() if not result.promotes} == {"reward-audit", "collision-fidelity"}
    assert "near" in {finding.check for finding in results["reward-audit"].findings}


def test_a_mistake_in_a_behaviour_names_its_line(edited):
    with pytest.raises(api.InputError, match=r"mine.py: line \d+: AttributeError"):
        api.make_environment(edited({"task": "mine:REACH"}, REACH.replace("state.tcp_pos", "state.tool"))).reset(0)


OWN_ORACLE = """
    def grab(state):
        offset = state.grasp_pos - state.tcp_pos
        offset[:, 2] *= offset[:, :2].norm(dim=-1) < 0.005
        closing = state.gripper_closing | (offset.norm(dim=-1) < 0.004) & (state.tcp_pos[:, 2] < 0.05)
        lifting = (LIFT - state.object_lift)[:, None] * torch.tensor([0, 0, 10.0]) * state.grasped[:, None]
        step = torch.where(closing[:, None], lifting, offset / 0.03).clamp(-1, 1)
        return torch.cat([step, 2.0 * closing[:, None] - 1], -1)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("lift", "verdict"), [(0.11, "pass"), (0.02, "inconclusive")])
def test_a_projects_own_controller_is_the_oracle(edited, lift, verdict):
    folder = edited({"oracle": "mine:grab"}, OWN_ORACLE.replace("LIFT", str(lift)))
    assert judged(folder, [*graph.BUILD, graph.BY_NAME["scripted"]])[1]["reachability"].verdict == verdict


@pytest.mark.parametrize(
    ("oracle", "message"),
    [("bad.safetensors", "is damaged"), ("../p.safetensors", "leaves the project"), ("p.pt", "never unpickled")],
)
def test_a_policy_that_cannot_be_the_oracle_is_refused(edited, oracle, message):
    folder = edited({"oracle": oracle})
    (folder / oracle).write_text(json.dumps("not tensors"))
    with pytest.raises(api.InputError, match=message):
        judged(folder, [*graph.BUILD, graph.BY_NAME["scripted"]])


@pytest.mark.long
def test_the_push_oracle_does_not_jam_on_a_rough_object(edited):
    folder = edited({}, name="push")
    update_yaml(folder / "measurements.yaml", {"friction.value": 1.0, "friction.range": [0.8, 1.2]})
    attest_project(folder, "a test")
    project = built(folder, "mujoco")
    blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", 0.97)
    contexts = starts(blueprint, seed=0)
    env = blueprint.environment(len(contexts))
    env.reset(0, context=contexts)
    assert record(env, blueprint.oracle(env), env.episode_steps).succeeded.all()
