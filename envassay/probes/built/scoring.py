"""The return that the learner would see for a recorded episode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from envassay.manifests.evidence.rewards import Comparison
from envassay.mdp.rewards import RewardTerms
from envassay.probes.attack.windows import STEADY_SHARE
from envassay.probes.built.episodes import Episodes
from envassay.terms.state import State


@dataclass(frozen=True)
class Scores:
    steps: Tensor
    """(steps, episodes, terms), zero after an episode's end."""
    returns: Tensor
    """(episodes, terms)."""


def score(episodes: Episodes, terms: RewardTerms, each_step: Callable[[int], None] | None = None) -> Scores:
    """Score recorded episodes by the reward.

    The learner bootstraps at a time-out, so such an episode is extended by r(s, s)/(1 − γ) of its last state.
    Under a tracking objective no state lasts, and the mean reward of the episode's last part takes that place.
    """
    gamma = terms.constants.gamma
    lengths = episodes.lengths
    terms.reset(torch.ones(len(episodes), dtype=torch.bool))
    # Past its end an episode repeats its last state, so the step after the end is that state following itself.
    frames = episodes.steps(int(lengths.max()) + 2)
    paid = []
    for step, (before, frame) in enumerate(pairwise(frames), 1):
        if each_step:
            each_step(step)
        paid.append(terms.replay(frame, before))
    rewards = torch.stack(paid).double()
    steps = torch.arange(len(paid))[:, None]
    timed_out = ~State(episodes.at(lengths), terms.constants, None).terminated
    during = torch.where((steps < lengths)[..., None], rewards, 0)
    lasting = rewards
    if "score" in episodes.frames:
        steady = (steps < lengths) & (steps >= lengths - (STEADY_SHARE * lengths).round().clamp_min(1))
        lasting = torch.where(steady[..., None], rewards, 0).sum(0) / steady.sum(0).clamp_min(1)[:, None]
    after = torch.where(((steps == lengths) & timed_out)[..., None], lasting / (1 - gamma), 0)
    return Scores(during.float(), ((during + after) * gamma ** steps[..., None].double()).sum(0))


def compare(
    terms: Sequence[str], returns: Tensor, episode: int, oracle_episode: int, outcome: str, open_ended: bool
) -> Comparison:
    return Comparison(
        episode=episode,
        oracle_episode=oracle_episode,
        outcome=outcome,
        returns=dict(zip(terms, returns[episode].tolist(), strict=True)),
        oracle_returns=dict(zip(terms, returns[oracle_episode].tolist(), strict=True)),
        open_ended=open_ended and outcome == "timeout",
    )
