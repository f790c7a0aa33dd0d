"""Trains one seed from scratch."""

from functools import partial

from envassay.manifests.evidence.learning import CurvePoint, TrainedPolicy
from envassay.manifests.evidence.mutations import VariantPool
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.inputs.design import (
    AdaptationDesign,
    CurriculumDesign,
    ObservationDesign,
    RewardDesign,
    Scene,
    TrainingDesign,
)
from envassay.stages.stage import Job, stage
from envassay.stages.training.plan import plan_for


@stage("train", per="seed", shares_cores=True)
def train(
    job: Job,
    scene: Scene,
    rewards: RewardDesign,
    observations: ObservationDesign,
    design: TrainingDesign,
    course: CurriculumDesign,
    pool: VariantPool,
    adapting: AdaptationDesign,
    audit: Identifiability,
) -> TrainedPolicy:
    from envassay.learning import training
    from envassay.learning.checkpoints import Checkpoints
    from envassay.learning.tracking import tracked_run
    from envassay.probes.built.variants import check_variants, sees_images

    settings = design.training
    blueprint = job.blueprint(scene, settings.gamma)
    setup = training.Setup(
        *(blueprint, settings, design.worlds, rewards, observations),
        curriculum=course.curriculum,
        pool=pool.checks,
        validate=partial(check_variants, blueprint, images=sees_images(blueprint, observations), seed=job.seed),
        adaptation=adapting.adaptation,
        adapted=audit.adapted,
    )
    config = {
        "seed": job.seed,
        "backend": job.backend,
        "scene": scene.content_digest(),
        **settings.model_dump(mode="json"),
        "parameters": settings.resolved.model_dump(mode="json"),
        "curriculum": course.curriculum.tier,
        "adapted": audit.adapted,
    }
    plan = plan_for(design.wandb, job.project_name)
    with tracked_run(plan, job.seed, config, job.out) as tracked:

        def log(point: CurvePoint) -> None:
            tracked.log(point)
            job.report(f"{point.steps:,} of at most {settings.steps:,} steps, {point.success:.0%} success")

        trained = training.train(setup, job.seed, log, Checkpoints(job.checkpoint))
    return TrainedPolicy(
        **vars(trained) | {"policy": job.store.put(trained.policy)},
        backend=job.backend,
        seed=job.seed,
        strategy=settings.strategy,
        worlds=design.worlds,
        steps=trained.curve[-1].steps,
        wandb_group=plan.group,
        wandb_steps=tracked.delivered_steps,
    )
