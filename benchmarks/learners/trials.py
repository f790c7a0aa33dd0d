"""Checks, repairs or trains on one reward. Each result is kept in a file, so that a run resumes."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from benchmarks.learners.rewards import Reward
from envassay.api.projects import built, check
from envassay.commands.repair import repair
from envassay.learning.training import Setup, train
from envassay.manifests.inputs.design import RewardDesign, Scene
from envassay.manifests.inputs.strategies import Training
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.objects import write_atomically
from envassay.sim.torch_settings import isolated_torch
from envassay.tasks.blueprint import Blueprint
from tests.faults.harness import Case, plant, working_project
from tests.policies import successes

EPISODES = 128
REPAIR_ROUNDS = 3
VERDICTS = {"passed": "pass", "blocked": "fail", "incomplete": "inconclusive"}
Result = dict[str, Any]


def checked(keep: Path, reward: Reward) -> Result:
    """Time `check` after the edit, and repair a reward that it does not pass."""

    def measure(folder: Path) -> Result:
        started = time.process_time()
        outcome = check(folder)
        result = {
            "verdict": VERDICTS[outcome.status],
            "findings": sorted({finding.check for gate in outcome.gates for finding in gate.findings}),
            "seconds": time.process_time() - started,
        }
        if outcome.status != "passed":
            proposed = repair(folder, (), REPAIR_ROUNDS)
            result |= {"repaired": proposed.rewards, "repair_notes": proposed.notes}
        return result

    return _kept(keep, reward, ["check"], measure)


def trained(keep: Path, reward: Reward, seed: int, steps: int) -> Result:
    def measure(folder: Path) -> Result:
        # It never stops early: a policy may solve the task first, and only later learn that cheating pays more.
        settings = Training(steps=steps, stop_at=2)
        project = built(folder)
        blueprint = Blueprint(project.store, project.ledger.require(Scene), "mujoco", settings.gamma)
        started = time.process_time()
        policy = train(Setup(blueprint, settings, rewards=project.ledger.require(RewardDesign)), seed).policy
        seconds = time.process_time() - started
        return {"success": successes(blueprint, policy, EPISODES, seed=2**31) / EPISODES, "seconds": seconds}

    return _kept(keep, reward, ["train", seed, steps], measure)


def _kept(keep: Path, reward: Reward, job: list[Any], measure: Callable[[Path], Result]) -> Result:
    file = keep / f"{job[0]}-{sha256(canonical_json([reward.example, reward.request, job]))[:16]}.json"
    if not file.exists():
        with tempfile.TemporaryDirectory() as scratch, isolated_torch():
            folder = plant(Case(reward.name, request=reward.request), _base(keep, reward.example), Path(scratch, "it"))
            result = {"reward": reward.name, "job": job, **measure(folder)}
        write_atomically(file, json.dumps(result).encode())
    return json.loads(file.read_text())


def _base(keep: Path, example: str) -> Path:
    """Give the example with its own reward checked, as it is when an engineer edits that."""
    base = keep / example
    finished = base.with_suffix(".finished")
    with FileLock(f"{base}.lock"):
        if not finished.exists():
            shutil.rmtree(base, ignore_errors=True)
            check(working_project(base, example=example))
            finished.touch()
    return base
