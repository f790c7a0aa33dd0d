"""The range of every channel over the recorded episodes, and whether privileged state reaches the policy."""

import torch

from envassay.manifests.design import ObservationDesign
from envassay.manifests.evidence import Channel, ObservationEvidence, ScriptedEpisodes
from envassay.manifests.variants import AXES
from envassay.mdp.resets import FRICTION, MASS
from envassay.probes.episodes import Episodes
from envassay.probes.subject import largest
from envassay.tasks.blueprint import Blueprint
from envassay.terms.state import FIELDS

MOST_STATES = 20_000


def probe_observations(
    blueprint: Blueprint, design: ObservationDesign, scripted: ScriptedEpisodes, seed: int
) -> ObservationEvidence:
    episodes, terms = Episodes.from_bytes(blueprint.store.get(scripted.frames)), blueprint.observations(design)
    which = episodes.within.nonzero()
    steps, worlds = which[:: 1 + len(which) // MOST_STATES].T
    frame, before = ({n: v[at, worlds] for n, v in episodes.frames.items()} for at in (steps, (steps - 1).clamp_min(0)))
    channels = [
        Channel(group=key[0], term=key[1], index=index, low=low, high=high, noise=terms.declared[key].noise)
        for key, values in terms.clean(frame, before).items()
        for index, (low, high) in enumerate(zip(values.amin(0).tolist(), values.amax(0).tolist(), strict=True))
    ]

    seen, leaks = terms(frame, before, worlds)["policy"], {}
    for name in (name for name, field in FIELDS.items() if field.privileged):
        changed = [each | {name: 2 * each[name] + 1} for each in (frame, before)]
        leaks[name] = largest((terms(changed[0], changed[1], worlds)["policy"] - seen).nan_to_num())

    # The same through the environment itself, where the groups could be swapped or joined.
    env = blueprint.environment(3, observations=blueprint.observations(design))
    contexts = torch.full((3, len(AXES)), 0.2)
    contexts[1, MASS] = contexts[2, FRICTION] = 0.9
    first = env.reset(seed, stream_ids=torch.zeros(3, dtype=torch.long), context=contexts)["policy"]
    for world, name in ((1, "object_mass"), (2, "object_friction")):
        leaks[name] = max(leaks[name], largest((first[world] - first[0]).nan_to_num()))
    return ObservationEvidence(
        backend=blueprint.backend,
        health=env.health(),
        terms=terms.groups,
        channels=channels,
        states=len(steps),
        reads={"/".join(key): term.records for key, term in terms.terms.items()},
        leaks=leaks,
    )
