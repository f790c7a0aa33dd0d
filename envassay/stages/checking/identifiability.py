"""Decides, in adaptive mode, which axes an encoder may estimate."""

from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.inputs.design import AdaptationDesign, ObservationDesign, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("identifiability", per="first backend")
def identifiability(
    job: Job, scene: Scene, observations: ObservationDesign, design: AdaptationDesign, probe: ProbeDesign
) -> Identifiability:
    if design.adaptation.mode == "robust":
        return Identifiability(requested="robust")
    from envassay.probes.built.identifiability import audit_identifiability

    return audit_identifiability(job.blueprint(scene, probe.gamma), observations, probe.seed)
