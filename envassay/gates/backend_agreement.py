"""From the same states and actions the backends agree, and so does the oracle's success."""

from collections.abc import Iterator

from envassay.gates.gate import NotApplicable, NotChecked, at_most, gate
from envassay.manifests.evidence import BackendAgreement, ScriptedEpisodes
from envassay.manifests.ledger import Ledger
from envassay.manifests.thresholds import Thresholds
from envassay.manifests.verdicts import Finding

FIX = "Lower runtime.dt, or declare only the backend that you will train on."


@gate("backend-agreement")
def backend_agreement(ledger: Ledger, limits: Thresholds) -> Iterator[Finding]:
    first, *others = ledger.backends
    if not others:
        raise NotApplicable(f"Only {first} is declared.")
    for other in others:
        stepped, runs = ledger.find(BackendAgreement, other), [ledger.find(ScriptedEpisodes, b) for b in (first, other)]
        rates = [run.policy("oracle").successes / run.policy("oracle").episodes for run in runs if run]
        if stepped is None or len(rates) < 2:
            raise NotChecked(f"{first} and {other} did not both run.")
        for quantity, gap in stepped.gaps.items():
            what = f"The gap in {quantity} between {first} and {other} after one step (95th percentile)"
            yield at_most("step", what, gap, limits.max_backend_gap, unit="m", fix=FIX)
        what = f"The gap in the oracle's success rate between {first} and {other}"
        yield at_most("oracle-success", what, abs(rates[0] - rates[1]), 1 - limits.min_oracle_success, fix=FIX)
