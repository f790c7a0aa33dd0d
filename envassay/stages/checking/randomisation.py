"""Reads the randomised values back."""

from envassay.manifests.evidence.simulation import RandomisationEvidence
from envassay.manifests.inputs.design import Oracle, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("randomisation", per="backend")
def randomisation(job: Job, scene: Scene, oracle: Oracle, probe: ProbeDesign) -> RandomisationEvidence:
    from envassay.probes.built.randomisation import probe_randomisation

    return probe_randomisation(job.blueprint(scene, probe.gamma, stand_in=oracle.trained), probe.seed)
