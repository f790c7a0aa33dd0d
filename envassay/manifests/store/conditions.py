"""Which projects a stage or a rule is for."""

from collections.abc import Callable

from envassay.manifests.evidence.simulation import PlannedReference
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.inputs.request import CUSTOM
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


def with_asset(ledger: Ledger) -> bool:
    return built(ledger) and ledger.request.asset is not None


def with_further_objects(ledger: Ledger) -> bool:
    return built(ledger) and bool(ledger.request.scene.objects)


def shaped_by_its_behaviour(ledger: Ledger) -> bool:
    """Say whether there is no oracle, but a built-in reward that can lead the planner to the goal."""
    return without_oracle(ledger) and ledger.request.task != CUSTOM


def shaped_by_its_request(ledger: Ledger) -> bool:
    return without_oracle(ledger) and ledger.request.task == CUSTOM


def with_oracle(ledger: Ledger) -> bool:
    return built(ledger) and not without_oracle(ledger)


def without_oracle(ledger: Ledger) -> bool:
    return built(ledger) and not ledger.request.has_oracle


def found_no_reference(ledger: Ledger) -> bool:
    """Say whether the request names no oracle or policy, and the planner did not meet the objective either."""
    if without_oracle(ledger):
        return not all(planned.successes for planned in ledger.every(PlannedReference).values())
    survey = ledger.find(Survey)
    return lacks_reference(ledger) and not (survey and survey.evidence.attack)


def built_without_reference(ledger: Ledger) -> bool:
    return built(ledger) and found_no_reference(ledger)


def trains_externally(ledger: Ledger) -> bool:
    request = ledger.find(ExternalRequest)
    return bool(request and not request.checkpoints)


def lists_checkpoints(ledger: Ledger) -> bool:
    return external(ledger) and not trains_externally(ledger)
