"""Puts the gate that shows a root cause before those that may only show what follows from it.

This orders a report and folds it. It never changes a verdict, and a folded gate blocks as it did.
"""

from collections.abc import Sequence
from typing import NamedTuple

from envassay.manifests.evidence.simulation import SLIPS_AT_A_START
from envassay.manifests.evidence.verdicts import GateResult

NEED_A_WORKING_ORACLE = frozenset(
    {
        "baselines",
        "success-audit",
        "reward-audit",
        "randomisation-provenance",
        "randomisation-realised",
        "identifiability",
    }
)
NEED_SOUND_STARTS = NEED_A_WORKING_ORACLE | {
    "reachability",
    "episode-integrity",
    "observations",
    "safety",
    "sim-health",
    "backend-agreement",
    "runtime-binding",
}
ON_THE_ORACLE = ("affordance", "variant")
CONSEQUENCES = {
    "lineage": frozenset[str](),
    "reconciliation": NEED_SOUND_STARTS | {"reset-feasibility", "evidence-rule"},
    "reset-feasibility": NEED_SOUND_STARTS,
    "collision-fidelity": frozenset({"reachability"}),
    "reachability": NEED_A_WORKING_ORACLE,
}
"""What each gate's failure can bring about, with the earliest cause first."""


class Causes(NamedTuple):
    results: list[GateResult]
    """The gates with findings have swapped places, so that causes come first. Every other gate is where it was."""
    follows: dict[str, str]
    """For the label of each gate that is folded, that of its root cause."""


def by_cause(results: Sequence[GateResult]) -> Causes:
    order = [*_causal_order(results), *(result.id for result in results)]
    blocking = sorted((result for result in results if not result.promotes), key=lambda result: order.index(result.id))
    follows: dict[str, str] = {}
    for place, cause in enumerate(blocking):
        for later in blocking[place + 1 :] if cause.findings else ():
            is_same_backend = cause.backend in (None, later.backend) or later.backend is None
            if is_same_backend and later.id in CONSEQUENCES.get(cause.id, ()) and not _stands_alone(later):
                follows.setdefault(later.label, follows.get(cause.label, cause.label))
    with_findings = (result for result in blocking if result.findings)
    return Causes([next(with_findings) if result.findings else result for result in results], follows)


def _causal_order(results: Sequence[GateResult]) -> list[str]:
    """Order the gates that can be a root cause.

    An arm that cannot reach its grasp also sags where training starts it, stretched out on the way there.
    Likewise, a grasp that does not hold the object also drops it in the episodes that start with it in the jaws.
    """
    resets = [found for result in results if result.id == "reset-feasibility" for found in result.findings]
    at_resets = {found.check for found in resets}
    surely_fails = any(result.id == "reachability" and result.verdict == "fail" for result in results)
    oracle_fails = any(result.id == "reachability" and result.findings for result in results)
    only_slips = all(SLIPS_AT_A_START in found.message for found in resets)
    if (surely_fails and at_resets == {"arm-drift"}) or (oracle_fails and only_slips):
        return [id for id in CONSEQUENCES if id != "reset-feasibility"]
    return list(CONSEQUENCES)


def _stands_alone(result: GateResult) -> bool:
    """Say whether a gate fails on a range's source, which no other gate's fault could explain."""
    return result.id == "randomisation-provenance" and any(
        found.check not in ON_THE_ORACLE for found in result.findings
    )
