"""Searches for an exploit that the scripts do not cover."""

from envassay.manifests.evidence.rewards import ExploitSearch, RewardScores
from envassay.manifests.inputs.design import ProbeDesign, RewardDesign, Scene
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.stage import Job, stage


def _has_reference(ledger: Ledger, backend: Scope) -> bool:
    """Say whether a search has an oracle success to beat, and returns that are numbers."""
    scores = ledger.require(RewardScores, backend)
    return any(policy.best for policy in scores.policies) and not any(term.not_finite for term in scores.terms)


@stage("reward-search", per="backend", when=_has_reference, rank=60)
def reward_search(
    job: Job, scene: Scene, design: RewardDesign, scores: RewardScores, probe: ProbeDesign
) -> ExploitSearch:
    from envassay.probes.built.search import search_exploit

    return search_exploit(job.blueprint(scene, probe.gamma), design, scores, probe.seed, job.report)
