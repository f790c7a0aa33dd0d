"""Episodes start free of overlap, at rest, and with the task's premise true after settling."""

import math
from collections.abc import Iterator

from envassay.gates.findings import at_most
from envassay.gates.gate import gate
from envassay.gates.wording import with_doubtful_options
from envassay.manifests.evidence.simulation import Settling
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import with_physics

MAX_TURN = 0.1
"""Radians. At the edge of a hand-sized object it is about the drift limit."""
REDRAFT = "Run `envassay redraft DIR` for a home pose and a place that work"
REST = "Set scene.object_quat to a pose in which the object rests."
SERVOS = "Check the arm's servo gains and effort limits in robot/embodiment.yaml."
CLEAR = "Move scene.home or scene.object_xy so that nothing overlaps."


@gate(
    "reset-feasibility",
    rank=60,
    per_backend=True,
    on=with_physics,
    asks="whether episodes start free of overlap and at rest",
)
def reset_feasibility(resets: Settling, limits: Thresholds, scene: Scene | None) -> Iterator[Finding]:
    def advice(fix: str) -> str:
        """Leave out the command where it does not apply."""
        if scene and scene.can_be_redrafted:
            return f"{REDRAFT}, or {fix[0].lower()}{fix[1:]}"
        return fix

    def measure(check: str, what: str, value: float, limit: float, unit: str, fix: str) -> Finding:
        beyond = [body for body, worst in resets.by_body.get(check, {}).items() if not worst <= limit]
        # What is not a number is never a design.
        return at_most(check, what, value, limit, unit=unit, fix=fix, about=[] if math.isnan(value) else beyond)

    drift = limits.max_settle_drift
    speed = limits.max_settled_speed
    yield measure(
        "penetration",
        "The deepest overlap after a reset",
        resets.penetration,
        limits.max_penetration,
        "m",
        with_doubtful_options(advice(CLEAR), scene) if scene else advice(CLEAR),
    )
    yield measure("settled-speed", "The object's speed after settling", resets.object_speed, speed, "m/s", advice(REST))
    yield measure("object-drift", "The object's drift while settling", resets.object_drift, drift, "m", advice(REST))
    yield measure("object-turn", "The object's turn while settling", resets.object_turn, MAX_TURN, "rad", advice(REST))
    yield measure("arm-drift", "The tool's drift under zero actions", resets.tool_drift, drift, "m", SERVOS)
    yield at_most(
        "premise",
        f"Resets, of {resets.resets}, that break the task's premise",
        resets.premise_broken,
        0,
        problem=f"After {resets.premise_broken} of {resets.resets} resets {resets.premise}.",
        fix=advice("Check scene.home, scene.object_xy and the workspace in robot/safety.yaml."),
    )
