"""What someone who receives a release has to know, even though it verifies."""

from collections.abc import Sequence
from typing import Literal, get_args

from envassay.gates.gate import GATE_SET
from envassay.gates.gate_set import unassessed
from envassay.gates.wording import compact
from envassay.manifests.evidence.release import Decision
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Record
from envassay.manifests.store.ledger import Ledger

Topic = Literal["signer", "key", "thresholds", "overruled", "gate-set", "profile", "intended"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
REFUSED_IF_STRICT: tuple[Topic, ...] = ("signer", "key", "thresholds", "profile")


class Caveat(Record):
    subject: Topic
    message: str
    refused: bool = False
    """Whether `--strict` refused the release for it."""


def caveats_of(ledger: Ledger, results: Sequence[GateResult], trusted: bool, gate_set: int = GATE_SET) -> list[Caveat]:
    decision = ledger.require(Decision)
    caveats = []
    if not trusted:
        message = "No list of signers vouches for the key. Anyone can sign a release: pass --signers FILE to check."
        caveats.append(Caveat(subject="signer", message=message))
    if decision.throwaway_key:
        caveats.append(Caveat(subject="key", message="The key was a throwaway: no person reviewed this release."))
    caveats += [Caveat(subject="thresholds", message=note) for note in loosened_notes(ledger.settings.thresholds)]
    for rejection in decision.overruled:
        message = (
            f"{rejection.reviewer} rejected this evidence ({rejection.reason}), "
            f"and {decision.reviewer} overruled that ({decision.reason})."
        )
        caveats.append(Caveat(subject="overruled", message=message))
    if gate_set < GATE_SET:
        message = f"It was judged by gate set {gate_set}. Gate set {GATE_SET} is stricter, and it may not meet that."
        caveats.append(Caveat(subject="gate-set", message=message))
    if questions := unassessed(ledger, gate_set):
        listed = "".join(f"\n- {question.asks}" for question in questions)
        caveats.append(Caveat(subject="profile", message=f"The profile {ledger.profile} leaves unassessed:{listed}"))
    return caveats + [Caveat(subject="intended", message=note) for note in intended_notes(results)]


def loosened_notes(thresholds: Thresholds) -> list[str]:
    loosened = [f"{name} {value:g} (default {default:g})" for name, (value, default) in thresholds.loosened().items()]
    return [f"Loosened thresholds: {', '.join(loosened)}."] if loosened else []


def intended_notes(results: Sequence[GateResult]) -> list[str]:
    return [
        f"Declared as intended: {finding.check} of {', '.join(compact(finding.about))}. {finding.intended}"
        for result in results
        for finding in result.intended
    ]
