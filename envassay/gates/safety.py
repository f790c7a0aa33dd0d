"""Each monitor trips, with a cost and a termination, on a load beyond its limit and on no other."""

from collections.abc import Iterator

from envassay.gates.gate import INTERNAL, at_least, at_most, equal, expect, gate
from envassay.manifests.evidence.safety import MONITORS, SafetyEvidence, Trial
from envassay.manifests.evidence.verdicts import Finding

ROUNDING = 1e-3


@gate("safety", per_backend=True)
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


def _trial(trial: Trial) -> Finding:
    what = f"The {trial.monitor} cost for {trial.what} at {trial.injected:g} times the limit"
    if trial.injected <= 1:
        problem = f"The {trial.monitor} monitor trips on {trial.what} at only {trial.injected:g} times its limit."
        fix = "Check the limits in robot/safety.yaml and robot/embodiment.yaml: the robot may exceed them at rest."
        return expect(trial.cost == 0 and not trial.named, "false-trip", what, trial.cost, 0, problem=problem, fix=fix)
    lacking = {"cost": not trial.cost > 0, "termination": not trial.terminated, "reason": not trial.named}
    problem = (
        f"At {trial.injected:g} times the {trial.monitor} limit ({trial.what}) there was no "
        f"{' and no '.join(name for name, absent in lacking.items() if absent)}."
    )
    return expect(not any(lacking.values()), "trip", what, trial.cost, "more than 0", problem=problem, fix=INTERNAL)
