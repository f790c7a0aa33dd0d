"""Each iteration of a reward leaves a proposal, its evidence and a report in out/proposals/."""

from collections.abc import Sequence
from pathlib import Path

from envassay.manifests.evidence.rewards import (
    ExploitSearch,
    ProposalEvidence,
    RewardPlans,
    RewardProposal,
    RewardScores,
)
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.design import RewardDesign, RobotFiles
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.outcome import all_promote
from envassay.pipeline.project import Project
from envassay.pipeline.reports import write_report

REWARD_GATES = ("baselines", "reward-audit", "evidence-rule")
REWARD_RECORDS = (RewardScores, RewardPlans, ExploitSearch)


def record_engineers_proposal(project: Project, results: Sequence[GateResult]) -> None:
    if project.ledger.every(RewardScores):
        design = project.ledger.require(RewardDesign)
        safety = project.ledger.require(RobotFiles).safety
        proposal = RewardProposal(
            author="engineer", rewards=design.terms, code=design.code, rationale="", safety=safety.content_digest()
        )
        record_proposal(project, proposal, results)


def record_proposal(
    project: Project, proposal: RewardProposal, results: Sequence[GateResult], error: str | None = None
) -> tuple[Path, ProposalEvidence]:
    ledger = project.ledger
    gates = [result for result in results if result.id in REWARD_GATES]
    evidence = ProposalEvidence(
        proposal=proposal.content_digest(),
        status="error" if error else "review_required" if all_promote(gates) else "failed",
        error=error,
        gates=gates,
        records={name: ledger.digests[name] for kind in REWARD_RECORDS for name in ledger.every(kind)},
    )
    folder = project.out / "proposals" / evidence.content_digest()[:12]
    if not (folder / "evidence.json").exists():
        status = {"error": "incomplete", "failed": "blocked", "review_required": "proposal"}[evidence.status]
        write_report(project, folder / "report.html", status, gates, error)
        write_atomically(folder / "proposal.json", proposal.to_bytes())
        write_atomically(folder / "evidence.json", evidence.to_bytes())
    return folder, evidence
