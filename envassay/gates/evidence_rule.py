"""No reward or observation term reads a quantity whose record is still a proposal."""

from collections.abc import Iterator

from envassay.gates.findings import expect
from envassay.gates.gate import gate
from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.evidence.simulation import ObservationEvidence
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Need, Reconciliation
from envassay.manifests.store.conditions import built, built_without_reference

UNKNOWN = "This scene has no such record. Remove the term, or have it read something else."


@gate(
    "evidence-rule",
    rank=100,
    waits=built_without_reference,
    per_backend=True,
    on=built,
    asks="whether a reward or observation term reads a value that nobody has validated",
)
def evidence_rule(reconciled: Reconciliation, scores: RewardScores, observed: ObservationEvidence) -> Iterator[Finding]:
    needs = {need.name: need for need in reconciled.needs}
    reads = {f"rewards/{term.name}": term.records for term in scores.terms}
    reads |= {f"{sensor.group}/{sensor.name}": sensor.records for sensor in observed.sensors}
    for name in sorted({record for records in reads.values() for record in records}):
        # A legged robot's mass is its model's, which is accepted with its shapes.
        need = needs.get(name) or (
            needs["geometry"] if name == "mass" else Need(name=name, fact=None, fix=UNKNOWN, required=False)
        )
        readers = ", ".join(term for term, records in reads.items() if name in records)
        status = need.fact.status if need.fact else "missing"
        yield expect(
            bool(need.fact and need.fact.validated),
            "unvalidated-input",
            f"The {name} record, which is read by {readers}",
            status,
            "validated",
            problem=f"The {name} record is {status}, and is read by {readers}.",
            fix=need.fix,
        )
