"""What someone who receives a release has to know, even though it verifies."""

from typing import Literal

from envassay.gates.gate import GATE_SET
from envassay.manifests.evidence.release import Decision
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Record

Subject = Literal["signer", "key", "thresholds", "overruled", "gate-set"]
SUBJECTS: tuple[Subject, ...] = ("signer", "key", "thresholds", "overruled", "gate-set")
REFUSED_IF_STRICT: tuple[Subject, ...] = ("signer", "key", "thresholds")


class Caveat(Record):
    subject: Subject
    message: str


def caveats_of(decision: Decision, thresholds: Thresholds, trusted: bool, gate_set: int = GATE_SET) -> list[Caveat]:
    caveats = []
    if not trusted:
        message = "No list of signers vouches for the key. Anyone can sign a release: pass --signers FILE to check."
        caveats.append(Caveat(subject="signer", message=message))
    if decision.throwaway_key:
        caveats.append(Caveat(subject="key", message="The key was a throwaway: no person reviewed this release."))
    if loosened := thresholds.loosened():
        values = ", ".join(f"{name} {value:g} (default {default:g})" for name, (value, default) in loosened.items())
        caveats.append(Caveat(subject="thresholds", message=f"Loosened thresholds: {values}."))
    for rejection in decision.overruled:
        message = (
            f"{rejection.reviewer} rejected this evidence ({rejection.reason}), "
            f"and {decision.reviewer} overruled that ({decision.reason})."
        )
        caveats.append(Caveat(subject="overruled", message=message))
    if gate_set < GATE_SET:
        message = f"It was judged by gate set {gate_set}. Gate set {GATE_SET} is stricter, and it may not meet that."
        caveats.append(Caveat(subject="gate-set", message=message))
    return caveats
