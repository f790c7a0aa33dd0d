"""The episodes that several probes read: idle, at random in three manners, and under the user's policy."""

from functools import partial
from itertools import count

import numpy as np

from envassay.subjects.episode import Episode
from envassay.subjects.external.subject import Subject

FEWEST = 9
"""Episodes, of which three are idle."""
MOST_PLAYS = 512
"""Where episodes are short, the resets cost more than the steps."""
POLICY_PLAYS = 4


def wander(subject: Subject, steps: int, manner: int, seed: int) -> np.ndarray:
    """Held actions travel far, fresh ones excite what is fast, and gentle ones keep an unstable system up."""
    random = np.random.default_rng(seed)
    (_, *row) = subject.idle(1).shape
    actions = random.uniform(-1, 1, (steps, *row))
    if manner % 3 == 0:
        return actions[np.arange(steps) // random.integers(4, 25)]
    return actions if manner % 3 == 1 or subject.about.discrete else 0.2 * actions


def seed_for(subject: Subject, number: int) -> int | None:
    """Each episode of a single environment has a seed to repeat it by. Seeding a batch can be slow, so only once."""
    return subject.request.seed + number if subject.about.worlds == 1 or number == 0 else None


def explore(subject: Subject) -> list[Episode]:
    # Two steps past the limit show one that is not enforced.
    steps = subject.horizon + 2
    play = partial(subject.play, read=["buffers", "state"], beyond=2)
    episodes: list[Episode] = []
    for number in count():
        if len(episodes) >= FEWEST and (sum(map(len, episodes)) >= subject.request.steps or number >= MOST_PLAYS):
            break
        episodes += play(_in_turn(subject, steps, number), seed_for(subject, number))
    for number in range(max(1, POLICY_PLAYS // subject.about.worlds) if subject.request.policy else 0):
        follow = np.ones((steps, subject.about.worlds), bool)
        episodes += play(subject.idle(steps), subject.request.seed + number, follow=follow)
    subject.refresh()
    return episodes


def _in_turn(subject: Subject, steps: int, number: int) -> np.ndarray:
    """Episode after episode, and world after world: idle, then each manner of wandering."""
    worlds = np.arange(subject.about.worlds)
    seed = subject.request.seed + number
    manners = np.stack([subject.idle(steps), *(wander(subject, steps, manner, seed) for manner in range(3))])
    return manners[(number * len(worlds) + worlds) % len(manners), :, worlds].swapaxes(0, 1)
