"""What `backend-agreement` asks of the records in each gate set."""

import pytest

from envassay.gates.backend_agreement import backend_agreement
from envassay.manifests.evidence.simulation import BackendAgreement, Health, ScriptedEpisodes
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import Runner
from envassay.pipeline.work import scopes

WARP = "mujoco-warp"


@pytest.fixture
def ledger_of(project):
    """The records of these backends, with `mujoco`'s scripted episodes standing for those of each."""
    on_mujoco = open_project(project)
    Runner(on_mujoco, None).advance(graph.CHECK)
    scripted = on_mujoco.ledger.require(ScriptedEpisodes, "mujoco")

    def build(*backends):
        ledger = open_project(project, backends).ledger
        for backend in backends:
            ledger.add(scripted, backend)
        return ledger

    return build


def agreement(**changes):
    gaps = {"tcp_pos": 1e-5}
    sound = {"backend": WARP, "reference": "mujoco", "gaps": gaps, "worst_gaps": gaps, "reference_success": 1.0}
    return BackendAgreement(health=Health(steps=1, flags={}), transitions=1, **sound | changes)


@pytest.mark.parametrize("backends", [[WARP], [WARP, "mujoco"], ["mujoco", WARP]], ids=str)
def test_warp_needs_a_comparison_with_mujoco(backends, ledger_of):
    ledger = ledger_of(*backends)
    assert list(scopes(graph.BY_NAME["agreement"], ledger)) == [WARP]
    assert backend_agreement.judge(ledger, None).verdict == "not_checked"
    ledger.add(agreement(), WARP)
    assert backend_agreement.judge(ledger, None).verdict == "pass"


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"gaps": {"tcp_pos": 0.0055}}, "fail"),
        ({"gaps": {"tcp_pos": float("nan")}}, "fail"),
        ({"reference_success": 0.5}, "fail"),
        ({"reference_success": None}, "not_checked"),
        ({"reference": WARP}, "not_checked"),
        ({"gaps": {}}, "not_checked"),
    ],
    ids=str,
)
def test_a_bad_or_partial_comparison_does_not_pass(change, verdict, ledger_of):
    ledger = ledger_of(WARP)
    ledger.add(agreement(**change), WARP)
    assert backend_agreement.judge(ledger, None).verdict == verdict


def test_mujoco_alone_has_nothing_to_agree_with(ledger_of):
    ledger = ledger_of("mujoco")
    assert list(scopes(graph.BY_NAME["agreement"], ledger)) == []
    assert backend_agreement.judge(ledger, None).verdict == "not_applicable"


def test_gate_set_1_compares_only_the_declared_backends_with_the_first(ledger_of):
    assert backend_agreement.judge(ledger_of(WARP), None, gate_set=1).verdict == "not_applicable"
    ledger = ledger_of(WARP, "mujoco")
    ledger.add(agreement(backend="mujoco", reference=WARP, reference_success=None), "mujoco")
    assert backend_agreement.judge(ledger, None, gate_set=1).verdict == "pass"
