"""The engine raised no flag and produced no NaN, in any probe, in training or in evaluation."""

from collections.abc import Iterator

from envassay.gates.findings import at_most, expect
from envassay.gates.gate import NotChecked, gate
from envassay.manifests.evidence.release import SmokeRun
from envassay.manifests.evidence.simulation import Health, PlannedReference, ScriptedEpisodes, Simulated
from envassay.manifests.evidence.survey import Survey, TrainedAttack
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.record import Backend
from envassay.manifests.store.conditions import built, external
from envassay.manifests.store.ledger import Ledger


@gate("sim-health", rank=160, per_backend=True, on=built)
def sim_health(
    scripted: ScriptedEpisodes | None, planned: PlannedReference | None, ledger: Ledger, backend: Backend
) -> Iterator[Finding]:
    if not (scripted or planned):
        raise NotChecked("No episode was played.")
    for name, record in ledger.every(Simulated).items():
        if record.backend == backend:
            yield health_finding(name, record.health)


@sim_health.rule(external)
def _every_probe(survey: Survey, trained: TrainedAttack | None, ledger: Ledger) -> Iterator[Finding]:
    for evidence in (record.evidence for record in (survey, trained) if record):
        if broke := evidence.breakdown:
            yield expect(False, broke.kind, "", broke.kind, "none", problem=broke.message, fix="")
        for probe, health in evidence.health.items():
            yield health_finding(f"the {health.steps:,} steps of the {probe} probe", health)
    for name, record in ledger.every(Simulated).items():
        yield health_finding(name, record.health)


def smoke_findings(smoke: SmokeRun) -> Iterator[Finding]:
    yield health_finding(f"{smoke.frames} zero and {smoke.frames} random actions", smoke.health)


def health_finding(name: str, health: Health) -> Finding:
    flags = health.flags
    return at_most(
        "engine-flags",
        f"Flags in {name}",
        sum(flags.values()),
        0,
        problem=f"In {name} the engine met {', '.join(f'{flag} {count} times' for flag, count in flags.items())}.",
        fix="For an overflow, use fewer convex pieces. For a bad or non-finite number, lower runtime.dt, "
        "and check the servo gains and your own terms.",
    )
