"""For each mistake of a newcomer, the first finding names the cause, and its fix, followed to the letter, passes."""

import re
import shlex
from typing import NamedTuple

import pytest
from ruamel.yaml import YAML

from envassay.cli.output import show
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.gates.causes import by_cause
from envassay.manifests.evidence.verdicts import Finding, GateResult
from envassay.pipeline.outcome import Outcome
from tests.support.real_pairs import blocking_gates


class Mistake(NamedTuple):
    cause: str
    """A pattern that the first finding has to match."""
    request: dict = {}  # noqa: RUF012
    measurements: dict = {}  # noqa: RUF012
    safety: dict = {}  # noqa: RUF012
    attests: bool = True


MISTAKES = {
    "grams as kilograms": Mistake(
        r"A mass of 118 kg .* density",
        measurements={"mass": {"value": 118, "range": [112, 124], "unit": "kg", "method": "measured"}},
    ),
    "not attested after an edit": Mistake("measurements.yaml", measurements={"mass.value": 0.13}, attests=False),
    "the drafts not accepted": Mistake("proposal|not validated", measurements={"accept_proposals": False}),
    "a grip too weak": Mistake("grip force is too low", measurements={"grip_force.value": 1}),
    "a home pose in the table": Mistake(
        r"overlap .* between table and robot/\w+", request={"scene.home.shoulder_pitch": 1.7}
    ),
    "an object out of reach": Mistake(
        "short of the grasp", request={"scene.object_xy": [1.1, 0]}, safety={"workspace.high": [1.5, 0.5, 0.5]}
    ),
    "an object on its edge": Mistake(
        "rest|settl", request={"scene.object_quat": [0.9613, 0.2756, 0, 0], "scene.grasp": "grasp_0"}
    ),
    "a step in centimetres": Mistake(r"action.step of 3 m", request={"action.step": 3}),
    "too short an episode": Mistake("runs out of time in episodes of 1 s", request={"runtime.episode_seconds": 1}),
    "a workspace that is too low": Mistake("workspace", safety={"workspace.high": [0.8, 0.3, 0.08]}),
}


def follow(fix, project, envassay):
    """Do what the first sentences of a fix say in backticks, in their order, up to any alternative."""
    advice = re.split(r"\bOr\b|, or |If the size", fix)[0]
    if force := re.search(r"grip_force there, which has to be at least (\d+) N", advice):
        update_yaml(project / "measurements.yaml", {"grip_force.value": int(force[1])})
    for quoted in re.findall(r"`([^`]+)`", advice):
        if quoted.startswith("envassay "):
            command = quoted.replace("DIR", shlex.quote(str(project)))
            for note in envassay(*shlex.split(command)[1:], "--json").json["notes"]:
                if "run `envassay" in note:
                    follow(note, project, envassay)
        else:
            (file,) = re.findall(rf"{re.escape(quoted)}` in (\S+\.yaml)", advice)
            update_yaml(project / file, YAML(typ="safe").load(quoted))


@pytest.mark.parametrize(
    ("name", "searches"),
    [
        pytest.param("grams as kilograms", False, marks=pytest.mark.long),
        *(pytest.param(name, True, marks=pytest.mark.slow) for name in MISTAKES),
    ],
)
def test_the_first_finding_leads_to_a_pass(envassay, project, name, searches):
    mistake = MISTAKES[name]
    update_yaml(project / "request.yaml", mistake.request)
    update_yaml(project / "measurements.yaml", mistake.measurements)
    update_yaml(project / "robot/safety.yaml", mistake.safety)
    if mistake.attests:
        attest_project(project, "a newcomer")
    first = blocking_gates(project, searches=False)[0].findings[0]
    assert re.search(mistake.cause, first.message), first
    follow(first.fix, project, envassay)
    assert not blocking_gates(project, searches)


def test_the_terminal_shows_the_cause_and_folds_what_follows(capsys):
    ordered, follows = by_cause([failed("baselines"), failed("reachability"), failed("reset-feasibility")])
    show(Outcome(status="blocked", gates=ordered, follows=follows))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines if line.startswith("fail")] == [lines[0].split()]
    assert "reset-feasibility" in lines[0] and "reachability (fail), baselines (fail)" in lines[3]


def failed(id, backend=None):
    finding = Finding(check="a", message="", measured=1, limit=0, fix="", verdict="fail")
    return GateResult(id=id, backend=backend, verdict="fail", findings=[finding])


def test_only_what_can_follow_from_a_cause_is_folded_under_it():
    passed = GateResult(id="lineage", backend=None, verdict="pass")
    gates = [passed, failed("reachability", "mujoco"), failed("reset-feasibility", "mujoco")]
    gates += [failed("baselines", "mujoco"), failed("baselines", "mujoco-warp"), failed("randomisation-provenance")]
    ordered, follows = by_cause(gates)
    assert follows == dict.fromkeys(("reachability:mujoco", "baselines:mujoco"), "reset-feasibility:mujoco")
    assert [gate.id for gate in ordered[:3]] == ["lineage", "reset-feasibility", "reachability"]
    assert sorted(gate.label for gate in ordered) == sorted(gate.label for gate in gates)
