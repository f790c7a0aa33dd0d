"""The commands that repeat the smoke test, the training and the evaluation."""

from envassay.manifests.evidence.learning import WandbPlan
from envassay.manifests.evidence.release import Contract, Contracts
from envassay.manifests.inputs.design import InputDigest, RuntimeDesign
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.conditions import any_subject
from envassay.manifests.store.ledger import Backends
from envassay.stages.stage import Job, stage


@stage("contracts", on=any_subject)
def contracts(job: Job, inputs: InputDigest, backends: Backends, runtime: RuntimeDesign, plan: WandbPlan) -> Contracts:
    def contract(command: str) -> Contract:
        flags = [part for backend in backends.names for part in ("--backend", backend)]
        argv = ["envassay", command, ".", *flags, "--expect", inputs.value]
        return Contract(argv=argv, argv_digest=sha256(canonical_json(argv)))

    return Contracts(
        environment=inputs.value,
        seeds=runtime.seeds,
        wandb_project=plan.project,
        smoke=contract("smoke"),
        train=contract("train"),
        evaluate=contract("evaluate"),
    )
