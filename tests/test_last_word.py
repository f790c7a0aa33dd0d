"""A trained policy's own episodes are scored, and the training ranges are searched for where it is weakest."""

import pytest
import torch

from envassay.cards.weak_spots import weak_spot_blocks
from envassay.gates.findings import expect
from envassay.gates.gate_set import judge_all
from envassay.gates.reward_findings import CLOSE_CALL, exploit_finding
from envassay.manifests.evidence.learning import Evaluation, PolicyEpisodes, TrainedPolicy
from envassay.manifests.evidence.rewards import Comparison
from envassay.manifests.evidence.verdicts import GateResult
from envassay.pipeline import graph
from envassay.pipeline.outcome import may_train, status_before_training
from envassay.pipeline.project import open_project
from envassay.pipeline.replays import worst_exploit
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built import policies
from envassay.tasks.pick import carry_to
from tests.faults.harness import TRAINED, Case, plant
from tests.faults.patches import around
from tests.faults.reward_faults import SHAPED, term

BRIEF = {
    "runtime.worlds": 8,
    "runtime.seeds": [0],
    "training": {"steps": 128},
    "evaluation": {"episodes_per_variant": 1},
}


@around(policies, "StagedSubject")
def stalls_with_heavy_objects(original, blueprint, env, seed, starts, actors):
    def policy(state):
        share = torch.where(env.frame["object_mass"] > 0.14, 0.9, 1.3)
        return env.express(carry_to(env.layout.scene, state, share))

    return original(blueprint, env, seed, starts, {"policy": policy})


def evaluated(base, folder, rewards):
    project = open_project(plant(Case("edited", request=BRIEF | {"rewards": rewards}), base, folder))
    runner = Runner(project, InProcess())
    runner.advance(graph.named(*TRAINED))
    with stalls_with_heavy_objects():
        runner.advance(graph.named("evaluate"))
    (audit,) = (result for result in judge_all(project.ledger, "run") if result.id == "reward-audit")
    return project.ledger, audit


@pytest.mark.long
def test_a_policy_that_stalls_for_pay_fails_the_reward_with_its_replay(base, tmp_path):
    ledger, audit = evaluated(base, tmp_path / "project", SHAPED | {"up": term("height", 1)})
    (finding,) = audit.findings
    assert (finding.check, finding.verdict) == ("trained", "fail") and "'up'" in finding.message
    shown = worst_exploit(ledger)
    assert (shown.policy, shown.tape.policies[shown.oracle_episode]) == ("seed-0", "oracle")
    assert f"seed-0 --episode {shown.number}" in finding.fix


@pytest.mark.long
def test_a_policy_that_stalls_unpaid_does_not_and_its_weak_spot_is_found(base, tmp_path):
    ledger, audit = evaluated(base, tmp_path / "project", SHAPED)
    assert not audit.findings and [finding.check for finding in audit.passed] == ["trained"]
    spot = ledger.require(PolicyEpisodes, 0).weak_spots.worst
    assert spot.values["mass"] > 0.14 and spot.successes == 0
    assert weak_spot_blocks(ledger)[1].rows[0][2] == f"0 of {spot.episodes}"


def judged(ledger, earned, open_ended=True):
    best = Comparison(
        episode=0,
        oracle_episode=1,
        outcome="timeout",
        returns={"a": earned},
        oracle_returns={"a": 100},
        open_ended=open_ended,
    )
    finding = exploit_finding("stall", "A policy", best, "", "Change it.", ledger)
    return finding.check, finding.verdict


def test_only_a_narrow_win_of_an_episode_that_goes_on_is_a_close_call(base):
    ledger = open_project(base).ledger
    assert judged(ledger, 99) == ("stall", "pass")
    assert judged(ledger, 103) == (CLOSE_CALL, "inconclusive")
    assert judged(ledger, 100) == judged(ledger, 106) == judged(ledger, 103, open_ended=False) == ("stall", "fail")


@pytest.mark.parametrize(
    ("strategy", "successes", "verdict"),
    [
        ("rl:ppo", 16, "pass"),
        ("rl:ppo", 8, "inconclusive"),
        ("imitation:behavior_cloning", 16, "inconclusive"),
        ("checkpoint", 16, "inconclusive"),
    ],
)
def test_a_close_call_is_settled_only_by_policies_that_learnt_from_the_reward(ran, strategy, successes, verdict):
    project = open_project(ran)
    Runner(project, None).advance(graph.RUN)
    ledger = project.ledger
    ledger.add(ledger.request.model_copy(update={"thresholds": type(ledger.request.thresholds)()}))
    figures = ledger.require(Evaluation)
    by_seed = {seed: rate.model_copy(update={"successes": successes}) for seed, rate in figures.by_seed.items()}
    ledger.add(figures.model_copy(update={"by_seed": by_seed}))
    ledger.add(ledger.require(TrainedPolicy, 0).model_copy(update={"strategy": strategy}), 0)
    assert judged(ledger, 103) == (CLOSE_CALL, verdict)


def test_training_goes_ahead_after_a_close_call_and_after_no_other_doubt():
    def doubted(check, reason=""):
        finding = expect(False, check, "", 1, 0, fix="", doubtful=True)
        return [GateResult(id="reward-audit", backend=None, verdict="inconclusive", findings=[finding], reason=reason)]

    assert status_before_training(doubted(CLOSE_CALL)) == "incomplete"
    assert not may_train(doubted("search")) and not may_train(doubted(CLOSE_CALL, "The search did not run."))
