"""Fixes, before anything is trained, how it will be logged and which episodes will judge it."""

from envassay.manifests.evidence.learning import CurvePoint, EpisodeList, WandbPlan
from envassay.manifests.evidence.variants import held_out_variants, seed_blocks
from envassay.manifests.inputs.design import EvaluationDesign, Naming, ProbeDesign, RuntimeDesign, Scene, TrainingDesign
from envassay.manifests.inputs.external import LearnerDesign, MonitorDesign, SubjectDesign
from envassay.manifests.inputs.request import Wandb
from envassay.manifests.store.conditions import external
from envassay.stages.stage import Job, stage

# Past every seed that a request can give to training, so that no evaluation stream is also a training stream.
EVALUATION_SEEDS = 2**31


@stage("wandb-plan")
def wandb_plan(job: Job, design: TrainingDesign, naming: Naming) -> WandbPlan:
    return plan_for(design.wandb, naming.name)


def plan_for(wandb: Wandb, name: str) -> WandbPlan:
    return WandbPlan(
        status=wandb.mode,
        project=wandb.project,
        entity=wandb.entity,
        group=name[:100],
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


@stage("wandb-plan", on=external)
def wandb_plan_outside(job: Job, learner: LearnerDesign, naming: Naming) -> WandbPlan:
    return plan_for(learner.wandb, naming.name)


@stage("episode-list", on=external)
def seed_list(
    job: Job,
    subject: SubjectDesign,
    monitors: MonitorDesign,
    design: EvaluationDesign,
    runtime: RuntimeDesign,
    probe: ProbeDesign,
) -> EpisodeList:
    from envassay.subjects.external.seeds import HELD_OUT_SEEDS

    axes = [declared.axis(name) for name, declared in monitors.ranges.items()]
    return EpisodeList(
        variants=seed_blocks(),
        episodes_per_variant=design.protocol.episodes_per_variant,
        seed=HELD_OUT_SEEDS + probe.seed,
        seeds=runtime.seeds,
        resamples=design.protocol.resamples,
        pass_mark=subject.objective.least_success,
        measured_axes=[axis for axis in axes if axis.varies],
    )
