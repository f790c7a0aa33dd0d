"""What is worth knowing about a reward, and is no fault."""

from collections.abc import Sequence

from envassay.gates.reward_terms import term_range
from envassay.manifests.evidence.rewards import Guidance, RewardPlans, RewardScores
from envassay.manifests.evidence.survey import AuditEvidence, Survey, TrainedAttack
from envassay.manifests.inputs.design import Oracle
from envassay.manifests.store.conditions import found_no_reference
from envassay.manifests.store.ledger import Ledger

NO_GUIDANCE = (
    "The reward gives no guidance at the start: {}. A sparse reward is still sound, but a learner has to meet "
    "success by chance."
)
NEGLIGIBLE = 1e-3
"""Of a term's weight."""


def reward_notes(ledger: Ledger) -> list[str]:
    if attacked := ledger.find(TrainedAttack) or ledger.find(Survey):
        return audit_notes(attacked.evidence)
    if found_no_reference(ledger) and not ledger.find(Oracle):
        return ["No planned episode met the objective, so the reward has not been attacked yet."]
    backend = next(iter(ledger.backends), None)
    scores = ledger.find(RewardScores, backend)
    plans = ledger.find(RewardPlans, backend)
    if not (scores and plans):
        return []
    notes = [] if plans.misleading_term else _guidance_notes(plans.guidance)
    for term in scores.terms:
        most = max(map(abs, term_range(term, plans)))
        if 0 < most < NEGLIGIBLE * term.declared.weight:
            notes.append(f"No script or plan made '{term.name}' pay more than {most:.2g}. A learner may find more.")
    return notes


def audit_notes(evidence: AuditEvidence) -> list[str]:
    attack = evidence.attack
    planning = evidence.planning
    notes = []
    if attack and attack.guidance:
        notes += _guidance_notes([measured for measured in attack.guidance if not measured.leads_away])
    elif planning and planning.episodes and not planning.guided:
        notes.append(NO_GUIDANCE.format("everything that the planner tried earned the same"))
    if attack and planning and planning.problem:
        notes.append(f"The planner did not run. {planning.problem}")
    if evidence.unpaid_terms and planning and (attack or planning.episodes):
        names = ", ".join(f"'{name}'" for name in evidence.unpaid_terms)
        notes.append(f"Nothing has made these reward terms pay, so they have not been attacked: {names}.")
    return notes


def _guidance_notes(guidance: Sequence[Guidance]) -> list[str]:
    if guidance and all(measured.slope <= 1e-9 for measured in guidance):
        return [NO_GUIDANCE.format(f"the oracle's first {guidance[0].steps} steps earn no more than doing nothing")]
    return []
