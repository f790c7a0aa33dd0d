"""Scores the reward on the scripted episodes."""

from envassay.manifests.evidence.rewards import RewardScores
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.inputs.design import ProbeDesign, RewardDesign, Scene
from envassay.stages.stage import Job, stage


@stage("reward-scores", per="backend", rank=40)
def reward_scores(
    job: Job, scene: Scene, design: RewardDesign, episodes: ScriptedEpisodes, probe: ProbeDesign
) -> RewardScores:
    from envassay.probes.built.reward_audit import audit_rewards

    return audit_rewards(job.blueprint(scene, probe.gamma), design, episodes)
