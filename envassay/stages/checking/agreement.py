"""Compares a backend with `mujoco`, step by step, whether or not the request declares `mujoco`."""

from envassay.manifests.evidence.simulation import REFERENCE_BACKEND, BackendAgreement
from envassay.manifests.inputs.design import Oracle, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("agreement", per="other backend")
def agreement(job: Job, scene: Scene, oracle: Oracle, probe: ProbeDesign) -> BackendAgreement:
    from envassay.probes.built.agreement import probe_agreement

    reference = job.blueprint(scene, probe.gamma, REFERENCE_BACKEND, oracle.trained)
    return probe_agreement(reference, job.blueprint(scene, probe.gamma, stand_in=oracle.trained), probe.seed)
