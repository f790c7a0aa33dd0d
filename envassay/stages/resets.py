"""Samples resets, those that training starts near the grasp included."""

from envassay.manifests.design import ProbeDesign, Scene
from envassay.manifests.evidence import ResetEvidence
from envassay.stages.stage import Job, stage

RESETS = 128


@stage("resets", per="backend")
def resets(job: Job, scene: Scene, probe: ProbeDesign) -> ResetEvidence:
    from envassay.probes.resets import probe_resets

    blueprint = job.blueprint(scene)
    env = blueprint.environment(RESETS, grasp_starts=0.4)
    return probe_resets(env, blueprint.behaviour.goal, job.backend, probe.seed)
