"""The records hold what the behaviour needs. Nothing missing is approximated."""

from collections.abc import Iterator

from envassay.gates.findings import at_most, equal, expect
from envassay.gates.gate import gate
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Reconciliation
from envassay.manifests.store.conditions import built

WANTED = {"mass": "mass with a range", "friction": "friction with a range", "joint": "joint with limits"}


@gate("reconciliation", rank=20, on=built, asks="whether the records hold all that the task needs")
def reconciliation(reconciled: Reconciliation) -> Iterator[Finding]:
    for need in (need for need in reconciled.needs if need.required):
        fact = need.fact
        entity, _, kind = need.name.rpartition(".")
        owner = f" of {entity}" if entity else ""
        name = kind.replace("_", " ") + owner
        wanted = WANTED.get(kind, kind.replace("_", " "))
        lack = f"it is only recorded as {fact.status}, in {fact.source}" if fact else "none is recorded"
        yield expect(
            bool(fact and fact.validated),
            kind.replace("_", "-"),
            f"Status of the {name}",
            fact.status if fact else "missing",
            "validated",
            problem=f"{reconciled.task} needs a validated {wanted} record{owner}, but {lack}.",
            fix=need.fix,
        )
    for conflict in reconciled.conflicts:
        fix = "Choose an asset and a robot that suit the behaviour."
        yield equal("suitability", "The asset", "unsuitable", "suitable", problem=f"{conflict}.", fix=fix)
    yield at_most(
        "rate-limit",
        "The tool speed that an action can command",
        reconciled.commanded_speed,
        reconciled.max_tool_speed,
        unit="m/s",
        fix="Lower action.step or lengthen the control period; the limit is max_tool_speed in robot/safety.yaml.",
    )
