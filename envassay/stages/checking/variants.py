"""Runs the oracle on single variants: the ends of the axes, the pool for replay, and those of the proxy audit."""

from envassay.manifests.evidence.mutations import ProxyList, VariantPool, Variants, point_variant
from envassay.manifests.inputs.design import CurriculumDesign, ObservationDesign, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("variants", per="first backend")
def variants(job: Job, scene: Scene, observations: ObservationDesign, probe: ProbeDesign) -> Variants:
    from envassay.probes.built.variants import axis_ends, check_variants, sees_images

    blueprint = job.blueprint(scene, probe.gamma)
    images = sees_images(blueprint, observations)
    return Variants(images=images, checks=check_variants(blueprint, axis_ends(scene), images, probe.seed))


@stage("variant-pool", per="first backend")
def variant_pool(job: Job, scene: Scene, design: CurriculumDesign, ends: Variants, probe: ProbeDesign) -> VariantPool:
    if not design.curriculum.replays:
        return VariantPool(checks=())
    from envassay.probes.built.variants import check_variants, drawn_points

    points = drawn_points(scene, design.curriculum.pool, probe.seed)
    pool = [point_variant(f"pool-{number}", point, scene.mjcf) for number, point in enumerate(points, 1)]
    return VariantPool(checks=check_variants(job.blueprint(scene, probe.gamma), pool, ends.images, probe.seed))


@stage("proxy-list", per="first backend")
def proxy_list(job: Job, scene: Scene, ends: Variants, probe: ProbeDesign) -> ProxyList:
    from envassay.probes.built.proxies import list_proxies

    return list_proxies(job.blueprint(scene, probe.gamma), ends.images, probe.seed)
