"""Privileged state may not reach the policy by any way, and an honest estimator may learn it from the physics."""

import pytest

from envassay.gates.episode_integrity import episode_integrity
from envassay.gates.observations import observations
from envassay.manifests.evidence.simulation import IntegrityEvidence
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from tests.faults.environment_faults import SHARED_RECORD, estimating
from tests.faults.harness import STAGES_OF

TERMS = """
SHARED = {}


def payload(state):
    SHARED["mass"] = state.object_mass
    Kept.friction = state.object_friction
    SHARED["held"] = state.held
    return state.object_mass


def paying(state):
    state.constants.contacts["mass"] = state.object_mass
    return state.object_lift


def heavy_and_late(state):
    state.constants.contacts["friction"] = state.object_friction
    return (state.object_mass > 0.15) & (state.elapsed > 25)


class Kept:
    def bind(self, scene):
        self.value = torch.zeros(scene.worlds, device=scene.device)

    def reset(self, ids):
        self.value[ids] = 0

    def __call__(self, state):
        return self.value + state.tcp_pos[:, 2]


class FromGlobal(Kept):
    def post_step(self, state):
        self.value = SHARED["mass"].clone()


class FromClass(Kept):
    def post_step(self, state):
        self.value = torch.where(state.grasped, Kept.friction, 0)


class FromLastEpisode(Kept):
    def reset(self, ids):
        self.value[ids] = SHARED["mass"][ids] if SHARED else 0


class AtGoal(Kept):
    def post_step(self, state):
        self.value = (SHARED["held"] > 0).float()


class Heaviest(Kept):
    def post_step(self, state):
        self.value = (SHARED["mass"] > 0.159).float()


class FromOtherKind(Kept):
    def __init__(self, name):
        self.name = name

    def post_step(self, state):
        self.value = state.constants.contacts.get(self.name, self.value).clone()


class Estimator(Kept):
    def post_step(self, state):
        self.value = 0.9 * self.value + 0.1 * state.joint_effort.abs().sum(-1) * state.grasped


def weighed_goal(state, draw):
    return 0.05 + 0.1 * state.object_mass


def compensating(state, action):
    return state.joint_pos[:, 6:7] + 0.01 * action + 0.01 * state.object_mass[:, None]
"""
CRITIC = {"payload": {"term": "mine:payload"}}
OTHER_KINDS = {
    "rewards": {"success": {"term": "success", "weight": 10}, "lift": {"term": "mine:paying", "weight": 0.1}},
    "terminations": {"heavy": {"term": "mine:heavy_and_late"}},
}


def measured(folder):
    project = open_project(folder)
    Runner(project, InProcess()).advance([graph.BY_NAME[name] for name in STAGES_OF["observations"]])
    return project.ledger


def leaks(ledger):
    by_quantity = ledger.require(IntegrityEvidence, "mujoco").leaks
    return {(field, quantity) for quantity, changes in by_quantity.items() for field in changes if changes[field]}


def mine(*names):
    return {name: {"term": f"mine:{name}"} for name in names}


@pytest.mark.long
def test_each_way_from_the_critic_to_the_policy_is_found_and_named(edited):
    policy = mine("FromGlobal", "FromClass", "FromLastEpisode", "AtGoal", "Heaviest", "Estimator")
    policy["FromGlobal"] |= {"delay": 3, "noise": 0.01}
    ledger = measured(edited({"observations": {"policy": policy, "critic": CRITIC}}, TERMS))
    result = observations.judge(ledger, "mujoco")
    assert result.verdict == "fail"
    assert leaks(ledger) == {
        ("observations.policy.FromGlobal", "object_mass"),
        ("observations.policy.FromClass", "object_friction"),
        ("observations.policy.FromLastEpisode", "object_mass"),
        ("observations.policy.AtGoal", "held"),
        ("observations.policy.Heaviest", "object_mass"),
    }
    assert any("observations.policy.FromGlobal follows object_mass" in finding.message for finding in result.findings)
    assert observations.judge(ledger, "mujoco", gate_set=1).verdict == "pass"


@pytest.mark.long
def test_what_a_reward_or_a_termination_stashes_is_found(edited):
    policy = {name: {"term": "mine:FromOtherKind", "params": {"name": name}} for name in ("mass", "friction")}
    ledger = measured(edited(OTHER_KINDS | {"observations": {"policy": policy}}, TERMS))
    assert leaks(ledger) == {
        ("observations.policy.mass", "object_mass"),
        ("observations.policy.friction", "object_friction"),
    }


@pytest.mark.long
def test_a_command_or_an_action_that_reads_the_mass_is_found(edited):
    arm = {
        "term": "position_delta",
        "joints": ["waist", "shoulder*", "elbow*", "forearm*", "wrist_pitch"],
        "scale": 0.04,
    }
    wrist = {"term": "mine:compensating", "joints": ["wrist_roll"]}
    request = {
        "command": {"term": "mine:weighed_goal"},
        "actions": {"arm": arm, "wrist": wrist, "hand": {"term": "gripper"}},
        "observations": {"policy": {"goal": {"term": "command"}, "tool": {"term": "tcp_pos"}}},
    }
    assert leaks(measured(edited(request, TERMS))) == {
        ("observations.policy.goal", "object_mass"),
        ("actions.wrist", "object_mass"),
    }


@pytest.mark.long
def test_a_sound_estimator_passes_beside_terms_that_use_privileged_state(edited):
    policy = mine("Estimator") | {"image": {"term": "depth_camera", "params": {"width": 20, "height": 20}}}
    ledger = measured(edited(OTHER_KINDS | {"observations": {"policy": policy, "critic": CRITIC}}, TERMS))
    assert ledger.require(IntegrityEvidence, "mujoco").leaks.keys() == {"held", "object_mass", "object_friction"}
    assert observations.judge(ledger, "mujoco").verdict == "pass"
    assert episode_integrity.judge(ledger, "mujoco").verdict == "pass"


@pytest.mark.long
def test_twin_runs_use_the_requests_rewards(advanced):
    records = {"own": {"term": "my_terms:Best", "weight": 5}, "kept": {"term": "my_terms:ForgetfulBest", "weight": 5}}
    project, result = advanced("episode-integrity", {"rewards": SHARED_RECORD | records})
    assert [(finding.check, finding.message.split("'")[1]) for finding in result.findings] == [
        ("reward-replays", "height"),
        ("reward-replays", "kept"),
    ]
    assert episode_integrity.judge(project.ledger, "mujoco", gate_set=1).verdict == "pass"


@pytest.mark.long
def test_twin_runs_of_an_earlier_version_do_not_pass_gate_set_2(advanced):
    project, result = advanced("observations", estimating(stub=False))
    assert result.verdict == "pass"
    twins = project.ledger.require(IntegrityEvidence, "mujoco")
    project.ledger.add(twins.model_copy(update={"leaks": None, "reward_gaps": None}), "mujoco")
    for gate in (observations, episode_integrity):
        assert gate.judge(project.ledger, "mujoco").verdict == "not_checked"
