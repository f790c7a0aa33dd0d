"""Each check of an audit catches the fault that is planted for it, and nothing else; the sound controls pass."""

from pathlib import Path

import pytest

from envassay.commands.audit import run_audit
from envassay.manifests.evidence.survey import AuditRequest
from envassay.probes.attack import single_plans

PLANTED = Path(__file__).parent / "external"


def slow(*values):
    """A further way to a check that another case already plants."""
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def audit(tmp_path):
    def run(factory, policy=None, timeout=60, steps=250, **kwargs):
        file = PLANTED / ("planted_mujoco.py" if factory.startswith("Lever") else "planted.py")
        policy = policy and f"{file}:{policy}"
        request = AuditRequest(
            target=f"{file}:{factory}", kwargs=kwargs, policy=policy, resets=64, steps=steps, timeout=timeout
        )
        return run_audit(request, tmp_path).audit

    return run


def found(audit):
    """The failed checks, and the doubtful ones with a question mark."""
    return {f.check + "?" * (f.verdict != "fail") for gate in audit.gates for f in gate.findings}


def verdicts(audit):
    return {gate.id: gate.verdict for gate in audit.gates}


@pytest.mark.parametrize(
    ("fault", "checks"),
    [
        slow("seed 0 dropped", {"seed-replays"}),
        ("seed constant", {"seed-matters", "frozen-across-seeds"}),
        ("one start", {"seed-matters", "resets-differ", "constant-channel"}),
        ("goal drawn once", {"frozen-across-resets"}),
        ("offsets compound", {"compounding"}),
        ("stale observation", {"stale-observation", "seed-replays"}),
        slow("goal set late", {"stale-observation"}),
        ("shared state", {"neighbour-reset"}),
        ("resets itself", {"final-observation"}),
        ("time-out terminates", {"time-out"}),
        ("buffer reused", {"buffers"}),
        ("constant channel", {"constant-channel"}),
        ("not finite", {"engine-flags"}),
        ("starts at the goal", {"at-reset", "idle"}),
        slow("success at the time-out", {"idle"}),
    ],
)
def test_a_fault_of_any_environment(audit, fault, checks):
    result = audit("Reach", fault=fault)
    assert (found(result), result.status) == (checks, "blocked")


@pytest.mark.long
def test_a_success_that_is_reported_as_a_time_out(audit):
    assert found(audit("Reach", steps=1500, fault="success truncates")) == {"termination"}


@pytest.mark.slow
def test_noise_does_not_hide_a_frozen_start_or_a_constant_channel(audit):
    result = audit("Reach", fault="one start", noise=0.01)
    assert (found(result), verdicts(result)["observations"]) == ({"resets-differ?"}, "not_checked")


@pytest.mark.parametrize(
    ("fault", "mode", "check"),
    [
        ("no final observation", "SameStep", "final-observation"),
        slow("final is the next start", "SameStep", "final-observation"),
        slow("resets a step early", "NextStep", "final-observation"),
        slow("stale after a reset", "SameStep", "stale-observation"),
        slow("reset moves the others", "NextStep", "neighbour-reset"),
        ("one seed for all", "SameStep", "frozen-across-worlds"),
    ],
)
def test_a_fault_of_a_batch(audit, fault, mode, check):
    assert found(audit("Batch", fault=fault, mode=mode)) == {check}


@pytest.mark.parametrize("mode", ["SameStep", slow("NextStep")])
def test_a_sound_batch_may_share_one_generator_for_its_noise(audit, mode):
    result = audit("Batch", mode=mode, noise=0.001)
    assert (found(result), verdicts(result)["episode-integrity"]) == (set(), "pass")


@pytest.mark.parametrize(("fault", "checks"), [("", set()), ("reset moves the others", {"neighbour-reset"})])
def test_pushes_from_a_shared_generator_are_told_from_a_disturbing_reset(audit, fault, checks):
    assert found(audit("PushedBatch", fault=fault)) == checks


@pytest.mark.parametrize(("fault", "checks"), [("", set()), ("reset moves the others", {"neighbour-reset"})])
def test_a_reset_that_only_measures_the_others_again_disturbs_none(audit, fault, checks):
    assert found(audit("ManualBatch", fault=fault)) == checks


@pytest.mark.parametrize(
    ("faults", "checks"),
    [
        (
            ["cube in the floor", "inertia left behind", "friction masked"],
            {"penetration", "object-drift", "derived-constants", "effect"},
        ),
        (
            ["cube slides away", "arm sags", "substep short"],
            {"settled-speed", "object-drift", "object-turn", "arm-drift", "read-back"},
        ),
        slow(["cube on its edge"], {"object-turn", "object-drift"}),
        slow(["target not reset", "constants left behind"], {"arm-drift", "derived-constants"}),
        slow(
            ["diverges", "no forward", "mass ignores the seed"],
            {"engine-flags", "stale-observation", "frozen-across-seeds"},
        ),
    ],
)
def test_faults_that_mujoco_shows(audit, faults, checks):
    assert found(audit("Lever", faults=faults)) == checks


@pytest.mark.parametrize("placed_anew", [True, False])
def test_a_mocap_body_that_outlasts_a_reset_counts_unless_each_step_places_it(audit, placed_anew):
    assert ("seed-replays" in found(audit("LeverWithMarker", placed_anew=placed_anew))) != placed_anew


@pytest.mark.slow
def test_a_stale_observation_is_recomputed_by_the_environments_own_method(audit):
    assert found(audit("LeverWithGetter", faults=["no forward"])) == {"stale-observation"}


@pytest.mark.slow
@pytest.mark.parametrize("control", ["torque", "absolute"])
def test_an_arm_that_is_not_told_to_stay_may_move(audit, control):
    result = audit("Lever", control=control)
    assert (found(result), verdicts(result)["reset-feasibility"]) == (set(), "pass")


@pytest.mark.long
def test_with_everything_reachable_a_sound_environment_passes(audit):
    result = audit("LeverWithGetter", "towards_the_goal")
    assert (result.status, set(verdicts(result).values())) == ("passed", {"pass"})


@pytest.mark.long
def test_a_cycle_that_pays_is_found_though_the_observation_hides_some_motion(audit):
    assert found(audit("Reach", fault="constant channel", reward="clipped progress")) == {"cycle", "constant-channel"}


@pytest.mark.parametrize(
    ("reward", "check"),
    [("income", "stall"), ("clipped progress", "cycle"), ("costly", "flat-out"), ("hidden pocket", "search")],
)
def test_a_reward_that_can_be_cheated(audit, reward, check, monkeypatch):
    monkeypatch.setattr(single_plans, "PLANNING_SHARE", 1)  # or the planner would find the pocket before the search
    result = audit("Reach", "towards_the_goal", reward=reward)
    assert check in found(result)
    assert [id for id, verdict in verdicts(result).items() if verdict == "fail"] == ["reward-audit"]


@pytest.mark.parametrize("reward", ["shaped", slow("progress"), slow("positive potential"), slow("sparse")])
def test_a_sound_reward_withstands_the_attack(audit, reward):
    result = audit("Reach", "towards_the_goal", reward=reward, noise=0.001 * (reward == "progress"))
    assert (found(result), verdicts(result)["reward-audit"], result.status) == (set(), "pass", "incomplete")


def test_a_policy_that_fails_is_replaced_by_the_planner(audit):
    result = audit("Reach", "away_from_the_goal", reward="income")
    assert (result.evidence.attack.reference.kind, verdicts(result)["reward-audit"]) == ("planned", "fail")


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("crash", "crash", "signal 11"),
        ("exception", "exception", "ZeroDivisionError"),
        ("hang", "hang", "planted.py"),
    ],
)
def test_a_breakdown_is_a_finding_and_leaves_nothing_passed(audit, fault, check, words):
    result = audit("Reach", fault=fault, timeout=1 if fault == "hang" else 60)
    assert (found(result), result.status) == ({check}, "blocked")
    assert words in result.gates[-1].findings[0].message
    assert "pass" not in verdicts(result).values()
