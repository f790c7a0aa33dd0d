"""Compares a backend with `mujoco`, step by step, whether or not the request declares `mujoco`."""

from envassay.manifests.evidence.simulation import REFERENCE_BACKEND, BackendAgreement
from envassay.manifests.inputs.design import ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("agreement", per="other backend")
def agreement(job: Job, scene: Scene, probe: ProbeDesign) -> BackendAgreement:
    from envassay.probes.built.agreement import probe_agreement

    reference = job.blueprint(scene, probe.gamma, REFERENCE_BACKEND)
    return probe_agreement(reference, job.blueprint(scene, probe.gamma), probe.seed)
