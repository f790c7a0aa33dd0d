"""Public environments go from `init` to a verified release, through the commands and at the default thresholds."""

import json
import shutil

import pytest

from envassay.drafting.documents import update_yaml
from envassay.manifests.signing.signers import load_key, public_line
from tests.external.environments import python_of

UPRIGHT = "def upright(env, observation, info):\n    return float(abs(observation[1]) < 0.1)\n"
META_WORLD_INTENTS = [
    {"check": "constant-channel", "of": "observation[11-17, 29-35]", "reason": "Reach has no second object."},
    {"check": "seed-replays", "of": "reset", "reason": "Meta-World is seeded when it is built."},
    {"check": "settled-speed", "of": "obj", "reason": "The puck plays no part in reaching."},
    {"check": "arm-drift", "of": "hand", "reason": "The hand settles 7 mm onto its mocap target."},
    {"check": "held-out", "reason": "MT1 has 50 fixed goals, which training and evaluation share."},
]

pytestmark = pytest.mark.peers


@pytest.fixture
def release(envassay, key, tmp_path):
    """Run, approve and verify the project in the test's folder."""

    def run():
        project = tmp_path / "project"
        (project / "allowed_signers").write_text(f"reviewer@example.com {public_line(load_key(key))}\n")
        envassay("run", project, expect=3)
        folder = envassay("approve", project, "--key", key, "--json").json["release"]
        strictly = ("--strict", "--accept-profile", "external-physics", "--signers", project / "allowed_signers")
        verified = envassay("verify", folder, *strictly, "--json").json
        assert verified["status"] == "passed"
        return verified

    return run


def test_the_inverted_pendulum_with_an_objective(envassay, release, tmp_path):
    python = python_of("gymnasium")
    if not python.exists():
        pytest.skip(f"there is no {python}")
    # A copy of the package that comes first on the path stands for an installation that the test may edit.
    shutil.copytree(next(python.parents[1].glob("lib/*/site-packages/gymnasium")), tmp_path / "gymnasium")
    (tmp_path / "score.py").write_text(UPRIGHT)
    given = ("--environment", "InvertedPendulum-v5", "--python", python, "--objective", "score.py:upright")
    envassay("init", "project", *given, cwd=tmp_path)
    release()
    assert envassay("status", tmp_path / "project", "--json").json["status"] == "released"

    source = tmp_path / "gymnasium/envs/mujoco/inverted_pendulum_v5.py"
    source.write_text(source.read_text().replace("> 0.2", "> 0.3"))
    state = envassay("status", tmp_path / "project", "--json").json
    assert state["status"] == "incomplete" and "inverted_pendulum_v5.py" in " ".join(state["notes"])


def test_a_meta_world_task_with_its_shipped_expert(envassay, release, tmp_path):
    python = python_of("metaworld")
    if not python.exists():
        pytest.skip(f"there is no {python}")
    task = ("--environment", "Meta-World/MT1", "--kwargs", json.dumps({"env_name": "reach-v3"}), "--python", python)
    envassay("init", "project", *task, "--policy", "metaworld.policies:SawyerReachV3Policy", cwd=tmp_path)
    changes = {"intended": META_WORLD_INTENTS, "training.strategy": "imitation:behavior_cloning", "runtime.worlds": 8}
    update_yaml(tmp_path / "project/request.yaml", changes)
    caveats = release()["caveats"]
    assert sum(caveat["subject"] == "intended" for caveat in caveats) == len(META_WORLD_INTENTS)
