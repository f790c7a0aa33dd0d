"""Finds the nearest weights under which no recorded episode is an exploit."""

from envassay.manifests.evidence.rewards import ExploitSearch, RewardPlans, RewardRepair, RewardScores
from envassay.stages.stage import Job, stage


@stage("reward-repair", per="backend", rank=65)
def reward_repair(job: Job, scores: RewardScores, plans: RewardPlans, search: ExploitSearch) -> RewardRepair:
    from envassay.probes.attack.repair import repair_weights

    return repair_weights(scores, plans, search)
