import json
import shlex
import sys

import pytest

from envassay.commands.proposer import ProposerError, ask
from envassay.manifests.errors import InputError
from tests.faults.harness import Case, plant
from tests.faults.reward_faults import SUCCESS, term

PROPOSER = """
import json, sys
request = json.load(sys.stdin)
json.dump(request, open(sys.argv[1] + str(request["round"]), "w"))
success = {"success": {"term": "success", "weight": 10}}
replies = [{"x": {"term": "my_terms:rise", "weight": 1}}, success | {"near": {"term": "proximity", "weight": 2}}]
replies.append(success | {"near": {"term": "reach", "weight": 2, "params": {"scale": 0.2}}})
json.dump({"rewards": replies[request["round"] - 1], "rationale": "why not"}, sys.stdout)
"""


@pytest.mark.slow
def test_a_failed_proposal_goes_back_and_a_passing_one_awaits_review(base, envassay, tmp_path):
    project = plant(Case("stall", request={"rewards": SUCCESS | {"up": term("height", 1)}}), base, tmp_path / "project")
    before = (project / "request.yaml").read_bytes()
    command = shlex.join([sys.executable, "-c", PROPOSER, str(tmp_path / "request")])
    result = envassay("propose", project, "--proposer", command, "--rounds", 5, "--json", expect=3).json

    requests = [json.loads((tmp_path / f"request{number}").read_text()) for number in (1, 2, 3)]
    assert all(request["safety"]["workspace"]["high"] for request in requests)
    assert requests[0]["current"]["findings"] and "scale" in requests[0]["catalogue"]["reach"]["params"]
    code, hovering = requests[2]["history"]
    assert "cannot name code" in code["error"]
    assert any(finding["check"] == "hover" and "'near'" in finding["message"] for finding in hovering["findings"])
    statuses = [
        json.loads((project / folder / "evidence.json").read_text())["status"] for folder in result["proposals"]
    ]
    assert (result["status"], statuses) == ("review_required", ["error", "failed", "review_required"])
    assert (project / "request.yaml").read_bytes() == before


def replying(rewards):
    return f"print({json.dumps({'rewards': rewards})!r})"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit('no quota')", "status 1: no quota"),
        ("print('Sure! Here is a reward:')", "not one JSON object"),
        ("print('[' * 100000)", "not one JSON object"),
        ("print([])", "should be a mapping"),
        ("while True: print('x' * 1000)", "wrote more than"),
        (replying({}), "rewards"),
        (replying({"r": term("success", float("nan"))}), "rewards.r.weight"),
        (replying({"r": term("success", 0)}), "every weight is zero"),
        (replying({"r": term("os:getcwd", 1)}), "cannot name code"),
        (replying({"r": term("reach", 1, params={"radius": 1})}), "no parameter 'radius'"),
        (replying({"r": term("reach", 1, params={"scale": "1/0"})}), "positive number"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_reply_is_described(code, message):
    with pytest.raises(ProposerError, match=message):
        ask([sys.executable, "-c", code], {}, timeout=60)


def test_a_proposer_that_hangs_is_stopped():
    with pytest.raises(ProposerError, match="did not reply within"):
        ask([sys.executable, "-c", "import time; time.sleep(600)"], {}, timeout=0.2)


def test_a_missing_proposer_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot run"):
        ask([str(tmp_path / "absent")], {}, timeout=1)
