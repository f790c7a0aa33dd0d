"""What a trained policy tolerates overlaps what is known about each axis. Where it does not, a person decides."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from envassay.gates.findings import INTERNAL, equal, expect
from envassay.gates.gate import gate
from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.evidence.policy_audits import AxisIntervals, Feasibility, Sweep
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.axes import Interval
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import ContextPrior
from envassay.manifests.store.conditions import built
from envassay.manifests.store.ledger import Ledger


def tolerated(sweep: Sweep, prior: Interval, floor: float) -> Interval | None:
    """Find the run of values with the most successes beyond the floor. One unlucky value does not cut it in two."""
    spare = [successes - floor * sweep.episodes for successes in sweep.successes]
    runs = [
        (_overlap(ends := (sweep.values[first], sweep.values[last]), prior), total, last - first, ends)
        for first, last in combinations_with_replacement(range(len(spare)), 2)
        if min(spare[first], spare[last], total := sum(spare[first : last + 1])) >= 0
        # Values that are tolerated on both sides of the prior must not vouch for those inside it.
        if not _bridges(sweep, spare, first, last, prior)
    ]
    return max(runs)[-1] if runs else None


def _bridges(sweep: Sweep, spare: list[float], first: int, last: int, prior: Interval) -> bool:
    inside = [spare[i] for i in range(first, last + 1) if prior[0] <= sweep.values[i] <= prior[1]]
    return bool(inside) and max(inside) < 0


def _overlap(one: Interval, other: Interval) -> bool:
    return max(one[0], other[0]) <= min(one[1], other[1])


def axis_intervals(ledger: Ledger) -> list[AxisIntervals]:
    scene = ledger.require(Scene)
    floor = ledger.request.thresholds.min_success_iqm
    prior = {axis.name: axis.range for axis in ledger.require(ContextPrior).axes}
    found = []
    for sweep in ledger.require(Feasibility).sweeps:
        ends = tolerated(sweep, prior[sweep.axis], floor)
        found.append(
            AxisIntervals(
                axis=sweep.axis,
                prior=prior[sweep.axis],
                training=scene.axis(sweep.axis).range,
                swept=(sweep.values[0], sweep.values[-1]),
                feasibility=ends,
                status="validated" if ends and _overlap(ends, prior[sweep.axis]) else "review_required",
            )
        )
    return found


@gate("feasibility", rank=190, phase="run", on=built, asks="how far beyond its ranges a policy still works")
def feasibility(swept: Feasibility, scene: Scene, ledger: Ledger) -> Iterator[Finding]:
    policy = ledger.require(TrainedPolicy, swept.seed).policy
    yield equal("policy", "The policy that was swept", swept.policy, policy, fix=INTERNAL)
    intervals = axis_intervals(ledger)
    missing = {axis.name for axis in scene.axes if axis.varies} - {found.axis for found in intervals}
    yield equal("axes", "The number of varied axes that were not swept", len(missing), 0, fix=INTERNAL)
    for found in intervals:
        axis = scene.axis(found.axis)
        known = "{:.4g} to {:.4g}".format(*found.prior)
        shown = "{:.4g} to {:.4g}".format(*found.feasibility) if found.feasibility else "no value"
        yield expect(
            found.status == "validated",
            "overlap",
            f"What the policy tolerates of {axis.name}",
            shown,
            known,
            problem=f"{axis.name} is review_required: {axis.source} gives {known}, but the policy of seed "
            f"{swept.seed} tolerates {shown}.",
            fix="Neither range is chosen for you. Measure again if the record is wrong; otherwise train for longer, "
            "or change the robot or the task.",
            doubtful=True,
        )
        if "feasibility" in axis.provenance:
            yield expect(
                bool(
                    found.feasibility and found.feasibility[0] <= axis.range[0] <= axis.range[1] <= found.feasibility[1]
                ),
                "claimed",
                f"The range of {axis.name}, said to come from feasibility",
                "{:.4g} to {:.4g}".format(*axis.range),
                shown,
                problem=f"The range of {axis.name} is said to come from feasibility, but the policy tolerates {shown}.",
                fix=f"Narrow randomisation.{axis.name}, or remove its provenance.",
            )
