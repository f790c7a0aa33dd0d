"""Checks seeding, resets, time-outs, buffers, rewards and leaks with twin runs of the whole environment."""

from envassay.manifests.evidence.simulation import IntegrityEvidence
from envassay.manifests.inputs.design import ObservationDesign, ProbeDesign, RewardDesign, Scene
from envassay.stages.stage import Job, stage


@stage("integrity", per="backend")
def integrity(
    job: Job, scene: Scene, rewards: RewardDesign, observations: ObservationDesign, probe: ProbeDesign
) -> IntegrityEvidence:
    from envassay.probes.built.integrity import built_integrity

    return built_integrity(job.blueprint(scene, probe.gamma), rewards, observations, probe.seed)
