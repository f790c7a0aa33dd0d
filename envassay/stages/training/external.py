"""Gives an external project its policies: by training through the bridge, or from the request's checkpoints."""

from typing import Any

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.learning import CurvePoint, TrainedPolicy
from envassay.manifests.evidence.mutations import CurriculumRun
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.external import CheckpointDesign, Identity, LearnerDesign, NetworkDesign, SubjectDesign
from envassay.manifests.store.conditions import lists_checkpoints, trains_externally
from envassay.stages.outside import running
from envassay.stages.stage import Job, stage
from envassay.stages.training.plan import plan_for

NO_CONTEXTS: dict[str, Any] = {
    "cells_visited": (),
    "seen": {},
    "curriculum": CurriculumRun(episodes=0),
    "encoder_errors": {},
}
"""An external environment draws its own contexts, so there are none of ours to account for."""


@stage("train", per="seed", on=trains_externally, shares_cores=True)
def train_outside(
    job: Job, design: SubjectDesign, identity: Identity, learner: LearnerDesign, network: NetworkDesign
) -> TrainedPolicy:
    from envassay.learning.bridged_worlds import BridgedWorlds
    from envassay.learning.checkpoints import Checkpoints
    from envassay.learning.external_training import train_external
    from envassay.learning.tracking import tracked_run
    from envassay.subjects.external.networks import policy_columns

    settings = learner.training
    plan = plan_for(learner.wandb, job.project_name)
    config = {"seed": job.seed, "target": design.environment.target, **settings.model_dump(mode="json")}
    teacher = design.policy if settings.strategy.startswith("imitation") else None
    with running(job, design) as subject, running(job, design, log="-trials") as examiner:
        subject.open()
        examiner.open()
        examiner.progress = lambda _: None
        worlds = BridgedWorlds(subject, learner.worlds, policy_columns(subject, network.observations), teacher)
        with tracked_run(plan, job.seed, config, job.out) as tracked:

            def log(point: CurvePoint) -> None:
                tracked.log(point)
                job.report(f"{point.steps:,} of at most {settings.steps:,} steps, {point.success:.0%} success")

            trained = train_external(worlds, examiner, settings, job.seed, log, Checkpoints(job.checkpoint))
        loaded = subject.loaded().beyond(identity.files) | examiner.loaded().beyond(identity.files)
    return TrainedPolicy(
        backend="external",
        health=Health.total([worlds.health(), examiner.take_health()]),
        seed=job.seed,
        strategy=settings.strategy,
        policy=job.store.put(trained.policy),
        steps=trained.curve[-1].steps,
        worlds=worlds.worlds,
        stopped_early=trained.stopped_early,
        resumed_at=trained.resumed_at,
        curve=trained.curve,
        wandb_group=plan.group,
        wandb_steps=tracked.delivered_steps,
        starts=job.store.put(b"".join(sorted(worlds.starts))),
        loaded=loaded,
        **NO_CONTEXTS,
    )


@stage("checkpoint", per="seed", on=lists_checkpoints)
def checkpoint(job: Job, design: CheckpointDesign) -> TrainedPolicy:
    source = design.checkpoint.policy
    policy = source.encode()
    notes: list[str] = []
    if design.file:
        policy, notes = _imported(job, design, design.file)
    return TrainedPolicy(
        backend="external",
        health=Health(steps=0, flags={}),
        seed=job.seed,
        strategy="checkpoint" if design.file else "code",
        policy=job.store.put(policy),
        source=source,
        # A file that needed no conversion is one of ours, whose actions lie between -1 and 1.
        native_actions=bool(notes),
        notes=notes,
        steps=0,
        worlds=0,
        stopped_early=False,
        curve=(),
        wandb_group="",
        wandb_steps=0,
        **NO_CONTEXTS,
    )


def _imported(job: Job, design: CheckpointDesign, digest: str) -> tuple[bytes, list[str]]:
    from envassay.policies.importing.checkpoint import import_stored

    checkpoint = design.checkpoint
    try:
        return import_stored(job.store, checkpoint.policy, digest, design.companions, checkpoint.activation)
    except InputError as error:
        raise InputError(job.folder / folders.REQUEST, f"checkpoints.{job.seed}", error.message) from None
