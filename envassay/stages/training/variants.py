"""Runs the oracle on the variants of the pool for replay, and on those of the proxy audit."""

from envassay.manifests.evidence.mutations import ProxyList, VariantPool, Variants, point_variant
from envassay.manifests.inputs.design import CurriculumDesign, ObservationDesign, Oracle, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


@stage("variant-pool", per="first backend")
def variant_pool(
    job: Job, scene: Scene, observations: ObservationDesign, design: CurriculumDesign, probe: ProbeDesign
) -> VariantPool:
    if not design.curriculum.replays:
        return VariantPool(checks=())
    from envassay.probes.built.variants import check_variants, drawn_points, sees_images

    blueprint = job.blueprint(scene, probe.gamma)
    points = drawn_points(scene, design.curriculum.pool, probe.seed)
    pool = [point_variant(f"pool-{number}", point, scene.mjcf) for number, point in enumerate(points, 1)]
    return VariantPool(checks=check_variants(blueprint, pool, sees_images(blueprint, observations), probe.seed))


@stage("proxy-list", per="first backend")
def proxy_list(job: Job, scene: Scene, ends: Variants, oracle: Oracle, probe: ProbeDesign) -> ProxyList:
    from envassay.probes.built.proxies import list_proxies

    return list_proxies(job.blueprint(scene, probe.gamma, stand_in=oracle.trained), ends.images, probe.seed)
