"""A reviewer approved exactly this evidence, and training was logged as the W&B plan says."""

from collections.abc import Iterator

from envassay.gates.findings import equal, expect
from envassay.gates.gate import (
    GateSet,
    NotChecked,
    gate,
)
from envassay.manifests.evidence.learning import TrainedPolicy, WandbPlan, WandbUpload
from envassay.manifests.evidence.release import Decision
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.store.ledger import Ledger

UPLOAD = "Once W&B answers, run with `--rerun wandb-upload`, which trains nothing."


@gate("review", rank=230, phase="run")
def review(plan: WandbPlan, decision: Decision | None, ledger: Ledger, gate_set: GateSet) -> Iterator[Finding]:
    if decision is None:
        raise NotChecked("No reviewer has signed a decision on this evidence.")
    fix = "Run with `--rerun train`."
    yield equal("wandb-plan", "The W&B plan's status", plan.status, ledger.settings.wandb.mode, fix=fix)
    for trained in ledger.every(TrainedPolicy).values():
        # A project that was renamed keeps its policies, and the card names the group that holds them.
        in_group = gate_set >= 2 or trained.wandb_group == plan.group
        logged = trained.wandb_steps if in_group else 0
        upload = ledger.find(WandbUpload, trained.seed)
        if upload and upload.policy == trained.policy:
            logged = upload.steps
        yield equal("wandb-plan", f"The steps of seed {trained.seed} in W&B", logged, trained.steps, fix=UPLOAD)
    yield equal(
        "evidence",
        "The evidence that was reviewed",
        decision.evidence,
        ledger.content_digest(Decision),
        problem="The evidence has changed since the decision.",
        fix="Review it again.",
    )
    for rejection in decision.overruled:
        yield equal(
            "overruled",
            f"The reason for overruling {rejection.reviewer}",
            "given" if decision.reason.strip() else "absent",
            "given",
            problem=f"{rejection.reviewer} rejected this evidence, and the approval gives no reason.",
            fix="Approve with --overrule --reason TEXT.",
        )
    yield expect(
        decision.decision == "approve",
        "decision",
        f"The decision of {decision.reviewer}",
        decision.decision,
        "approve",
        problem=f"{decision.reviewer} rejected this evidence: {decision.reason}",
        fix="Change the project to meet the reviewer's reason, and run again.",
    )
