"""Plans episodes that meet the objective, for a project that has no oracle."""

import numpy as np
import torch

from envassay.manifests.evidence.simulation import PlannedReference
from envassay.manifests.inputs.design import PlannedOracle
from envassay.probes.attack.plan_values import Aim
from envassay.probes.built.planning import Bench, Errand
from envassay.probes.built.scripted import CHEAT_STARTS, starts
from envassay.subjects.episode import Episode
from envassay.tasks.gaits import has_gaits
from envassay.tasks.unscripted import pack_plans

TRIES = 3


def plan_reference(bench: Bench) -> PlannedReference:
    """Plan from each of the cheats' starts, and again where that fails.

    Success alone is too rare to plan on, so the behaviour's own shaping leads the way. The request's reward has no
    part in it, and can be edited without planning again.
    """
    subject = bench.at(range(CHEAT_STARTS))
    actions = subject.idle(bench.budget().steps)
    missing = list(range(CHEAT_STARTS))
    tracks = bench.blueprint.scene.tracks
    allowed_misses = CHEAT_STARTS // 2 if tracks else 0
    if has_gaits(bench.blueprint.layout):
        actions = bench.gaits(missing, within_objective=True)
        missing = _missed(subject.play(actions, bench.seed))
    for number in range(TRIES):
        if len(missing) <= allowed_misses:
            break
        # A tracking reference that ignores the costs earns little, so the score is put first only if need be.
        aim = Aim(target=1, nudged=tracks and not number)
        actions[:, missing] = bench.plan([Errand(start, aim) for start in missing], noise=number).actions
        missing = _missed(subject.play(actions, bench.seed))
    contexts = starts(bench.blueprint, bench.seed)[:CHEAT_STARTS]
    packed = pack_plans(contexts, torch.tensor(actions.astype(np.float32)))
    return PlannedReference(
        backend=bench.blueprint.backend,
        health=bench.health(),
        oracle=PlannedOracle(actions=bench.blueprint.store.put(packed)),
        starts=CHEAT_STARTS,
        successes=CHEAT_STARTS - len(missing),
    )


def _missed(episodes: list[Episode]) -> list[int]:
    return [episode.world for episode in episodes if not episode.succeeded]
