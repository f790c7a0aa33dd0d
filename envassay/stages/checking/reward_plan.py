"""Plans on the reward, and on each of its bonuses alone."""

from envassay.manifests.evidence.rewards import RewardPlans, RewardScores
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.inputs.design import ProbeDesign, RewardDesign, Scene
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.stage import Job, stage


def _is_finite(ledger: Ledger, backend: Scope) -> bool:
    return not any(term.not_finite for term in ledger.require(RewardScores, backend).terms)


@stage("reward-plan", per="backend", when=_is_finite, rank=55)
def reward_plan(
    job: Job, scene: Scene, design: RewardDesign, scripted: ScriptedEpisodes, scores: RewardScores, probe: ProbeDesign
) -> RewardPlans:
    from envassay.probes.built.planning import Bench, plan_rewards

    blueprint = job.blueprint(scene, probe.gamma, stand_in=scripted.stand_in)
    return plan_rewards(Bench(blueprint, design, probe.seed, job.report), scores)
