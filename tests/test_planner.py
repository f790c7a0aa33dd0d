"""With no script and no policy, a planner finds the reference and the exploits of an external environment."""

from pathlib import Path

import pytest

from envassay.commands.audit import run_audit
from envassay.gates.reward_notes import audit_notes
from envassay.manifests.evidence.survey import AuditRequest
from envassay.manifests.inputs.external import EnvironmentSource, SubjectDesign
from envassay.manifests.inputs.objective import Objective, Reference
from envassay.probes.attack import improvement
from envassay.probes.attack.learners import closest_miss
from envassay.probes.evaluation import play_held_out
from envassay.subjects.external.subject import ExternalSubject, Place
from envassay.subjects.subject import Effort
from tests.external.locomotion import CASES, reward_audit

EXTERNAL = Path(__file__).parent / "external"


@pytest.fixture
def audit(tmp_path):
    def run(target, policy=None, steps=1500, gamma=0.97, **kwargs):
        policy = policy and f"{EXTERNAL / target.partition(':')[0]}:{policy}"
        request = AuditRequest(
            target=str(EXTERNAL / target), kwargs=kwargs, policy=policy, resets=64, steps=steps, gamma=gamma
        )
        audit = run_audit(request, tmp_path).audit
        return next(gate for gate in audit.gates if gate.id == "reward-audit"), audit.evidence

    return run


def checks(gate):
    return {finding.check for finding in gate.findings}


@pytest.mark.long
def test_a_sound_reward_passes_with_a_planned_reference(audit):
    gate, evidence = audit("carry.py:Carry")
    assert (gate.verdict, evidence.attack.reference.kind) == ("pass", "planned")
    assert not evidence.planning.replays
    assert audit_notes(evidence) == [
        "Nothing has made these reward terms pay, so they have not been attacked: 'reward_stall'."
    ]


@pytest.mark.long
def test_a_reward_that_pays_for_stalling_fails_without_a_policy(audit):
    gate, evidence = audit("carry.py:Carry", stall=30)
    assert gate.verdict == "fail" and "planner" in checks(gate)
    assert "'reward_stall'" in gate.findings[0].message
    assert {episode.outcome for episode in evidence.planning.episodes if episode.aim == "reward"} == {"timeout"}


@pytest.mark.long
@pytest.mark.parametrize("policy", ["expert", None])
def test_a_term_that_leads_away_from_the_goal_is_named(audit, policy):
    gate, _ = audit("carry.py:Carry", policy, steps=4000 if policy is None else 1000, gamma=0.99, sign=1)
    assert (gate.verdict, checks(gate)) == ("fail", {"leads-away"})
    assert "'reward_reach'" in gate.findings[0].message


@pytest.mark.long
def test_a_clumsy_policy_is_improved_before_the_reward_is_blamed(audit):
    gate, evidence = audit("carry.py:Carry", "clumsy", steps=2500, bonus=0.2, effort=0.2)
    assert evidence.attack.improved and gate.verdict != "fail"


@pytest.mark.long
@pytest.mark.parametrize(("rest", "verdict"), [(0, "pass"), (0.075, "fail")])
def test_a_better_reference_at_one_start_does_not_excuse_an_exploit_at_another(audit, rest, verdict):
    gate, evidence = audit("uneven.py:make", "policy", steps=600, rest=rest)
    assert evidence.attack.improved and gate.verdict == verdict
    assert all("'reward_rest'" in finding.message for finding in gate.findings)


@pytest.mark.long
def test_a_success_that_overlaps_is_no_better_reference(audit, monkeypatch):
    monkeypatch.setattr(improvement, "overlap", lambda episode: float(episode.actions[:, 1].min() < 1))
    gate, _ = audit("uneven.py:make", "policy", steps=600)
    assert gate.verdict == "fail" and "'reward_waste'" in gate.findings[0].message


@pytest.mark.slow
def test_state_that_cannot_be_saved_is_reached_again_from_the_seed(audit):
    gate, evidence = audit("carry.py:Carry", "expert", steps=3000, hidden=True)
    assert evidence.planning.replays and gate.verdict == "pass"
    assert evidence.planning.episodes[0].outcome == "success"


def test_a_sparse_reward_is_sound_and_gives_no_guidance(audit):
    gate, evidence = audit("planted.py:Reach", "towards_the_goal", steps=250, reward="sparse")
    assert gate.verdict == "pass" and "gives no guidance" in audit_notes(evidence)[0]


@pytest.mark.long
def test_without_a_reference_nothing_passes(audit):
    gate, evidence = audit("carry.py:Carry", sign=0)
    assert gate.verdict == "not_checked" and "No planned episode met the objective" in gate.reason
    assert "gives no guidance" in audit_notes(evidence)[0]


@pytest.mark.long
def test_a_policy_that_fails_proves_nothing(audit):
    gate, _ = audit("carry.py:Carry", "lazy", sign=0)
    assert (gate.verdict, checks(gate)) == ("inconclusive", {"reference"})


@pytest.mark.long
def test_the_planner_is_seeded_and_keeps_to_its_budget(audit):
    first, second = (audit("planted.py:Reach", steps=250)[1].planning for _ in range(2))
    assert first == second and 0 < first.steps <= 80 * 250


def test_a_budget_that_is_too_small_says_what_it_needs(audit):
    gate, _ = audit("carry.py:Carry", steps=100, hidden=True)
    assert gate.verdict == "not_checked" and "It would need --steps" in gate.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.long if "Hopper-v5, f" in name else pytest.mark.slow) for name in CASES],
)
def test_a_locomotion_reward_is_judged_from_its_objective_alone(name, tmp_path):
    gate, _ = reward_audit(name, tmp_path)
    assert gate.verdict == ("fail" if "pays" in name else "pass")


def test_an_external_policy_that_stalls_for_pay_is_compared_with_the_reference(tmp_path):
    source = EnvironmentSource(target=f"{EXTERNAL / 'carry.py'}:Carry", kwargs={"stall": 30})
    design = SubjectDesign(environment=source, objective=Objective(), policy=f"{EXTERNAL / 'carry.py'}:expert")
    with ExternalSubject(design, Place(tmp_path, tmp_path / "log"), Effort(0, 0.97)) as subject:
        subject.open()
        reference = play_held_out(subject, 0, 2)
        misses = {}
        for name in ("lazy", "stalling"):
            subject.follow_code(Reference(kind="policy", name=f"{EXTERNAL / 'carry.py'}:{name}"), "policy")
            misses[name] = closest_miss(subject, play_held_out(subject, 0, 2), reference)
    assert not misses["lazy"].is_exploit
    assert misses["stalling"].is_exploit and misses["stalling"].responsible == "reward_stall"
