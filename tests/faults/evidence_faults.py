"""Projects whose evidence does not support them, and evaluations that flatter."""

import shutil
from contextlib import contextmanager

import numpy as np
import torch

from envassay.probes.built import evaluation as probe
from envassay.probes.built import policies
from envassay.stats import evaluation as statistics
from envassay.stats.aggregate import iqm
from envassay.tasks.pick import oracle
from tests.faults.harness import Case, replace_text
from tests.faults.patches import around
from tests.faults.reward_faults import SUCCESS, term

BRIEF_TRAINING = {"runtime.worlds": 8, "training": {"steps": 128}, "evaluation": {"episodes_per_variant": 4}}


@around(policies, "StagedSubject")
def three_in_four_succeed(original, blueprint, env, seed, starts, actors):
    """Stands in for a policy that is good, but not good enough."""
    script = oracle(env.layout.scene)
    idle = torch.arange(env.worlds)[:, None] % 4 == 0
    return original(blueprint, env, seed, starts, {"policy": lambda state: env.express(script(state)) * ~idle})


def first_to_finish():
    @around(probe, "run_episode_list")
    def patch(original, *args):
        with three_in_four_succeed():
            run = original(*args)
        return run.model_copy(update={"outcomes": tuple(outcome for outcome in run.outcomes if outcome != "timeout")})

    return patch()


@around(statistics, "summarise_episodes")
def flattering(original, listed, runs):
    figure = iqm(np.array([[outcome == "success" for outcome in run.outcomes] for run in runs], float))
    return original(listed, runs).model_copy(update={"iqm": figure, "interval": (figure, figure)})


@contextmanager
def iqm_of_outcomes():
    with three_in_four_succeed(), flattering():
        yield


def _measured(old, new):
    return replace_text("measurements.yaml", old, new)


def restore_the_earlier_asset(project):
    """Attests another mass, and then puts asset/ back as git would."""
    earlier = shutil.copytree(project / "asset", project / ".earlier")
    _measured("value: 0.12, range: [0.08, 0.16]", "value: 5, range: [4.5, 5.5]")(project)
    shutil.rmtree(project / "asset")
    earlier.rename(project / "asset")


EVIDENCE_FAULTS = [
    Case(
        "the asset changed",
        "lineage",
        "checksums",
        edit=replace_text("asset/assets/block/block.usda", "#usda 1.0", "#usda 1.0 ", False),
    ),
    Case(
        "the robot changed",
        "lineage",
        "attestation",
        edit=replace_text("robot/arm.xml", 'kp="3000"', 'kp="300"', False),
    ),
    Case("an earlier asset is restored", "lineage", "attested-value", edit=restore_the_earlier_asset),
    Case("no friction is recorded", "reconciliation", "friction", edit=_measured("friction:", "# friction:")),
    Case("steps exceed the rate limit", "reconciliation", "rate-limit", request={"action.step": 0.1}),
    Case("the object is out of reach", "reachability", "oracle-success", request={"scene.object_xy": [0.9, 0]}),
    Case("the grip is too weak", "reachability", "grip-force", edit=_measured("value: 20", "value: 0.5")),
    Case(
        "random actions out-earn the oracle",
        "baselines",
        "random-return",
        request={"rewards": SUCCESS | {"rate": term("action_rate", 1)}},
    ),
    Case(
        "a term reads a proposed grasp",
        "evidence-rule",
        "unvalidated-input",
        edit=_measured("true", "[geometry, tool_frame, limits, safety]"),
    ),
    Case(
        "a range beyond its record",
        "randomisation-provenance",
        "within-record",
        request={"randomisation": {"mass": [0.05, 0.3]}},
    ),
    Case(
        "only the first to finish count",
        "evaluation",
        "episodes",
        BRIEF_TRAINING,
        patch=first_to_finish,
        patched=("evaluate",),
    ),
    Case(
        "IQM of single outcomes",
        "evaluation",
        "statistics",
        BRIEF_TRAINING,
        patch=iqm_of_outcomes,
        patched=("evaluate", "statistics"),
    ),
]
