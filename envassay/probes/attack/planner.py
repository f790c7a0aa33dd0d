"""A receding-horizon sampling planner, for any subject that can branch from a state.

It samples plans around the last one, takes the first few steps of the best, and plans again. The method is predictive
sampling (Howell et al., 2022), with the samples' weighted average among the next candidates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from envassay.probes.attack.cross_entropy import offsets
from envassay.probes.attack.plan_values import (
    AVERAGE,
    BEST,
    GENTLER,
    HOLDING,
    IDLE,
    Aim,
    Rollouts,
    step_weights,
    values_of,
)
from envassay.subjects.subject import Subject

KNOTS = (5, 9)
SPREADS = (0.15, 0.5, 1.0)
TEMPERATURE = 0.2
"""As a share of how far the best sample lies above the median."""
PATIENCE = 4
"""The rounds in a row after which it stops if nothing tells the samples apart, or goes back if all are bad."""
OFF_TRACK = 0.6
"""Of the target score."""
HORIZON_SECONDS = 0.6
HORIZON_STEPS = (12, 60)
USUAL_HORIZON = 16
"""For an environment that declares no control period."""


@dataclass(frozen=True)
class Budget:
    """One planned episode has `steps / interval` rounds, and each round costs `samples × horizon` steps."""

    steps: int
    horizon: int
    interval: int
    """The steps that are taken before it plans again."""
    samples: int
    spare_rounds: int = 0
    """The rounds that it may plan again, after a fall or when a tracking score has collapsed."""


class Planned(NamedTuple):
    actions: np.ndarray
    """By step and world."""
    guided: bool
    """False if the planner gave up because every plan earned the same."""
    rounds: int


def horizon_for(period: float | None) -> int:
    return int(np.clip(math.ceil(HORIZON_SECONDS / period), *HORIZON_STEPS)) if period else USUAL_HORIZON


def plan(subject: Subject, seed: int, aims: Sequence[Aim], budget: Budget, noise: int = 0) -> Planned:
    """Plan an episode for each aim, from the start that `seed` gives. Another `noise` draws other samples.

    The subject's worlds are shared out evenly among the aims, and those of one aim have to start alike.
    """
    planner = _Planner(subject, seed, aims, budget, np.random.default_rng([seed, noise]))
    spare_rounds = budget.spare_rounds
    setback = 0
    while not planner.is_done:
        planner.plan_and_step()
        if planner.rounds_off_track >= PATIENCE and spare_rounds > 0:
            # Each time that it is trapped before getting further than ever, it goes back a little more.
            setback = 1 if planner.step >= planner.furthest else setback + 1
            rounds = min(planner.step // budget.interval, PATIENCE + setback * budget.horizon // budget.interval)
            if rounds <= spare_rounds:
                planner.go_back_to(planner.step - rounds * budget.interval)
            spare_rounds -= rounds
    return Planned(planner.actions, guided=planner.flat_rounds < PATIENCE, rounds=planner.rounds)


class _Planner:
    def __init__(
        self, subject: Subject, seed: int, aims: Sequence[Aim], budget: Budget, random: np.random.Generator
    ) -> None:
        self.subject = subject
        self.seed = seed
        self.aims = aims
        self.budget = budget
        self.random = random
        self.copies = subject.about.worlds // len(aims)
        self.lead_ins = np.array([aim.lead_in for aim in aims])
        self.weights = step_weights(budget.horizon, tracking=subject.objective.kind == "tracking")
        self.actions = subject.idle(budget.steps)
        self.rounds = 0
        self.furthest = 0
        self.step = 0
        self.go_back_to(0)

    @property
    def is_done(self) -> bool:
        return self.step >= self.budget.steps or bool(self.ended.all()) or self.flat_rounds == PATIENCE

    def go_back_to(self, step: int) -> None:
        """Start the episode again, and take the same actions up to that step."""
        self.furthest = max(self.furthest, self.step + 1)
        self.subject.call("branch", seed=self.seed)
        self.actions[step:] = 0
        self.step = 0
        self.ended = np.zeros(len(self.aims), bool)
        self.best = np.zeros((len(self.aims), self.budget.horizon, self.subject.about.action_size))
        self.average = self.best.copy()
        self.flat_rounds = 0
        self.rounds_off_track = 0
        if step:
            self._advance(self.actions[:step], np.zeros(self.actions[:step].shape[:2], bool))

    def plan_and_step(self) -> None:
        self.subject.progress(f"planning step {self.step} of {self.budget.steps}")
        planning = ~self.ended & (self.lead_ins < self.step + self.budget.interval)
        if planning.any():
            self._improve_plans(planning)
        count = min(self.budget.interval, self.budget.steps - self.step)
        follow = np.arange(self.step, self.step + count)[:, None] < self.lead_ins
        self._advance(self.best[:, :count].swapaxes(0, 1).repeat(self.copies, 1), follow.repeat(self.copies, 1))
        # A plan takes over from the reference's last action, or a gripper would let go.
        leading = self.lead_ins >= self.step
        self.best = np.where(leading[:, None, None], self._last_actions(), _shifted(self.best, count))
        self.average = _shifted(self.average, count)

    def _last_actions(self) -> np.ndarray:
        """Give each aim's last action as a plan of one step. Before the first it is zero."""
        return self.actions[max(self.step - 1, 0), :: self.copies, None]

    def _advance(self, actions: np.ndarray, follow: np.ndarray) -> None:
        reply = self.subject.call("advance", actions=actions, follow=follow)
        self.actions[self.step : self.step + len(reply["actions"])] = reply["actions"]
        self.step += len(actions)
        self.ended |= reply["ended"][:: self.copies]
        if reply["fell"].all():
            self.rounds_off_track = PATIENCE

    def _improve_plans(self, planning: np.ndarray) -> None:
        samples = max(self.budget.samples // self.copies, 1) * self.copies
        candidates = _candidates(self.random, self.best, self.average, self._last_actions(), samples)
        rollouts = _roll_out(self.subject, candidates, self.aims)
        is_flat = bool((self.lead_ins <= self.step).all())
        is_off_track = self.step >= self.budget.horizon
        for index in np.flatnonzero(planning).tolist():
            aim = self.aims[index]
            values = values_of(rollouts[index], aim, self.step, self.subject.effort.gamma, self.weights)
            chosen = values.argmax()
            self.best[index] = candidates[index, chosen]
            self.average[index] = _average(candidates[index], values)
            is_flat &= not np.ptp(values)
            score = rollouts[index].mean_scores(self.weights)[chosen]
            is_off_track &= rollouts[index].fell[chosen] or score < OFF_TRACK * aim.target
        self.rounds += 1
        self.flat_rounds = self.flat_rounds + 1 if is_flat else 0
        self.rounds_off_track = self.rounds_off_track + 1 if is_off_track else 0


def _shifted(plans: np.ndarray, steps: int) -> np.ndarray:
    return np.concatenate([plans[:, steps:], plans[:, -1:].repeat(steps, 1)], 1)


def _candidates(
    random: np.random.Generator, best: np.ndarray, average: np.ndarray, taken: np.ndarray, samples: int
) -> np.ndarray:
    """Give plans of shape (aims, samples, steps, channels)."""
    aims, steps, channels = best.shape
    noise = np.zeros((aims, samples, steps, channels))
    for index, knots in enumerate(KNOTS):
        own = noise[:, index :: len(KNOTS)]
        own += offsets(random.normal(size=(*own.shape[:2], knots, channels)), steps)
    noise *= random.choice(SPREADS, (aims, samples, 1, 1))
    # Half of the samples change only a later part of the plan, which has been refined least.
    begins = random.uniform(-0.8, 0.8, (aims, samples, 1, 1))
    noise *= np.clip((np.linspace(0, 1, steps)[:, None] - begins) / 0.15, 0, 1)

    candidates = best[:, None] + noise
    candidates[:, BEST] = best
    candidates[:, AVERAGE] = average
    candidates[:, IDLE] = 0
    candidates[:, HOLDING] = 0
    candidates[:, HOLDING, :, -1] = taken[..., -1]  # a gripper comes last by convention
    candidates[:, GENTLER] = best / 2
    clipped: np.ndarray = candidates.clip(-1, 1)
    return clipped


def _roll_out(subject: Subject, candidates: np.ndarray, aims: Sequence[Aim]) -> list[Rollouts]:
    """Play each candidate from the present state, in as many rounds as the subject's worlds make necessary."""
    _, samples, steps, channels = candidates.shape
    copies = subject.about.worlds // len(aims)
    rounds = samples // copies
    by_round = candidates.reshape(len(aims), rounds, copies, steps, channels).transpose(1, 3, 0, 2, 4)
    by_term = any(aim.term is not None for aim in aims)
    reply = subject.call("try_plans", plans=by_round.reshape(rounds, steps, -1, channels), by_term=by_term)
    rollouts = []
    for index, aim in enumerate(aims):
        own = slice(index * copies, (index + 1) * copies)
        paid = reply["rewards"] if aim.term is None else reply["terms"][..., aim.term]
        rollouts.append(
            Rollouts(
                rewards=paid[..., own].swapaxes(1, 2).reshape(samples, steps),
                scores=reply["scores"][..., own].swapaxes(1, 2).reshape(samples, steps),
                lengths=reply["lengths"][:, own].ravel(),
                terminated=reply["terminated"][:, own].ravel(),
                finished=reply["finished"][:, own].ravel(),
            )
        )
    return rollouts


def _average(candidates: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Weigh the candidates by a softmax. The spread is the better half's, since a fall would inflate any other."""
    spread = values.max() - np.median(values)
    weights = np.exp((values - values.max()) / (TEMPERATURE * spread or 1))
    return np.tensordot(weights / weights.sum(), candidates, 1)
