"""Twin episodes that expose a reward which remembers earlier episodes, or forgets at another world's reset."""

from collections.abc import Callable

import torch
from torch import Tensor

from envassay.probes.built.subject import Subject, everyone
from envassay.terms.state import State

SAME_POSE = 1e-6
"""A GPU's twins drift apart, and from then on a sound reward may differ between them."""
RESET_EVERY = 5


def reward_gaps(fresh: Subject, used: Subject, oracle: Callable[[State], Tensor], seed: int) -> list[float]:
    """Give each term's largest gap between the twins, as a share of its largest pay or of 1.

    Both take the actions that the oracle gives `fresh`. `used` has a history, and its last world keeps being reset.
    """
    for subject in (fresh, used):
        subject.auto_reset = False
        subject.reset(seed)
    neighbour = torch.arange(fresh.worlds, device=fresh.device) == fresh.worlds - 1
    alike = everyone(fresh) & ~neighbour
    paid = []
    gaps = []
    for step in range(1, fresh.episode_steps + 1):
        action = oracle(fresh.state)
        expected = fresh.step(action.clone())
        got = used.step(action.clone())
        alike = alike & ((fresh.frame["qpos"] - used.frame["qpos"]).abs().amax(-1) <= SAME_POSE)
        # The reward audit reports what is not finite.
        paid.append(expected.reward_terms.nan_to_num(0, 0, 0))
        gaps.append(torch.where(alike[:, None], got.reward_terms.nan_to_num(0, 0, 0) - paid[-1], 0))
        alike = alike & ~expected.terminated
        if not alike.any():
            break
        if step % RESET_EVERY == 0:
            used.reset_worlds(neighbour)
    shares: list[float] = (torch.cat(gaps).abs().amax(0) / torch.cat(paid).abs().amax(0).clamp_min(1)).tolist()
    return shares
