"""Samples resets, those that training starts near the grasp included."""

import math

from envassay.manifests.evidence.simulation import ResetEvidence
from envassay.manifests.inputs.design import ProbeDesign, Scene
from envassay.manifests.inputs.request import ResetDesign
from envassay.stages.stage import Job, stage

RESETS = 128
RESETS_OF_EACH_KIND = 48
MOST_RESETS = 512


@stage("resets", per="backend")
def resets(job: Job, scene: Scene, design: ResetDesign, probe: ProbeDesign) -> ResetEvidence:
    from envassay.probes.built.resets import probe_resets

    blueprint = job.blueprint(scene, probe.gamma)
    env = blueprint.environment(_resets_needed(design.grasp_starts), grasp_starts=design.grasp_starts)
    return probe_resets(env, blueprint.behaviour.goal, job.backend, probe.seed)


def _resets_needed(grasp_starts: float) -> int:
    """Sample more where one kind of start is rare, so that the other does not crowd it out."""
    if grasp_starts == 0:
        return RESETS
    rarer = min(grasp_starts, 1 - grasp_starts)
    return max(RESETS, math.ceil(min(RESETS_OF_EACH_KIND / rarer, MOST_RESETS)))
