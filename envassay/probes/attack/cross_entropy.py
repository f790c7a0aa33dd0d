"""The search behind every reward attack: piecewise-linear offsets to the actions of a few base policies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

KNOTS = 15
ROUNDS = 12
SAMPLES = (36, 20, 20, 20)
ELITE_SHARE = 0.2
FIRST_SPREAD = 0.7
LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class Candidate:
    margin: float
    base: int
    knots: Tensor
    sample: int
    """Its place in its round."""


def offsets(knots: Tensor, steps: int) -> Tensor:
    """(samples, steps, channels)."""
    return torch.nn.functional.interpolate(knots.mT, steps, mode="linear", align_corners=True).mT


def cross_entropy(
    play: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]],
    sizes: Sequence[int],
    channels: int,
    seed: int,
    report: Callable[[str], None],
    most_rounds: int = ROUNDS,
) -> tuple[Candidate | None, int]:
    """The failing episode with the best margin over the oracle, and the rounds that it took.

    `play` takes `sizes` sets of knots for the bases in turn, and gives each episode's margin, success and length.
    """
    generator = torch.Generator().manual_seed(seed)
    mean = torch.zeros(len(sizes), KNOTS, channels)
    spread = torch.full_like(mean, FIRST_SPREAD)
    base_of = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    best = None
    for rounds in range(1, most_rounds + 1):
        report(f"round {rounds} of {most_rounds}")
        # Small and large perturbations in every round: an exploit may lie beside a script or far from it.
        scale = 0.15 + 1.2 * torch.rand(sum(sizes), 1, 1, generator=generator)
        knots = mean[base_of] + scale * spread[base_of] * torch.randn(sum(sizes), KNOTS, channels, generator=generator)
        margins, succeeded, lengths = play(knots)
        margins[succeeded] = -torch.inf
        leader = int(margins.argmax())
        if margins[leader] > (best.margin if best else -torch.inf):
            best = Candidate(float(margins[leader]), int(base_of[leader]), knots[leader], leader)
        if best and best.margin >= 0:
            break
        # Among episodes that succeed, the slowest is the nearest to one that does not.
        fitness = torch.where(succeeded, lengths - 1e12, margins)
        for base, size in enumerate(sizes):
            elite = knots[base_of == base][fitness[base_of == base].topk(round(ELITE_SHARE * size)).indices]
            mean[base] = elite.mean(0)
            spread[base] = (0.7 * spread[base] + 0.3 * elite.std(0)).clamp_min(LEAST_SPREAD)
    return best, rounds
