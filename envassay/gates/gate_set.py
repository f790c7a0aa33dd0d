"""All gates, in the order of a report. A release names the set that judged it, and its profile."""

from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from envassay import gates
from envassay.gates.gate import GATE_SET, REGISTERED, Gate, Phase
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.store.ledger import Ledger


def _registered_gates() -> tuple[Gate, ...]:
    """Import every file of this package, in which the gates register themselves."""
    for found in iter_modules(gates.__path__, f"{gates.__name__}."):
        import_module(found.name)
    return tuple(sorted(REGISTERED.values(), key=lambda gate: (gate.rank, gate.id)))


GATES = _registered_gates()


class OpenQuestion(NamedTuple):
    """This is something that a profile leaves unassessed."""

    gate: str
    asks: str
    whole_gate: bool


def profile_gates(ledger: Ledger, gate_set: int = GATE_SET) -> list[Gate]:
    """List the gates that a release of this project has to pass."""
    return [gate for gate in GATES if gate.since <= gate_set and gate.applies(ledger)]


def judge_all(ledger: Ledger, phase: Phase, gate_set: int = GATE_SET) -> list[GateResult]:
    results = []
    for gate in profile_gates(ledger, gate_set):
        if phase == "check" and (gate.phase == "run" or gate.waits(ledger)):
            continue
        backends = ledger.backends if gate.per_backend and ledger.backends else (None,)
        results += [gate.judge(ledger, backend, gate_set) for backend in backends]
    return results


def waiting_gates(ledger: Ledger) -> list[str]:
    """Name the gates that `check` leaves until there is a trained policy."""
    return [gate.id for gate in profile_gates(ledger) if gate.waits(ledger)]


def unassessed(ledger: Ledger, gate_set: int = GATE_SET) -> list[OpenQuestion]:
    """List what a built environment is asked and this one is not."""
    if ledger.subject == "built":
        return []
    return [
        OpenQuestion(gate.id, rule.asks, whole_gate=not gate.applies(ledger))
        for gate in GATES
        for rule in gate.rules
        if gate.since <= gate_set and rule.asks and not rule.on(ledger)
    ]
