"""The proposal loop: ask, probe, and send a failure back with the probes' output."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from envassay.cards.results import attack_table
from envassay.commands.check import check
from envassay.commands.proposer import ProposerError, ask, catalogue
from envassay.gates.gate_set import judge_all
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.rewards import ProposalEvidence, RewardProposal, RewardScores
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.design import Reconciliation, RewardDesign, RobotFiles
from envassay.manifests.inputs.terms import RewardTerm
from envassay.manifests.record import Backend
from envassay.manifests.store.ledger import Ledger
from envassay.pipeline import graph
from envassay.pipeline.locks import exclusive
from envassay.pipeline.outcome import Outcome, all_promote
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project, open_project
from envassay.pipeline.proposal_records import REWARD_GATES, record_proposal
from envassay.pipeline.runner import InProcess, Runner


class Proposed(Outcome):
    proposals: tuple[str, ...] = ()
    """The folder of each round."""
    rewards: dict[str, dict[str, Any]] | None = None
    """The block for request.yaml that passed."""


def request_block(rewards: Mapping[str, RewardTerm]) -> dict[str, dict[str, Any]]:
    return {
        name: {**term.model_dump(mode="json", exclude_defaults=True), "weight": term.weight}
        for name, term in rewards.items()
    }


def adoption_notes(block: dict[str, dict[str, Any]]) -> list[str]:
    return ["To adopt it, put this in request.yaml and run:", f"rewards: {json.dumps(block)}"]


def try_proposal(trial: Project, proposal: RewardProposal) -> tuple[Outcome, ProposalEvidence]:
    """Check a project whose request holds the proposed reward, and record the proposal with its evidence."""
    runner = Runner(trial, InProcess())
    with exclusive(trial.out):
        runner.advance(graph.CHECK)
        results = judge_all(trial.ledger, "check")
        with_code = proposal.model_copy(update={"code": trial.ledger.require(RewardDesign).code})
        kept, evidence = record_proposal(trial, with_code, results)
    outcome = Outcome(status="blocked", gates=results, stages=runner.runs.values(), report=str(kept / "report.html"))
    return outcome, evidence


def folder_of(tried: Outcome) -> str:
    return str(Path(str(tried.report)).parent)


def propose(folder: Path, backends: Sequence[Backend], command: Sequence[str], rounds: int, timeout: float) -> Proposed:
    """Ask the proposer for rewards until some pass the gates, for at most `rounds` rounds.

    The request is never changed: adopting a proposal is the engineer's act.
    """
    own = open_project(folder, backends)
    checked = check(own)
    if not all_promote([result for result in checked.gates if result.id not in REWARD_GATES]):
        notes = ["No reward can mend these gates, so the proposer was not called."]
        return Proposed(**dict(checked) | {"notes": notes})
    request = own.ledger.request
    safety = own.ledger.require(RobotFiles).safety
    brief = {
        "format_version": 1,
        "task": request.task,
        "intended_use": request.intended_use,
        "success": request.success.model_dump(mode="json"),
        "success_test": own.ledger.require(Reconciliation).plan.success,
        "gamma": request.training.gamma,
        "safety": safety.model_dump(mode="json"),
        "joints": [joint.model_dump(mode="json") for joint in own.ledger.require(RobotFiles).embodiment.joints],
        "catalogue": catalogue(),
        "current": _feedback(own.ledger, checked.gates),
    }
    history: list[dict[str, Any]] = []
    folders = []
    last = None
    for number in range(1, rounds + 1):
        sent = brief | {"round": number, "history": list(history)}
        progress = Progress(f"proposal {number}")
        proposal = RewardProposal(
            author="proposer", rewards=None, code={}, rationale="", safety=safety.content_digest(), request=sent
        )
        try:
            reply = ask(command, sent, timeout)
        except ProposerError as error:
            progress.say(str(error))
            history.append({"status": "error", "error": str(error)})
            kept, _ = record_proposal(open_project(folder, backends), proposal, [], str(error))
            folders.append(str(kept))
            continue
        trial = open_project(folder, backends, request.model_copy(update={"rewards": reply.rewards}))
        proposal = proposal.model_copy(update={"rewards": reply.rewards, "rationale": reply.rationale})
        try:
            last, evidence = try_proposal(trial, proposal)
        except InputError as error:  # a catalogue term that this behaviour's scene cannot serve
            history.append({"status": "error", "error": str(error)})
            kept, _ = record_proposal(trial, proposal, [], str(error))
            folders.append(str(kept))
            continue
        progress.say(evidence.status)
        folders.append(folder_of(last))
        history.append(_feedback(trial.ledger, last.gates))
        if all_promote(last.gates):
            block = request_block(reply.rewards)
            passed = {"status": "review_required", "notes": adoption_notes(block)}
            return Proposed(**dict(last) | passed, proposals=folders, rewards=block)
    if last is None:
        raise InputError("--proposer", None, f"no usable reply in {rounds} rounds; the last: {history[-1]['error']}")
    return Proposed(**dict(last), proposals=folders)


def _feedback(ledger: Ledger, results: Sequence[GateResult]) -> dict[str, Any]:
    backend = ledger.backends[0]
    scores = ledger.require(RewardScores, backend)
    table = attack_table(ledger, backend)
    findings = []
    for result in results:
        findings += [{"gate": result.id, **json.loads(finding.to_bytes())} for finding in result.findings]
    rows = [list(map(str, row)) for row in table.rows]
    return {
        "rewards": {term.name: term.declared.model_dump(mode="json") for term in scores.terms},
        "status": "review_required" if all_promote(list(results)) else "failed",
        "findings": findings,
        "returns": {"columns": list(table.header), "rows": rows},
    }
