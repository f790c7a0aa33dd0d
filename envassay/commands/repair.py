"""`propose` without a proposer: finds the nearest weights that look sound, attacks them, and repeats."""

from collections.abc import Sequence
from pathlib import Path

from envassay.commands.check import check
from envassay.commands.propose import Proposed, adoption_notes, folder_of, request_block, try_proposal
from envassay.gates.gate_set import waiting_gates
from envassay.manifests.evidence.rewards import RewardProposal, RewardRepair, RewardScores
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.design import RobotFiles
from envassay.manifests.inputs.terms import RewardTerm
from envassay.manifests.record import Backend
from envassay.manifests.store.ledger import Ledger
from envassay.pipeline.outcome import Outcome, all_promote, may_train
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import open_built_project, open_project
from envassay.pipeline.proposal_records import REWARD_GATES

ABOUT_CODE = ("not-finite", "unit", "constant", "paid-on-failure", "repeatable", "independent", "potential")
"""The findings on what a term computes, which no weight mends."""
RATIONALE = "These are the nearest weights under which the oracle beats every recorded episode that fails."
REWRITE = "`envassay.shaping` turns a measure of progress into a term that cannot change which policy is best."


def repair(folder: Path, backends: Sequence[Backend], rounds: int) -> Proposed:
    """Try at most `rounds` sets of weights. The request is never changed: adopting a proposal is the engineer's act."""
    project = open_built_project(folder, backends)
    outcome = check(project)
    if not all_promote([result for result in outcome.gates if result.id not in REWARD_GATES]):
        return _stopped(outcome, "No reward can mend these gates, so no weights were tried.")
    if "reward-audit" in waiting_gates(project.ledger):
        return _stopped(outcome, "No reference meets the objective, so there is nothing to repair the weights for.")
    if outcome.status == "passed":
        block = request_block(_rewards(project.ledger))
        return Proposed(**dict(outcome) | {"notes": ["The reward passes as it is."]}, rewards=block)

    folders: list[str] = []
    for number in range(1, rounds + 1):
        if obstacle := _obstacle(project.ledger, outcome.gates):
            break
        weights = _lowest_weights(project.ledger)
        progress = Progress(f"proposal {number}")
        progress.say(", ".join(f"{name} {weight:g}" for name, weight in weights.items()))
        rewards = {
            name: term.model_copy(update={"weight": weights.get(name, term.weight)})
            for name, term in _rewards(project.ledger).items()
        }
        safety = project.ledger.require(RobotFiles).safety.content_digest()
        proposal = RewardProposal(author="repair", rewards=rewards, code={}, rationale=RATIONALE, safety=safety)
        project = open_project(folder, backends, project.ledger.request.model_copy(update={"rewards": rewards}))
        outcome, _ = try_proposal(project, proposal)
        folders.append(folder_of(outcome))
        if all_promote(outcome.gates):
            block = request_block(rewards)
            passed = {"status": "review_required", "notes": adoption_notes(block)}
            return Proposed(**dict(outcome) | passed, proposals=folders, rewards=block)
    else:
        obstacle = _obstacle(project.ledger, outcome.gates) or f"No weights passed in {rounds} rounds. Raise --rounds."
    if may_train(outcome.gates):
        obstacle += " The last weights are too close to call, and training on them would settle it."
    return _stopped(outcome, obstacle, folders)


def _stopped(outcome: Outcome, why: str, folders: Sequence[str] = ()) -> Proposed:
    return Proposed(**dict(outcome) | {"status": "blocked", "notes": [why]}, proposals=folders)


def _rewards(ledger: Ledger) -> dict[str, RewardTerm]:
    """Give the request's terms, those that are switched off included, or else the behaviour's defaults."""
    scored = {term.name: term.declared for term in ledger.require(RewardScores, ledger.backends[0]).terms}
    return {**(ledger.request.rewards or {}), **scored}


def _lowest_weights(ledger: Ledger) -> dict[str, float]:
    """Take each weight from the backend that needs it lowest."""
    weights: dict[str, float] = {}
    for found in ledger.every(RewardRepair).values():
        for name, weight in (found.weights or {}).items():
            weights[name] = min(weight, weights.get(name, weight), key=abs)
    return weights


def _obstacle(ledger: Ledger, results: Sequence[GateResult]) -> str:
    """Say why no weights will do, if that is known."""
    for finding in (finding for result in results for finding in result.findings):
        if finding.check in (*ABOUT_CODE, "unvalidated-input"):
            return f"No weights will do. {finding.message} {finding.fix} {REWRITE}"
    for found in ledger.every(RewardRepair).values():
        if found.weights is None:
            advice = f"Rewrite '{found.culprit}', or add a `success` term if nothing pays for success."
            return (
                f"No weights will do: under any, an episode that fails earns what the oracle does. {advice} {REWRITE}"
            )
    return "" if _lowest_weights(ledger) else "The recorded episodes point to no other weights."
