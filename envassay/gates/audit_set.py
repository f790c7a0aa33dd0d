"""The gates of an audit: the comparisons and limits that judge our own environments, on what could be measured.

Invariants, beside those of any gate:
- A check that was not measured is never met, and its gate is at best `not_checked`.
- A remark can turn a failure into a doubt, and never into a pass.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar

from envassay.gates import randomisation_realised as randomisation
from envassay.gates.audit_advice import ADVICE, PROBLEMS
from envassay.gates.episode_integrity import twin_findings
from envassay.gates.gate import NotChecked, at_least, at_most, expect, gate
from envassay.gates.observations import channel_finding
from envassay.gates.reset_feasibility import settling_findings
from envassay.gates.reward_audit import cycle_finding, exploit_finding
from envassay.gates.runtime_binding import read_back_finding
from envassay.gates.sim_health import health_finding
from envassay.gates.success_audit import unearned_findings
from envassay.manifests.evidence.survey import AuditEvidence, Remark
from envassay.manifests.evidence.verdicts import Finding, GateResult
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.ledger import Ledger

T = TypeVar("T")
LIMITS = Thresholds()
SHOWN = 6
STANDARD_ERRORS = 5
"""Of a rank correlation, which is 1/√n. A random walk over 64 resets gives about 0.9."""


def _given(part: T | None) -> T:
    if part is None:
        raise NotChecked("The audit stopped before this was measured: see sim-health.")
    return part


def _clock(evidence: AuditEvidence) -> Iterable[Finding]:
    return map(read_back_finding, _given(evidence.clock))


def _resets(evidence: AuditEvidence) -> Iterable[Finding]:
    return settling_findings(_given(evidence.settling), LIMITS)


def _success(evidence: AuditEvidence) -> Iterable[Finding]:
    unearned = _given(evidence.unearned)
    return unearned_findings(unearned.at_reset, unearned.when_idle, unearned.episodes)


def _reward(evidence: AuditEvidence) -> Iterator[Finding]:
    attack = _given(evidence.attack)
    problem = f"The policy ends in success from none of {attack.starts} starts, so there is no return to compare with."
    what = f"Starts, of {attack.starts}, from which the policy succeeds"
    yield at_least("reference", what, attack.compared_starts, 1, problem=problem, fix="", doubtful=True)
    for cheat in sorted(attack.cheats, key=lambda cheat: -cheat.best.margin):
        yield exploit_finding(cheat.name, f"A policy that {cheat.description}", cheat.best, f"Seed {cheat.seed}.", "")
    if attack.cycle_gain is not None:
        limit = LIMITS.max_cycle_gain * attack.absolute_return
        yield cycle_finding("the reward", "back-and-forth", attack.cycle_gain, limit, "")


def _randomness(evidence: AuditEvidence) -> Iterator[Finding]:
    measured = _given(evidence.randomness)
    most = STANDARD_ERRORS / math.sqrt(measured.resets)
    for each in measured.varied:
        yield randomisation.compounding_finding(each.name, each.late_shift, measured.resets)
        if each.carry_over is not None:
            what = f"The correlation of {each.name} between one reset and the next"
            yield at_most("compounding", what, each.carry_over, most, fix="")
        for across, spread in (("worlds", each.across_worlds), ("seeds", each.across_seeds)):
            if spread is not None:
                what = f"The spread of {each.name} across {across}, over its range"
                problem = f"{each.name} changes from reset to reset, but is the same for all {across}."
                yield at_least(f"frozen-across-{across}", what, spread, randomisation.ROUNDING, problem=problem, fix="")
    if measured.varied or measured.frozen:
        what = "The number of quantities that only a seeded reset draws"
        problem = f"Only a seeded reset draws {', '.join(measured.frozen[:SHOWN])}; later resets keep the value."
        yield at_most("frozen-across-resets", what, len(measured.frozen), 0, problem=problem, fix="")
    for name, error in measured.left_behind.items():
        what = f"The relative error of {name} after a change of mass"
        yield at_most("derived-constants", what, error, randomisation.ROUNDING, fix="")
    yield from map(randomisation.effect_finding, measured.effects)


def _integrity(evidence: AuditEvidence) -> Iterable[Finding]:
    return twin_findings(_given(evidence.twins))


def _observations(evidence: AuditEvidence) -> Iterator[Finding]:
    ranges = _given(evidence.ranges)
    for channel, unexplored in zip(ranges.channels, ranges.unexplored, strict=True):
        yield channel_finding(channel, ranges.states, unexplored)


def _health(evidence: AuditEvidence) -> Iterator[Finding]:
    if broke := evidence.breakdown:
        yield expect(False, broke.kind, "", broke.kind, "none", problem=broke.message, fix="")
    for name, health in evidence.health.items():
        yield health_finding(f"the {health.steps:,} steps of the {name} probe", health)


AUDIT_GATES: dict[str, Callable[[AuditEvidence], Iterable[Finding]]] = {
    "runtime-binding": _clock,
    "reset-feasibility": _resets,
    "success-audit": _success,
    "reward-audit": _reward,
    "randomisation-realised": _randomness,
    "episode-integrity": _integrity,
    "observations": _observations,
    "sim-health": _health,
}


def judge_audit(evidence: AuditEvidence) -> list[GateResult]:
    return [_judge(id, evidence) for id in AUDIT_GATES]


def audit_status(results: Sequence[GateResult]) -> Literal["passed", "incomplete", "blocked"]:
    if any(result.verdict == "fail" for result in results):
        return "blocked"
    return "passed" if all(result.promotes for result in results) else "incomplete"


def _judge(id: str, evidence: AuditEvidence) -> GateResult:
    remarks = [remark for remark in evidence.remarks if remark.gate == id]
    unmeasured = [remark for remark in remarks if remark.kind == "unmeasured"]
    reason = " ".join(f"{remark.check}: {remark.text}" if remark.check else remark.text for remark in unmeasured)
    left_out = {remark.check for remark in remarks if remark.kind in ("unmeasured", "inapplicable")}

    def comparisons() -> Iterator[Finding]:
        if "" in left_out:
            raise NotChecked(reason)
        return (_worded(found, remarks) for found in AUDIT_GATES[id](evidence) if found.check not in left_out)

    result = gate(id)(comparisons).judge(Ledger(), None)
    if not unmeasured or (result.reason and result.verdict == "inconclusive"):
        return result
    return result.model_copy(update={"reason": reason, "verdict": "not_checked" if result.promotes else result.verdict})


def _worded(finding: Finding, remarks: Sequence[Remark]) -> Finding:
    """The advice of our own gates names a request's settings, which an audited environment does not have."""
    if finding.verdict == "pass":
        return finding
    own = [remark for remark in remarks if remark.check == finding.check]
    lead = [PROBLEMS[finding.check]] if finding.check in PROBLEMS else []
    return finding.model_copy(
        update={
            "message": " ".join([*lead, finding.message, *(remark.text for remark in own)]),
            "fix": ADVICE[finding.check],
            "verdict": "inconclusive" if any(remark.kind == "doubt" for remark in own) else finding.verdict,
        }
    )
