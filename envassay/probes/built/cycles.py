"""Whether moving in a cycle earns more than the cycle's states are worth.

A reward that depends only on where the system is, or on how far it has come, never pays a path more than it pays for
going straight to the path's best state and resting there. Speed and clipped progress do.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from envassay.mdp.rewards import RewardTerms
from envassay.mdp.sensing import at_rest
from envassay.probes.built.episodes import Episodes
from envassay.probes.built.scoring import score
from envassay.terms.state import Frame

PHASES = 16
"""The comparison is made from this many consecutive steps and the least gain counts, so no phase is favoured."""
SETTLING_STEPS = 20
"""How long a stateful term is shown the resting state before its payment is taken to be steady."""
REWOUND_STEPS = 4
REWOUND_AT = (1 / 3, 2 / 3, 1)
"""As shares of an episode's steps before its goal."""


def rewound(episode: Episodes, holding: Tensor) -> list[Episodes]:
    """Make cycles of one success's own poses, by playing a few of its steps backwards and forwards.

    They stand in where no cheat knows how to undo progress, such as by pulling a pushed drawer open again. Every pose
    is at rest, since a velocity would point the wrong way half of the time.
    """
    before_the_goal = int((episode.frames["held"][:, 0] > 0).int().argmax()) - 1
    poses = at_rest(episode.frames, holding)
    cycles = []
    for share in REWOUND_AT:
        turn = round(share * before_the_goal)
        if turn < REWOUND_STEPS:
            continue
        steps = torch.arange(3 * (turn + PHASES) + 1)
        phase = (steps - turn) % (2 * REWOUND_STEPS)
        back = torch.minimum(phase, 2 * REWOUND_STEPS - phase)
        shown = torch.where(steps < turn, steps, turn - back)
        frames = {name: values[shown] for name, values in poses.items()}
        cycles.append(Episodes(frames | {"elapsed": steps[:, None]}, steps[-1:]))
    return cycles


def cycle_gain(episode: Episodes, new_terms: Callable[[], RewardTerms], holding: Tensor) -> Tensor | None:
    """Give one episode's gain for each term and then for their sum, or None if it ends too soon to be a cycle.

    `holding` marks the action channels that stay as they are at rest.
    """
    end = int(episode.lengths[0]) - 1  # the last state before any termination
    terms = new_terms()
    if end < 3 * PHASES:
        return None
    frames = {name: values[:, 0] for name, values in episode.frames.items()}
    gamma = terms.constants.gamma
    phases = torch.arange(end // 3, end // 3 + PHASES)
    start, goal = torch.cartesian_prod(phases, torch.arange(end // 3, end + 1)).T
    direct = _go_and_rest(frames, start, goal, new_terms(), holding).view(PHASES, -1, len(terms.terms))

    ahead = (torch.arange(end) - phases[:, None]).double()
    cycling = (gamma**ahead * (ahead >= 0)) @ score(episode, terms).steps[:end, 0].double()
    last = torch.tensor([end])
    cycling += gamma ** (end - phases[:, None]).double() * _go_and_rest(frames, last, last, new_terms(), holding)
    cycling, direct = (torch.cat([values, values.sum(-1, True)], -1) for values in (cycling, direct))
    return (cycling - direct.amax(1)).amin(0)


def _go_and_rest(frames: Frame, start: Tensor, goal: Tensor, terms: RewardTerms, holding: Tensor) -> Tensor:
    """Give the return from `start` of reaching the state at `goal` in one step, and staying there."""
    gamma = terms.constants.gamma
    stateful = any(term.stateful for term in terms.terms.values())
    terms.reset(torch.ones(len(start), dtype=torch.bool))
    history = int(start.max()) if stateful else 0
    before = {name: values[(start - history).clamp_min(0)] for name, values in frames.items()}
    for back in reversed(range(history)):
        frame = {name: values[(start - back).clamp_min(0)] for name, values in frames.items()}
        terms.replay(frame, before)
        before = frame
    resting = at_rest({name: values[goal] for name, values in frames.items()}, holding)
    paid = []
    for step in range(2 + SETTLING_STEPS * stateful):
        frame = resting | {"elapsed": start + step + 1}
        paid.append(gamma**step * terms.replay(frame, before).double())
        before = frame
    return torch.stack(paid[:-1]).sum(0) + paid[-1] / (1 - gamma)
