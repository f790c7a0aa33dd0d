"""Whether a posterior may be proposed: the replays reproduce the logs, the held-out ones included."""

from collections.abc import Iterator

from envassay.gates.findings import at_most
from envassay.gates.gate import gate
from envassay.manifests.evidence.posterior import Posterior
from envassay.manifests.evidence.verdicts import Finding

MAX_MISFIT = 4.0
MAX_HELD_OUT_GAP = 4.0
"""Standard deviations, which chance exceeds once in 16,000 times."""


@gate("posterior")
def posterior_check(posterior: Posterior) -> Iterator[Finding]:
    fix = (
        "Check the units, the frames and that each row's action follows its measurements. If they are right, declare "
        "more axes under `randomisation`, or leave out the columns that the simulator does not model."
    )
    for which, misfit in (("fitted", posterior.misfit), ("held-out", posterior.held_out_misfit)):
        problem = f"The {which} episodes lie {misfit:.3g} times further from their replays than noise explains."
        yield at_most("misfit", f"The misfit of the {which} episodes", misfit, MAX_MISFIT, problem=problem, fix=fix)
    for axis in posterior.axes:
        yield at_most(
            "held-out",
            f"The gap in {axis.name} between the fitted and the held-out episodes",
            axis.held_out_gap,
            MAX_HELD_OUT_GAP,
            unit="σ",
            fix="Use logs of one object and one robot.",
        )
