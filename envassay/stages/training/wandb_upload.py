"""Logs a trained seed's curve again, so that an outage of W&B costs no training."""

from envassay.manifests.evidence.learning import TrainedPolicy, WandbPlan, WandbUpload
from envassay.manifests.store.conditions import any_subject
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.stage import Job, stage


def _did_not_arrive(ledger: Ledger, seed: Scope) -> bool:
    trained = ledger.require(TrainedPolicy, seed)
    return trained.wandb_steps != trained.steps


@stage("wandb-upload", per="seed", when=_did_not_arrive, on=any_subject)
def wandb_upload(job: Job, trained: TrainedPolicy, plan: WandbPlan) -> WandbUpload:
    from envassay.learning.tracking import tracked_run

    config = trained.model_dump(mode="json", include={"seed", "backend", "strategy", "worlds", "policy"})
    with tracked_run(plan.model_copy(update={"group": trained.wandb_group}), job.seed, config, job.out) as tracked:
        for point in trained.curve:
            tracked.log(point)
    return WandbUpload(policy=trained.policy, steps=tracked.delivered_steps)
