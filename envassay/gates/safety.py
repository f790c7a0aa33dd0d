"""Each monitor trips, with a cost and a termination, on a load beyond its limit and on no other."""

import math
from collections.abc import Iterator

from envassay.gates.findings import INTERNAL, at_least, at_most, equal, expect
from envassay.gates.gate import STOPPED, NotChecked, gate
from envassay.manifests.evidence.safety import MONITORS, SafetyEvidence, Trial
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.store.conditions import built, declares_limits

ROUNDING = 1e-3


@gate(
    "safety",
    rank=170,
    per_backend=True,
    on=built,
    asks="whether each safety monitor trips on a known load, and ends the episode",
)
def safety(evidence: SafetyEvidence) -> Iterator[Finding]:
    yield from map(_trial, evidence.trials)
    for monitor in MONITORS:
        tried = sum(trial.monitor == monitor and trial.injected > 1 for trial in evidence.trials)
        yield at_least(
            "tried", f"The number of loads beyond the {monitor} limit", tried, 1, fix=INTERNAL, doubtful=True
        )
    for what in evidence.untried:
        fix = "Move scene.home to where the robot can reach the table or the asset."
        yield equal("tried", what, "untried", "tried", problem=f"There was no trial of {what}.", fix=fix, doubtful=True)
    for ceiling in evidence.ceilings:
        what = f"The effort of {ceiling.joint}, commanded to ten times its ceiling,"
        yield at_most("ceiling", what, ceiling.measured, (1 + ROUNDING) * ceiling.recorded, fix=INTERNAL)


@safety.rule(declares_limits, asks="whether a policy breaks any safety limit, since the request declares none")
def _declared_limits(request: ExternalRequest, survey: Survey) -> Iterator[Finding]:
    """Require that each monitor sees something. The evaluation then bounds how often a policy breaks it."""
    readings = survey.evidence.limits
    if readings is None:
        raise NotChecked(STOPPED)
    for name, limit in request.safety.items():
        reading = readings[name]
        yield expect(
            0 < reading.peak < math.inf,
            "monitor",
            f"The peak of {name} in {reading.episodes} episodes, as a share of its limit",
            reading.peak,
            "finite, and more than 0",
            problem=f"{limit.where} peaks at {reading.peak:g} in {reading.episodes} episodes, so the limit {name} "
            "may be watching nothing.",
            fix="Name a quantity that the simulator computes at every step.",
            doubtful=reading.peak == 0,
        )


def _trial(trial: Trial) -> Finding:
    what = f"The {trial.monitor} cost for {trial.what} at {trial.injected:g} times the limit"
    if trial.injected <= 1:
        problem = f"The {trial.monitor} monitor trips on {trial.what} at only {trial.injected:g} times its limit."
        fix = "Check the limits in robot/safety.yaml and robot/embodiment.yaml: the robot may exceed them at rest."
        return expect(trial.cost == 0 and not trial.named, "false-trip", what, trial.cost, 0, problem=problem, fix=fix)
    lacking = {
        "cost": not (trial.cost > 0 or trial.is_rule),
        "termination": not trial.terminated,
        "reason": not trial.named,
    }
    problem = (
        f"At {trial.injected:g} times the {trial.monitor} limit ({trial.what}) there was no "
        f"{' and no '.join(name for name, absent in lacking.items() if absent)}."
    )
    return expect(not any(lacking.values()), "trip", what, trial.cost, "more than 0", problem=problem, fix=INTERNAL)
