"""The manifest's summary of a release's records."""

from collections.abc import Sequence

from envassay.gates.feasibility import axis_intervals
from envassay.gates.gate_set import unassessed
from envassay.gates.proxy_audit import proxy_rates
from envassay.manifests.evidence.learning import Evaluation, PolicyEpisodes, WandbPlan
from envassay.manifests.evidence.mutations import ProxyList
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.evidence.release import (
    Contracts,
    Decision,
    EnvironmentSummary,
    ExternalSummary,
)
from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.evidence.safety import FAILURES
from envassay.manifests.evidence.simulation import ObservationEvidence, RuntimeIdentity
from envassay.manifests.evidence.survey import Survey, TrainedAttack
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.design import Reconciliation, Scene
from envassay.manifests.inputs.distribution import Admissibility, ContextPrior, TrainingDistribution
from envassay.manifests.inputs.external import ExternalRequest, Identity
from envassay.manifests.store.ledger import Ledger


def describe_environment(
    ledger: Ledger, version: str, gate_set: int, results: Sequence[GateResult]
) -> EnvironmentSummary | ExternalSummary:
    if ledger.subject == "built":
        return _describe_built(ledger, version, gate_set, results)
    return _describe_external(ledger, version, gate_set, results)


def whole_gates_unassessed(ledger: Ledger, gate_set: int) -> list[str]:
    return list(dict.fromkeys(question.gate for question in unassessed(ledger, gate_set) if question.whole_gate))


def _describe_external(ledger: Ledger, version: str, gate_set: int, results: Sequence[GateResult]) -> ExternalSummary:
    request = ledger.require(ExternalRequest)
    survey = ledger.require(Survey)
    attack = (ledger.find(TrainedAttack) or survey).evidence.attack
    return ExternalSummary(
        envassay_version=version,
        gate_set=gate_set,
        profile=request.profile,
        unassessed=whole_gates_unassessed(ledger, gate_set),
        thresholds=request.thresholds,
        intended=request.intended,
        gates=results,
        environment=request.environment,
        identity=ledger.digests[Identity.__name__],
        versions=ledger.require(Identity).versions,
        description=survey.evidence.description,
        objective=request.objective,
        reference=attack.reference if attack else None,
        ranges=request.ranges,
        safety=request.safety,
        evaluation=ledger.require(Evaluation),
        wandb=ledger.require(WandbPlan),
        commands=ledger.require(Contracts),
        decision=ledger.require(Decision),
    )


def _describe_built(ledger: Ledger, version: str, gate_set: int, results: Sequence[GateResult]) -> EnvironmentSummary:
    request = ledger.request
    scene = ledger.require(Scene)
    backend = ledger.backends[0]
    audit = ledger.require(Identifiability)
    return EnvironmentSummary(
        envassay_version=version,
        task=request.task,
        embodiment=scene.embodiment.name,
        gate_set=gate_set,
        thresholds=request.thresholds,
        gates=results,
        runtime=[ledger.require(RuntimeIdentity, name) for name in ledger.backends],
        action=request.action,
        plan=scene.plan,
        sensors=ledger.require(ObservationEvidence, backend).sensors,
        sources={need.name: need.fact.source for need in ledger.require(Reconciliation).needs if need.fact},
        terminations=("success", "time_out", *FAILURES, *scene.terminations),
        rewards={term.name: term.declared for term in ledger.require(RewardScores, backend).terms},
        success=request.success,
        safety=scene.safety,
        adaptation_mode="adaptive" if audit.adapted else "robust",
        identifiability=audit,
        context_prior=ledger.require(ContextPrior),
        admissibility=ledger.require(Admissibility),
        randomisation=ledger.require(TrainingDistribution),
        feasibility=axis_intervals(ledger),
        curriculum=request.curriculum,
        strategy=request.training.strategy,
        proxy_audit=proxy_rates(ledger.require(ProxyList), list(ledger.every(PolicyEpisodes).values())),
        evaluation=ledger.require(Evaluation),
        wandb=ledger.require(WandbPlan),
        commands=ledger.require(Contracts),
        decision=ledger.require(Decision),
    )
