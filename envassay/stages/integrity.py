"""Checks seeding, resets, time-outs and buffers with twin runs."""

from envassay.manifests.design import ObservationDesign, ProbeDesign, Scene
from envassay.manifests.evidence import IntegrityEvidence
from envassay.stages.stage import Job, stage


@stage("integrity", per="backend")
def integrity(job: Job, scene: Scene, design: ObservationDesign, probe: ProbeDesign) -> IntegrityEvidence:
    from envassay.probes.integrity import probe_integrity

    blueprint = job.blueprint(scene, probe.gamma)
    return probe_integrity(
        lambda worlds: blueprint.environment(worlds, blueprint.rewards(), blueprint.observations(design)),
        blueprint.oracle,
        job.backend,
        probe.seed,
    )
