"""Reads the randomised values back."""

from envassay.manifests.design import ProbeDesign, Scene
from envassay.manifests.evidence import RandomisationEvidence
from envassay.stages.stage import Job, stage


@stage("randomisation", per="backend")
def randomisation(job: Job, scene: Scene, probe: ProbeDesign) -> RandomisationEvidence:
    from envassay.probes.randomisation import probe_randomisation

    return probe_randomisation(job.blueprint(scene, probe.gamma), probe.seed)
