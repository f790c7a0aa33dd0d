"""In adaptive mode every varied axis was audited, and only those that one episode gives away are adapted to."""

from collections.abc import Iterator

from envassay.gates.findings import INTERNAL, at_least, equal
from envassay.gates.gate import NotApplicable, gate
from envassay.manifests.evidence.policy_audits import Identifiability, handling_of
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.store.conditions import built
from envassay.manifests.store.ledger import Ledger

MIN_SUCCESS = 0.25
"""An actor that seldom does the task says little about what doing it reveals."""
MIN_UNEXPLAINED_SHUFFLED = 0.7


@gate("identifiability", rank=130, on=built, asks="whether a policy can tell the randomised values apart")
def identifiability(audit: Identifiability | None, scene: Scene | None, ledger: Ledger) -> Iterator[Finding]:
    if ledger.request.adaptation.mode == "robust":
        raise NotApplicable("The policy is robust: it carries no estimate of its context.")
    if audit is None or scene is None:
        return
    missing = {axis.name for axis in scene.axes if axis.varies} - {axis.name for axis in audit.axes}
    yield equal("axes", "The number of varied axes that were not audited", len(missing), 0, fix=INTERNAL)
    yield at_least(
        "actor",
        "The success of the clone that acted in the audit",
        audit.successes / max(1, audit.episodes),
        MIN_SUCCESS,
        problem=f"A clone of the oracle that sees only the policy's channels succeeds in {audit.successes} of "
        f"{audit.episodes} episodes, which is too few to audit.",
        fix="Give the policy the channels that the task needs, or use `adaptation: robust`.",
        doubtful=True,
    )
    for axis in audit.axes:
        what = f"The variance of {axis.name} left unexplained when its values are shuffled"
        yield at_least("control", what, axis.unexplained_shuffled, MIN_UNEXPLAINED_SHUFFLED, fix=INTERNAL)
        what = f"The handling of {axis.name}, which is {axis.finding}"
        yield equal("handling", what, axis.handling, handling_of(axis.name, axis.unexplained), fix=INTERNAL)
