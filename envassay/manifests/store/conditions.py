"""Which projects a stage or a rule is for."""

from collections.abc import Callable

from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.store.ledger import Ledger

Condition = Callable[[Ledger], bool]


def any_subject(ledger: Ledger) -> bool:
    return True


def built(ledger: Ledger) -> bool:
    return ledger.subject == "built"


def external(ledger: Ledger) -> bool:
    return ledger.subject == "external"


def with_physics(ledger: Ledger) -> bool:
    return ledger.profile != "external-opaque"


def external_with_physics(ledger: Ledger) -> bool:
    return ledger.profile == "external-physics"


def declares_limits(ledger: Ledger) -> bool:
    request = ledger.find(ExternalRequest)
    return bool(request and request.safety)


def declares_ranges(ledger: Ledger) -> bool:
    request = ledger.find(ExternalRequest)
    return bool(request and request.ranges)


def lacks_reference(ledger: Ledger) -> bool:
    request = ledger.find(ExternalRequest)
    return bool(request and not request.policy)


def trains_externally(ledger: Ledger) -> bool:
    request = ledger.find(ExternalRequest)
    return bool(request and not request.checkpoints)


def lists_checkpoints(ledger: Ledger) -> bool:
    return external(ledger) and not trains_externally(ledger)
