"""Plans episodes that meet the objective, for a project that has no oracle."""

import numpy as np
import torch

from envassay.manifests.evidence.simulation import PlannedReference
from envassay.manifests.inputs.design import PlannedOracle
from envassay.probes.attack.plan_values import Aim
from envassay.probes.built.planning import Bench, Errand
from envassay.probes.built.scripted import CHEAT_STARTS, starts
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
    for number in range(TRIES):
        actions[:, missing] = bench.plan([Errand(start, Aim(target=1)) for start in missing], noise=number).actions
        episodes = subject.play(actions, bench.seed)
        missing = [episode.world for episode in episodes if not episode.succeeded]
        if not missing:
            break
    contexts = starts(bench.blueprint, bench.seed)[:CHEAT_STARTS]
    packed = pack_plans(contexts, torch.tensor(actions.astype(np.float32)))
    return PlannedReference(
        backend=bench.blueprint.backend,
        health=bench.health(),
        oracle=PlannedOracle(actions=bench.blueprint.store.put(packed)),
        starts=CHEAT_STARTS,
        successes=CHEAT_STARTS - len(missing),
    )
