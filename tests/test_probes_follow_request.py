"""Probes measure what the request states, and are keyed on no more of it than they read."""

import pytest

from envassay.manifests.evidence.simulation import ResetEvidence
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner

STATIC = {"tier": "static", "schedule": [{"steps": 1000, "width": 0.3, "grasp_starts": 0.7}]}
DISCOUNTED = """
def never(state):
    assert state.gamma == 0.9
    return state.elapsed < 0
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("request_keys", "share"),
    [
        ({"training": {"grasp_starts": 0}}, 0),
        ({"training": {"grasp_starts": 0.9}}, 0.9),
        ({"training": {"grasp_starts": 0}, "curriculum": STATIC}, 0.7),
    ],
)
def test_the_reset_probe_starts_episodes_as_training_will(advanced, request_keys, share):
    project, result = advanced("reset-feasibility", request_keys)
    evidence = project.ledger.require(ResetEvidence, "mujoco")
    assert result.verdict == "pass"
    assert evidence.grasp_starts == pytest.approx(share * evidence.resets, rel=0.15)
    assert evidence.resets - evidence.grasp_starts >= 32


@pytest.mark.long
def test_every_probe_gives_terms_the_requests_discount(edited):
    request = {"training": {"gamma": 0.9}, "terminations": {"never": {"term": "mine:never"}}}
    names = ("runtime", "resets", "randomisation", "variants", "safety")
    runner = Runner(open_project(edited(request, DISCOUNTED)), InProcess())
    runner.advance([*graph.BUILD, *(graph.BY_NAME[name] for name in names)])
    assert {label.partition(":")[0] for label in runner.runs} >= set(names)


def test_the_probes_are_keyed_on_what_they_read(edited):
    def keys(request):
        runner = Runner(open_project(edited(request)), None)
        runner.advance(graph.CHECK)
        return {name: runner.prepared[f"{name}:mujoco"].key for name in ("resets", "integrity", "observations")}

    def changed(request):
        return {name for name, key in keys(request).items() if key != usual[name]}

    usual = keys({})
    assert changed({"name": "another", "training": {"steps": 5000}}) == set()
    assert changed({"training": {"grasp_starts": 0.2}}) == {"resets"}
    assert changed({"rewards": {"success": {"term": "success", "weight": 3}}}) == {"integrity"}
