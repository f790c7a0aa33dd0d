"""Trains one seed from scratch on the environment's own reward."""

from envassay.manifests.design import ObservationDesign, RewardDesign, Scene, TrainingDesign
from envassay.manifests.evidence import Health
from envassay.manifests.learning import CurvePoint, TrainedPolicy, WandbPlan
from envassay.stages.stage import Job, stage


@stage("train", per="seed")
def train(
    job: Job,
    scene: Scene,
    rewards: RewardDesign,
    observations: ObservationDesign,
    design: TrainingDesign,
    plan: WandbPlan,
) -> TrainedPolicy:
    from envassay.learning import training
    from envassay.learning.tracking import tracked_run

    settings = design.training
    blueprint = job.blueprint(scene, settings.gamma)
    terms = blueprint.rewards(rewards), blueprint.observations(observations)
    env = blueprint.environment(design.worlds, *terms, grasp_starts=settings.grasp_starts)
    rehearsal = blueprint.environment(training.REHEARSAL_WORLDS, observations=blueprint.observations(observations))
    config = {
        "seed": job.seed,
        "backend": job.backend,
        "scene": scene.content_digest(),
        **settings.model_dump(mode="json"),
    }
    with tracked_run(plan, job.seed, config, job.out) as run:

        def log(point: CurvePoint) -> None:
            run.log(point.model_dump(), step=point.steps, commit=True)
            job.report(f"{point.steps:,} of at most {settings.steps:,} steps, {point.success:.0%} success")

        trained = training.train(env, rehearsal, settings, job.seed, log)
        logged_steps = run.summary["steps"]
    return TrainedPolicy(
        backend=job.backend,
        health=Health.total([env.health(), rehearsal.health()]),
        seed=job.seed,
        policy=job.store.put(trained.policy),
        worlds=env.worlds,
        steps=trained.curve[-1].steps,
        stopped_early=trained.stopped_early,
        curve=trained.curve,
        cells_visited=trained.cells_visited,
        wandb_group=plan.group,
        wandb_steps=logged_steps,
    )
