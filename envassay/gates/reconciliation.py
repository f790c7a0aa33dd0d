"""The records hold what the behaviour needs. Nothing missing is approximated."""

import math
from collections.abc import Iterator

from envassay.gates.findings import at_most, equal, expect
from envassay.gates.gate import gate
from envassay.manifests.evidence.asset import AssetEvidence, FurtherEvidence
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Reconciliation
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built
from envassay.manifests.store.ledger import Ledger

COMFORTABLE = 0.5
"""The share of the limit on the tool's speed that is advised, which leaves the joints room under theirs."""
WANTED = {"mass": "mass with a range", "friction": "friction with a range", "joint": "joint with limits"}


@gate("reconciliation", rank=20, on=built, asks="whether the records hold all that the task needs")
def reconciliation(reconciled: Reconciliation, ledger: Ledger) -> Iterator[Finding]:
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
    step = ledger.request.action.step
    allowed = math.floor(1000 * step * reconciled.max_tool_speed / max(reconciled.commanded_speed, 1e-9)) / 1000
    yield at_most(
        "rate-limit",
        "The tool speed that an action can command",
        reconciled.commanded_speed,
        reconciled.max_tool_speed,
        unit="m/s",
        problem=f"An action.step of {step:g} m commands a tool speed of {reconciled.commanded_speed:.3g} m/s, "
        f"against a limit of {reconciled.max_tool_speed:g} m/s.",
        fix=f"Set `action.step: {COMFORTABLE * allowed:.2g}` in request.yaml. The most that max_tool_speed in "
        f"robot/safety.yaml allows is {allowed:g}.",
    )


@reconciliation.rule(built)
def _possible_masses(
    asset: AssetEvidence | None, further: FurtherEvidence | None, limits: Thresholds
) -> Iterator[Finding]:
    objects = {"mass": asset} if asset else {}
    objects |= {f"objects.{name}.mass": each for name, each in (further.objects if further else {}).items()}
    for key, evidence in objects.items():
        if not (evidence.mass and evidence.mass.validated and evidence.volume):
            continue
        mass = evidence.mass.value
        density = mass / evidence.volume
        is_heavy = density > limits.max_density
        limit = limits.max_density if is_heavy else limits.min_density
        yield expect(
            limits.min_density <= density <= limits.max_density,
            "density",
            f"The density of {evidence.asset_id}",
            density,
            limit,
            unit="kg/m³",
            problem=f"A mass of {mass:g} kg in the {1e6 * evidence.volume:.3g} cm³ of {evidence.asset_id} is a density "
            f"of {density:,.3g} kg/m³, and the {'most' if is_heavy else 'least'} that is possible is {limit:,g}.",
            fix=f"If that mass is in {'grams' if is_heavy else 'kilograms'}, set `{key}.unit: "
            f"{'g' if is_heavy else 'kg'}` in measurements.yaml and run `envassay attest DIR --by NAME`. "
            "If the size is wrong, draft the project again with --asset-unit.",
        )
