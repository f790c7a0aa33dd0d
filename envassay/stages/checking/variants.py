"""Runs the oracle on single variants at the ends of the axes."""

from envassay.manifests.evidence.mutations import Variants
from envassay.manifests.inputs.design import ObservationDesign, Oracle, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("variants", per="first backend")
def variants(job: Job, scene: Scene, observations: ObservationDesign, oracle: Oracle, probe: ProbeDesign) -> Variants:
    from envassay.probes.built.variants import axis_ends, check_variants, sees_images

    blueprint = job.blueprint(scene, probe.gamma, stand_in=oracle.trained)
    images = sees_images(blueprint, observations)
    return Variants(images=images, checks=check_variants(blueprint, axis_ends(scene), images, probe.seed))
