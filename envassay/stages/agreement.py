"""Compares each further backend with the first, step by step."""

from envassay.manifests.design import ProbeDesign, Scene
from envassay.manifests.evidence import BackendAgreement
from envassay.stages.stage import Job, stage


@stage("agreement", per="other backend")
def agreement(job: Job, scene: Scene, probe: ProbeDesign) -> BackendAgreement:
    from envassay.probes.agreement import probe_agreement

    return probe_agreement(job.blueprint(scene, backend=job.first_backend), job.blueprint(scene), probe.seed)
