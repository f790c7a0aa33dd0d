"""Whether the reward rises or falls along the first part of the reference's way."""

import numpy as np

from envassay.manifests.evidence.rewards import Guidance
from envassay.probes.attack.arena import Arena
from envassay.probes.attack.returns import discounted
from envassay.subjects.episode import Episode

FIRST_PART = 1 / 3
"""Of the reference's steps to its success."""


def probe_guidance(arena: Arena) -> list[Guidance]:
    """Compare the reference's first steps with doing nothing, and with the opposite actions.

    A tracking objective has no way to a goal, and a discrete action has no opposite.
    """
    subject = arena.subject
    if subject.objective.kind == "tracking" or subject.about.discrete or not arena.solved.any():
        return []
    steps = max(1, round(FIRST_PART * arena.arrival[arena.solved].min()))
    opposite = subject.idle(steps)
    for world in np.flatnonzero(arena.solved):
        opposite[:, world] = -arena.oracle[world].actions[:steps].clip(-1, 1)
    idle = subject.play(subject.idle(steps), arena.seed)
    away = subject.play(opposite, arena.seed)

    def paid(episode: Episode, until: int) -> dict[str, float]:
        if not (subject.about.transparent or episode.terms_add_up):
            return {"reward": discounted(episode.rewards[:until], arena.gamma)}
        terms = zip(subject.about.reward_terms, episode.terms[:until].T, strict=True)
        return {name: discounted(rewards, arena.gamma) for name, rewards in terms}

    measured = []
    for world in np.flatnonzero(arena.solved):
        episodes = (arena.oracle[world], idle[world], away[world])
        # An ending pays or costs for another reason.
        until = min(steps, *(len(episode) - episode.terminated for episode in episodes))
        towards, still, backwards = (paid(episode, until) for episode in episodes)
        measured.append(Guidance(steps=until, towards=towards, idle=still, away=backwards))
    return measured
