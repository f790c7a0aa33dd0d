"""Searches the periodic gaits by the cross-entropy method, for one that earns much and meets the objective."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from envassay.subjects.staged import StagedSubject
from envassay.tasks.gaits import SPREAD, USUAL, USUAL_HOP, Walker

SAMPLES = 24
ROUNDS = 4
POLISHING_ROUNDS = 8
ELITE_SHARE = 0.2
ROOM = 0.05
"""A reference keeps this far above the pass mark, so that it is no narrow success."""
KEPT_SPREAD = 0.5
"""How much of the last round's spread the next one keeps, so that a few lucky samples do not end the search."""


class Walked(NamedTuple):
    actions: Tensor
    """By step and world."""
    returns: Tensor
    scores: Tensor


def search_gaits(
    subject: StagedSubject, starts: int, rounds: int, within_objective: bool, hops: bool = False
) -> np.ndarray:
    """Return the actions of each start's best-earning gait. The starts have equal runs of the subject's worlds.

    `within_objective` ranks a gait that misses the pass mark by its score, and below all that meet it.
    """
    env = subject.env
    samples = env.worlds // starts
    random = torch.Generator().manual_seed(subject.effort.seed)
    mean = torch.tensor(USUAL_HOP if hops else USUAL).repeat(starts, 1, 1)
    spread = torch.tensor(SPREAD).repeat(starts, 1, 1)
    best = mean
    rows = torch.arange(starts)[:, None]
    for number in range(1, rounds + 1):
        subject.progress(f"gaits, round {number} of {rounds}")
        gaits = mean + spread * torch.randn(starts, samples, len(USUAL), generator=random)
        gaits[:, :2] = torch.cat([best, mean], 1)
        walked = _walk(subject, gaits.flatten(0, 1), hops)
        values = walked.returns
        if within_objective:
            meets = walked.scores >= subject.objective.pass_mark + ROOM
            values = torch.where(meets, values - values.min(), walked.scores - 2)
        ranking = values.view(starts, samples).argsort(dim=-1, descending=True, stable=True)
        elite = gaits[rows, ranking[:, : round(ELITE_SHARE * samples)]]
        best = elite[:, :1]
        mean = elite.mean(1, keepdim=True)
        spread = KEPT_SPREAD * spread + (1 - KEPT_SPREAD) * elite.std(1, keepdim=True)
    return walked.actions[:, samples * rows[:, 0] + ranking[:, 0]].numpy().astype(float)


def _walk(subject: StagedSubject, gaits: Tensor, hops: bool) -> Walked:
    env = subject.env
    subject.restart()
    walker = Walker(env, gaits, hops)
    running = torch.ones(env.worlds, dtype=torch.bool, device=env.device)
    returns = torch.zeros(env.worlds, device=env.device)
    scores = torch.zeros_like(returns)
    actions = []
    for step in range(env.episode_steps):
        actions.append(walker(env.state).clamp(-1, 1))
        transition = env.step(actions[-1], running)
        returns += env.constants.gamma**step * transition.reward.nan_to_num(0, 0, 0) * running
        scores += env.last_scores.nan_to_num(0) * running / env.episode_steps
        running = running & ~transition.terminated
    return Walked(torch.stack(actions).cpu(), returns.cpu(), scores.cpu())
