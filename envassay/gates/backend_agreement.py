"""From the same states and actions each backend agrees with `mujoco`, and so does the oracle's success."""

from collections.abc import Iterator

from envassay.gates.findings import at_most
from envassay.gates.gate import GateSet, NotApplicable, NotChecked, gate
from envassay.manifests.evidence.simulation import REFERENCE_BACKEND, BackendAgreement, ScriptedEpisodes
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Backend
from envassay.manifests.store.conditions import built, without_oracle
from envassay.manifests.store.ledger import Ledger

FIX = "Lower runtime.dt, or set runtime.backends to [mujoco]."


@gate("backend-agreement", rank=180, waits=without_oracle, on=built, asks="whether another physics engine agrees")
def backend_agreement(ledger: Ledger, limits: Thresholds, gate_set: GateSet) -> Iterator[Finding]:
    # Gate set 1 compared only the declared backends, so Warp on its own was compared with nothing.
    reference = REFERENCE_BACKEND if gate_set >= 2 else ledger.backends[0]
    others = [backend for backend in ledger.backends if backend != reference]
    if not others:
        raise NotApplicable(f"Only {reference} is declared.")
    for other in others:
        stepped = ledger.find(BackendAgreement, other)
        if stepped is None or stepped.reference != reference or not stepped.gaps:
            raise NotChecked(f"{reference} and {other} did not both run.")
        reference_rate = stepped.reference_success if gate_set >= 2 else _oracle_rate(ledger, reference)
        other_rate = _oracle_rate(ledger, other) if stepped.other_success is None else stepped.other_success
        if reference_rate is None or other_rate is None:
            raise NotChecked(f"The oracle did not run on both {reference} and {other}.")

        for quantity, gap in stepped.gaps.items():
            what = f"The gap in {quantity} between {reference} and {other} after one step (95th percentile)"
            yield at_most("step", what, gap, limits.max_backend_gap, unit="m", fix=FIX)
        what = f"The gap in the oracle's success rate between {reference} and {other}"
        yield at_most("oracle-success", what, abs(reference_rate - other_rate), 1 - limits.min_oracle_success, fix=FIX)


def _oracle_rate(ledger: Ledger, backend: Backend) -> float | None:
    scripted = ledger.find(ScriptedEpisodes, backend)
    if scripted is None:
        return None
    oracle = scripted.policy("oracle")
    return oracle.successes / oracle.episodes
