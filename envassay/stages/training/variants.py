"""Runs the oracle on the variants of the pool for replay, and on those of the proxy audit."""

from envassay.manifests.evidence.mutations import ProxyList, VariantPool, Variants, point_variant
from envassay.manifests.inputs.design import CurriculumDesign, ProbeDesign, Scene
from envassay.stages.stage import Job, stage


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
