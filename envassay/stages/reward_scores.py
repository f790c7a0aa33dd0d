"""Scores the reward on the scripted episodes."""

from envassay.manifests.design import ProbeDesign, RewardDesign, Scene
from envassay.manifests.evidence import ScriptedEpisodes
from envassay.manifests.rewards import RewardScores
from envassay.stages.stage import Job, stage


@stage("reward-scores", per="backend")
def reward_scores(
    job: Job, scene: Scene, design: RewardDesign, episodes: ScriptedEpisodes, probe: ProbeDesign
) -> RewardScores:
    from envassay.probes.reward_audit import audit_rewards

    return audit_rewards(job.blueprint(scene, probe.gamma), design, episodes)
