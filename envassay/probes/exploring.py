"""The episodes that several probes read: idle, at random in three manners, and under the user's policy."""

from itertools import count
from typing import Any

import numpy as np

from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

FEWEST = 9
"""Episodes, of which three are idle."""
MOST_PLAYS = 512
"""Where episodes are short, the resets cost more than the steps."""
POLICY_PLAYS = 4
MANNERS = 3


def wander(subject: Subject, steps: int, manner: int, seed: int) -> np.ndarray:
    """Held actions travel far, fresh ones excite what is fast, and gentle ones keep an unstable system up."""
    random = np.random.default_rng(seed)
    (_, *row) = subject.idle(1).shape
    actions = random.uniform(-1, 1, (steps, *row))
    if manner % 3 == 0:
        return actions[np.arange(steps) // random.integers(4, 25)]
    return actions if manner % 3 == 1 or subject.about.discrete else 0.2 * actions


def seed_for(subject: Subject, number: int) -> int | None:
    """Give each episode of a single environment a seed to repeat it by. A batch is slow to seed, and gets one."""
    return subject.effort.seed + number if subject.about.worlds == 1 or number == 0 else None


def explore(subject: Subject) -> list[Episode]:
    # Two steps past the limit show one that is not enforced.
    steps = subject.horizon + 2
    options: dict[str, Any] = {"read": ["buffers", "state", "afresh"], "beyond": 2}
    if not subject.about.transparent:
        options["read"].remove("afresh")
    episodes: list[Episode] = []
    for number in count():
        if len(episodes) >= FEWEST and (sum(map(len, episodes)) >= subject.effort.steps or number >= MOST_PLAYS):
            break
        episodes += subject.play(_in_turn(subject, steps, number), seed_for(subject, number), **options)
    if subject.reference:
        for number in range(max(1, POLICY_PLAYS // subject.about.worlds)):
            episodes += subject.play_reference(subject.effort.seed + number, steps, **options)
    subject.refresh()
    return episodes


def _in_turn(subject: Subject, steps: int, number: int) -> np.ndarray:
    """Episode after episode, and world after world: idle, then each manner of wandering."""
    worlds = np.arange(subject.about.worlds)
    seed = subject.effort.seed + number
    manners = np.stack([subject.idle(steps), *(wander(subject, steps, manner, seed) for manner in range(3))])
    return manners[(number * len(worlds) + worlds) % len(manners), :, worlds].swapaxes(0, 1)
