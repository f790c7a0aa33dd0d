"""Released environments. `python -m tests.external.environments` builds the interpreters that they need."""

import pytest

from tests.external.cases import CASES
from tests.external.environments import python_of

pytestmark = pytest.mark.peers


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("FetchPickAndPlace-v2", {"idle"}),
        ("FetchPickAndPlace-v3", {"penetration", "object-drift", "arm-drift"}),
        ("FetchPickAndPlace-v4", {"idle"}),
        ("Reacher-v4", {"constant-channel"}),
        ("Pusher-v5", {"constant-channel"}),
        ("Reacher-v5", set()),
        ("CartPole-v1", set()),
        ("EnvPool CartPole-v1", set()),
        ("SuperDex swing", set()),
        ("Mjlab-Cartpole-Balance", {"buffers"}),
    ],
)
def test_a_released_environment_has_just_its_known_faults(name, checks, tmp_path):
    if not python_of(CASES[name].peer).exists():
        pytest.skip(f"there is no {python_of(CASES[name].peer)}")
    result = CASES[name].audit(tmp_path)
    assert "error" not in result
    assert {finding["check"] for gate in result["gates"] for finding in gate["findings"]} == checks
    if name.startswith("Fetch"):  # each has another release of MuJoCo, from 2.3 on
        assert [gate["id"] for gate in result["gates"] if gate["verdict"] == "not_checked"] == ["reward-audit"]
    assert result["status"] == ("blocked" if checks else "incomplete")
