"""Every range says where it came from, evidence ranges stay inside their records, and the affordance survives them."""

from collections.abc import Iterator

from envassay.gates.gate import expect, gate
from envassay.manifests.design import Reconciliation
from envassay.manifests.evidence import ScriptedEpisodes
from envassay.manifests.ledger import Ledger
from envassay.manifests.variants import AXES
from envassay.manifests.verdicts import Finding

MIN_EXTREME_SUCCESS = 0.75
"""Each corner of mass and friction is a quarter of the extremes, so one that never works must not pass."""


@gate("randomisation-provenance")
def randomisation_provenance(reconciled: Reconciliation, ledger: Ledger) -> Iterator[Finding]:
    axes, facts = {axis.name: axis for axis in reconciled.axes}, {need.name: need for need in reconciled.needs}
    for name in AXES:
        axis, need = axes.get(name), facts.get(name)
        backed = need is None or bool(need.fact and need.fact.validated)
        yield expect(
            bool(axis and axis.source and backed),
            "provenance",
            f"The provenance of {name}",
            axis.provenance if axis and backed else "none",
            "evidence" if need else "policy_default",
            problem=f"No validated record gives a range for {name}.",
            fix=need.fix if need else "Declare it under `scene` in the request.",
        )
        if axis and axis.recorded:
            yield expect(
                axis.recorded[0] <= axis.range[0] <= axis.range[1] <= axis.recorded[1],
                "within-record",
                f"The training range of {name}",
                "{:g} to {:g}".format(*axis.range),
                "{:g} to {:g}".format(*axis.recorded),
                problem=f"The training range of {name} goes beyond what {axis.source} supports.",
                fix=f"Narrow randomisation.{name}, or attest a wider range.",
            )
    for scripted in ledger.every(ScriptedEpisodes).values():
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
