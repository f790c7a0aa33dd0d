"""The comparisons from which a gate is made. A comparison with NaN is never met."""

from collections.abc import Sequence
from typing import Any

from envassay.manifests.evidence.verdicts import Finding

INTERNAL = "The environment does not behave as declared. Do not train on it; report this with the project."
"""The fix for a fault that no setting of the request can cause."""


def expect(
    met: bool,
    check: str,
    what: str,
    measured: float | str,
    limit: float | str,
    *,
    fix: str,
    unit: str = "",
    problem: str | None = None,
    doubtful: bool = False,
    about: Sequence[str] = (),
) -> Finding:
    """Make a finding. `doubtful` marks a miss as too little evidence, and `about` lets it be declared as intended."""
    shown = [f"{v:.3g} {unit}".strip() if isinstance(v, float | int) else v for v in (measured, limit)]
    return Finding(
        check=check,
        message=what if met else problem or f"{what} is {shown[0]}, against a limit of {shown[1]}.",
        measured=measured,
        limit=limit,
        unit=unit,
        about=() if met else about,
        fix="" if met else fix,
        verdict="pass" if met else "inconclusive" if doubtful else "fail",
    )


def at_most(check: str, what: str, measured: float, limit: float, **details: Any) -> Finding:
    return expect(measured <= limit, check, what, measured, limit, **details)


def at_least(check: str, what: str, measured: float, limit: float, **details: Any) -> Finding:
    return expect(measured >= limit, check, what, measured, limit, **details)


def equal(check: str, what: str, measured: float | str, wanted: float | str, **details: Any) -> Finding:
    return expect(measured == wanted, check, what, measured, wanted, **details)


def no_grasp_finding(check: str, what: str) -> Finding:
    problem = f"Nothing took hold of the object, so {what} could not be measured."
    fix = "Give a scene.grasp that the arm can reach and close on."
    return equal(check, what, "unmeasured", "measured", problem=problem, fix=fix, doubtful=True)
