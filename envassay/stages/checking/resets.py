"""Samples resets, those that training starts near the grasp included."""

import math
from functools import partial

from envassay.manifests.evidence.simulation import ResetEvidence
from envassay.manifests.inputs.design import ProbeDesign, Scene
from envassay.manifests.inputs.request import ResetDesign
from envassay.stages.stage import Job, stage

RESETS = 128
RESETS_OF_EACH_KIND = 48
MOST_RESETS = 512


@stage("resets", per="backend")
def resets(job: Job, scene: Scene, design: ResetDesign, probe: ProbeDesign) -> ResetEvidence:
    from envassay.probes.built.resets import built_resets

    blueprint = job.blueprint(scene, probe.gamma)
    worlds = _resets_needed(design.grasp_starts)
    return built_resets(blueprint, partial(blueprint.environment, worlds, grasp_starts=design.grasp_starts), probe.seed)


def _resets_needed(grasp_starts: float) -> int:
    """Sample more where one kind of start is rare, so that the other does not crowd it out."""
    if grasp_starts == 0:
        return RESETS
    rarer = min(grasp_starts, 1 - grasp_starts)
    return max(RESETS, math.ceil(min(RESETS_OF_EACH_KIND / rarer, MOST_RESETS)))
