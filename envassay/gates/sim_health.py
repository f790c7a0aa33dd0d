"""The engine raised no flag and produced no NaN, in any probe, in training or in evaluation."""

from collections.abc import Iterator

from envassay.gates.gate import at_most, gate
from envassay.manifests.evidence.release import SmokeRun
from envassay.manifests.evidence.simulation import Health, ScriptedEpisodes, Simulated
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.store.ledger import Ledger


@gate("sim-health", per_backend=True)
def sim_health(scripted: ScriptedEpisodes, ledger: Ledger) -> Iterator[Finding]:
    for name, record in ledger.every(Simulated).items():
        if record.backend == scripted.backend:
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
