"""Which of the search's best episodes are played again before they count."""

from types import SimpleNamespace

import numpy as np
import pytest

from envassay.probes.attack.arena import ActionPlan
from envassay.probes.attack.search import search

WORLDS = 10
STEPS = 20
ROUNDS = 3


class Failure(list):
    succeeded = False


class ListedArena:
    """In each play, the last world's episode has the next of the listed margins. The others fall far short."""

    steps = STEPS
    seed = 0
    is_window = False
    solved = np.ones(WORLDS, bool)

    def __init__(self, margins, is_built):
        about = SimpleNamespace(transparent=is_built, worlds=WORLDS, action_size=1)
        self.subject = SimpleNamespace(about=about, progress=lambda _: None)
        self.margins = iter(margins)
        self.trials = []

    def script(self, name, description):
        return ActionPlan(name, description, np.zeros((STEPS, WORLDS), bool), np.zeros((STEPS, WORLDS, 1)))

    def play(self, script, keep):
        margins = [*[-100] * (WORLDS - 1), next(self.margins)]
        return [SimpleNamespace(episode=Failure(), margin=margin) for margin in margins]


def searched(margins, is_built):
    arena = ListedArena(margins, is_built)
    return search(arena, [arena.script("idle", "")], [WORLDS], ROUNDS)


@pytest.mark.parametrize("is_built", [True, False])
@pytest.mark.parametrize(("again", "is_lost"), [(2, False), (-1, True)])
def test_an_exploit_has_to_replay(is_built, again, is_lost):
    found = searched([-3, 2, again], is_built)
    assert (found.margin, found.replayed.margin, found.lost_an_exploit) == (2, again, is_lost)


@pytest.mark.parametrize(("is_built", "kept"), [(True, -1), (False, -7)])
def test_only_an_external_environment_plays_the_best_miss_again(is_built, kept):
    found = searched([-3, -1, -2, -7], is_built)
    assert (found.margin, found.replayed.margin) == (-1, kept)
