"""Episodes start free of overlap, at rest, and with the task's premise true after settling."""

from collections.abc import Iterator

from envassay.gates.gate import at_most, gate
from envassay.manifests.evidence.simulation import ResetEvidence, Settling
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds

MAX_TURN = 0.1
"""Radians. At the edge of a hand-sized object it is about the drift limit."""
REST = "Set scene.object_quat to a pose in which the object rests."
CLEAR = "Move scene.home or scene.object_xy so that nothing overlaps, or lower scene.spread."


@gate("reset-feasibility", per_backend=True)
def reset_feasibility(resets: ResetEvidence, limits: Thresholds) -> Iterator[Finding]:
    return settling_findings(resets, limits)


def settling_findings(resets: Settling, limits: Thresholds) -> Iterator[Finding]:
    servo = "Check the arm's servo gains and effort limits in robot/embodiment.yaml."
    for check, what, measured, limit, unit, fix in (
        ("penetration", "The deepest overlap after a reset", resets.penetration, limits.max_penetration, "m", CLEAR),
        (
            "settled-speed",
            "The object's speed after settling",
            resets.object_speed,
            limits.max_settled_speed,
            "m/s",
            REST,
        ),
        ("object-drift", "The object's drift while settling", resets.object_drift, limits.max_settle_drift, "m", REST),
        ("object-turn", "The object's turn while settling", resets.object_turn, MAX_TURN, "rad", REST),
        ("arm-drift", "The tool's drift under zero actions", resets.tool_drift, limits.max_settle_drift, "m", servo),
    ):
        yield at_most(check, what, measured, limit, unit=unit, fix=fix)
    yield at_most(
        "premise",
        f"Resets, of {resets.resets}, that break the task's premise",
        resets.premise_broken,
        0,
        problem=f"After {resets.premise_broken} of {resets.resets} resets {resets.premise}.",
        fix=f"{CLEAR} Check the workspace in robot/safety.yaml.",
    )
