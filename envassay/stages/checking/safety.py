"""Tries each safety monitor with a load of known size."""

from envassay.manifests.evidence.safety import SafetyEvidence
from envassay.manifests.inputs.design import ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("safety", per="backend")
def safety(job: Job, scene: Scene, probe: ProbeDesign) -> SafetyEvidence:
    from envassay.probes.built.safety import probe_safety

    return probe_safety(job.blueprint(scene, probe.gamma).plain(), probe.seed)
