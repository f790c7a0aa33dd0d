"""Searches for an exploit that the scripts and the planner do not cover, and improves the reference if there is one."""

from envassay.manifests.evidence.rewards import ExploitSearch, RewardPlans, RewardScores
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.inputs.design import ProbeDesign, RewardDesign, Scene
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.stage import Job, stage


def _has_reference(ledger: Ledger, backend: Scope) -> bool:
    """Say whether a search has an oracle success to beat."""
    return any(policy.best for policy in ledger.require(RewardScores, backend).policies)


@stage("reward-search", per="backend", when=_has_reference, rank=60)
def reward_search(
    job: Job,
    scene: Scene,
    design: RewardDesign,
    scripted: ScriptedEpisodes,
    scores: RewardScores,
    plans: RewardPlans,
    probe: ProbeDesign,
) -> ExploitSearch:
    from envassay.probes.built.planning import Bench
    from envassay.probes.built.search import search_exploit

    blueprint = job.blueprint(scene, probe.gamma, stand_in=plans.reference or scripted.stand_in)
    return search_exploit(Bench(blueprint, design, probe.seed, job.report), scores, plans)
