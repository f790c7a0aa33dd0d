"""All gates, in the order of a report. A release names the set that judged it."""

from envassay.gates.backend_agreement import backend_agreement
from envassay.gates.baselines import baselines
from envassay.gates.card import card
from envassay.gates.collision_fidelity import collision_fidelity
from envassay.gates.curriculum import curriculum
from envassay.gates.episode_integrity import episode_integrity
from envassay.gates.evaluation import evaluation
from envassay.gates.evidence_rule import evidence_rule
from envassay.gates.feasibility import feasibility
from envassay.gates.gate import GATE_SET, Phase
from envassay.gates.identifiability import identifiability
from envassay.gates.lineage import lineage
from envassay.gates.observations import observations
from envassay.gates.randomisation_provenance import randomisation_provenance
from envassay.gates.randomisation_realised import randomisation_realised
from envassay.gates.reachability import reachability
from envassay.gates.reconciliation import reconciliation
from envassay.gates.reset_feasibility import reset_feasibility
from envassay.gates.review import review
from envassay.gates.reward_audit import reward_audit
from envassay.gates.runtime_binding import runtime_binding
from envassay.gates.safety import safety
from envassay.gates.sim_health import sim_health
from envassay.gates.success_audit import success_audit
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.store.ledger import Ledger

GATES = (
    lineage,
    reconciliation,
    runtime_binding,
    reachability,
    collision_fidelity,
    reset_feasibility,
    baselines,
    success_audit,
    reward_audit,
    evidence_rule,
    randomisation_provenance,
    randomisation_realised,
    identifiability,
    episode_integrity,
    observations,
    sim_health,
    safety,
    backend_agreement,
    feasibility,
    curriculum,
    evaluation,
    card,
    review,
)


def judge_all(ledger: Ledger, phase: Phase, gate_set: int = GATE_SET) -> list[GateResult]:
    return [
        gate.judge(ledger, backend, gate_set)
        for gate in GATES
        if gate.since <= gate_set and phase in (gate.phase, "run")
        for backend in (ledger.backends if gate.per_backend else (None,))
    ]
