"""Every bound says where it came from and stays inside its record, and the affordance survives the ranges."""

from collections.abc import Iterator

from envassay.gates.findings import equal, expect
from envassay.gates.gate import STOPPED, NotChecked, gate
from envassay.gates.randomisation_realised import ROUNDING
from envassay.gates.variant_rule import rejection
from envassay.manifests.evidence.mutations import Variants
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.axes import JOINT_STARTS, kind_of
from envassay.manifests.inputs.design import PlannedOracle, Reconciliation
from envassay.manifests.inputs.distribution import Admissibility, ContextPrior, TrainingDistribution, named
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.store.conditions import built, declares_ranges, without_oracle
from envassay.manifests.store.ledger import Ledger

MIN_EXTREME_SUCCESS = 0.75
"""Each corner of mass and friction is a quarter of the extremes, so one that never works must not pass."""
ENDS = "{:g} to {:g}"


@gate(
    "randomisation-provenance",
    rank=110,
    waits=without_oracle,
    on=built,
    asks="whether the randomised ranges stay inside what was measured",
)
def randomisation_provenance(
    reconciled: Reconciliation,
    prior: ContextPrior,
    chosen: TrainingDistribution,
    admissible: Admissibility | None,
    variants: Variants | None,
    ledger: Ledger,
) -> Iterator[Finding]:
    findings = list(_provenance(reconciled, prior, chosen))
    yield from findings
    if admissible is None or variants is None:
        if all(finding.verdict == "pass" for finding in findings):
            raise NotChecked("The oracle has not run on the variants.")
        return
    yield from _admissible(chosen, admissible, variants)
    for scripted in ledger.every(ScriptedEpisodes).values():
        if isinstance(scripted.stand_in, PlannedOracle):
            continue  # it cannot act at the extremes, and the variants below cover each axis's ends
        successes, episodes = scripted.oracle_at_extremes
        yield expect(
            successes > MIN_EXTREME_SUCCESS * episodes,
            "affordance",
            f"The oracle's success at the extremes of the ranges, on {scripted.backend}",
            successes / episodes,
            MIN_EXTREME_SUCCESS,
            problem=f"At the extremes of the ranges the oracle succeeds in only {successes} of {episodes} episodes.",
            fix="Narrow the ranges to where the oracle works.",
            doubtful=not successes,
        )
    yield from _variants(variants)


@randomisation_provenance.rule(
    declares_ranges, asks="whether what should be randomised is, since the request declares no range"
)
def _stated_sources(request: ExternalRequest, survey: Survey) -> Iterator[Finding]:
    """Require that the values which were read back lie inside the range that each source supports."""
    measured = survey.evidence.declared_ranges
    if measured is None:
        raise NotChecked(STOPPED)
    for axis in measured:
        declared = request.ranges[axis.name]
        yield expect(
            axis.worst_target <= ROUNDING,
            "within-record",
            f"The values of {axis.name}",
            ENDS.format(axis.low, axis.high),
            ENDS.format(*declared.range),
            problem=f"{declared.where} goes from {axis.low:.4g} to {axis.high:.4g}, beyond the range of {axis.name}.",
            fix=f"Draw it inside the range that its source supports, or correct ranges.{axis.name}.",
        )


def _provenance(reconciled: Reconciliation, prior: ContextPrior, chosen: TrainingDistribution) -> Iterator[Finding]:
    facts = {need.name: need for need in reconciled.needs}
    wanted = [name for name in facts if name.rpartition(".")[2] in ("mass", "friction")]
    starts = JOINT_STARTS if reconciled.plan.setting == "bare" else ("x", "y", "yaw")
    for name in dict.fromkeys((*wanted, *starts, *(axis.name for axis in chosen.axes))):
        axis = named(chosen.axes, name)
        known = named(prior.axes, name)
        need = facts.get(name)
        backed = need is None or bool(need.fact and need.fact.validated)
        yield expect(
            bool(axis and axis.source and backed),
            "provenance",
            f"The provenance of {name}",
            " and ".join(dict.fromkeys(axis.provenance)) if axis and backed else "none",
            "evidence" if need else "stated",
            problem=f"No validated record gives a range for {name}.",
            fix=need.fix if need else "Declare it in the request.",
        )
        if axis and known and need:
            yield expect(
                known.range[0] <= axis.range[0] <= axis.range[1] <= known.range[1],
                "within-record",
                f"The training range of {name}",
                ENDS.format(*axis.range),
                ENDS.format(*known.range),
                problem=f"The training range of {name} goes beyond what {axis.source} supports.",
                fix=f"Narrow randomisation.{name}, or attest a wider range.",
            )


def _admissible(chosen: TrainingDistribution, admissible: Admissibility, variants: Variants) -> Iterator[Finding]:
    for axis in chosen.axes:
        for rule in (rule for rule in admissible.constraints if rule.axis == axis.name):
            yield expect(
                rule.range[0] <= axis.range[0] and axis.range[1] <= rule.range[1],
                "admissible",
                f"The training range of {axis.name}",
                ENDS.format(*axis.range),
                ENDS.format(*rule.range),
                problem=f"The training range of {axis.name} is not admissible: {rule.reason}.",
                fix=f"Narrow randomisation.{axis.name}.",
            )
        if kind_of(axis.name).group == "appearance":
            yield equal(
                "unseen",
                f"What shows the policy {axis.name}",
                "an image" if variants.images else "nothing",
                "an image",
                problem=f"{axis.name} is randomised, but no channel of the policy is an image.",
                fix=f"Remove randomisation.{axis.name}, or give the policy a camera term.",
            )


def _variants(variants: Variants) -> Iterator[Finding]:
    if not any(check.successes for check in variants.checks):
        problem = "The oracle succeeds on no variant."
        fix = "Mend reachability first."
        yield equal(
            "variant", "Variants with a success", 0, len(variants.checks), problem=problem, fix=fix, doubtful=True
        )
        return
    for check in variants.checks:
        name = check.variant.id.rpartition("-")[0]
        reason = rejection(check)
        yield equal(
            "variant",
            f"The variant {check.variant.id}",
            "rejected" if reason else "accepted",
            "accepted",
            problem=f"The variant with {name} at {check.variant.values[name]:.3g} is rejected: {reason}.",
            fix="Narrow the range, or move the object or the camera. For an arm, `envassay redraft DIR` tries other "
            "grasps and places.",
        )
