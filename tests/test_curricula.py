import json

import jsonschema
import pytest
import torch

from envassay.gates.variant_rule import rejection
from envassay.learning.curricula import Replay
from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.evidence.mutations import point_variant
from envassay.manifests.inputs.strategies import Curriculum
from envassay.probes.built.variants import check_variants, drawn_points
from tests.faults.distribution_faults import EDITING, STATIC


@pytest.mark.long
def test_a_static_schedule_widens(advanced):
    opened, result = advanced("curriculum", STATIC)
    assert result.verdict == "pass", result.findings
    narrow, whole = opened.ledger.require(TrainedPolicy, 0).curriculum.phases
    assert 0.2 < narrow.width <= 0.301 and whole.width > 0.9


@pytest.mark.long
def test_validated_edits_join_the_pool(advanced, request):
    opened, result = advanced("curriculum", EDITING)
    assert result.verdict == "pass", result.findings
    run = opened.ledger.require(TrainedPolicy, 0).curriculum
    assert run.edits and all(
        edit.check.variant.checksum in run.plays for edit in run.edits if not rejection(edit.check)
    )
    schema = json.loads((request.getfixturevalue("data") / "upstream/schemas/mutation-plan.schema.json").read_text())
    for edit in run.edits:
        jsonschema.validate(edit.plan.model_dump(mode="json"), schema)


def test_replay_prefers_regret_and_never_plays_a_rejected_variant(blueprint):
    points = drawn_points(blueprint.scene, 5, 0)
    points[4]["x"] = 0.5
    pool = check_variants(
        blueprint, [point_variant(str(n), p, blueprint.scene.mjcf) for n, p in enumerate(points)], False, 0
    )
    env = blueprint.environment(2)
    replay = Replay(env, Curriculum(tier="replay"), pool)
    assert [variant.id for variant in replay.variants] == ["0", "1", "2", "3"]
    replay.ended(torch.ones(4, dtype=bool), replay.contexts, replay.best * torch.tensor([1, 0.5, 0, 0.9]))
    replay.advance(0)
    drawn = env.resets.draw(torch.arange(4000))[0]
    plays = (drawn[:, None] == replay.contexts).all(-1).sum(0)
    assert plays.argsort(descending=True).tolist() == [2, 1, 3, 0] and 1850 < plays.sum() < 2150
