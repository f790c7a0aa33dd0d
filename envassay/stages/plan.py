"""Fixes, before anything is trained, how it will be logged and which episodes will judge it."""

from envassay.manifests.design import EvaluationDesign, ProbeDesign, RuntimeDesign, Scene, TrainingDesign
from envassay.manifests.learning import CurvePoint, EpisodeList, WandbPlan
from envassay.manifests.variants import held_out_variants
from envassay.stages.stage import Job, stage

# Past every seed that a request can give to training, so that no evaluation stream is also a training stream.
EVALUATION_SEEDS = 2**31


@stage("wandb-plan")
def wandb_plan(job: Job, design: TrainingDesign) -> WandbPlan:
    return WandbPlan(
        status=design.wandb.mode,
        project=design.wandb.project,
        entity=design.wandb.entity,
        group=design.name[:100],
        metrics=[name for name in CurvePoint.model_fields if name != "steps"],
    )


@stage("episode-list")
def episode_list(
    job: Job, scene: Scene, design: EvaluationDesign, runtime: RuntimeDesign, probe: ProbeDesign
) -> EpisodeList:
    return EpisodeList(
        variants=held_out_variants(scene.axes),
        episodes_per_variant=design.protocol.episodes_per_variant,
        seed=EVALUATION_SEEDS + probe.seed,
        seeds=runtime.seeds,
        resamples=design.protocol.resamples,
    )
