"""Plays one episode in each world, and tries out plans from wherever it has got to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .adapters import QuickStep, Single
from .policies import Acting

TRIAL_STEPS = 6


class Brancher:
    """It returns to the present state through a snapshot if that is exact, and else by playing from the seed."""

    def __init__(self, adapter: Single, policy: Acting | None, seed: int, beat: Callable[[str], None]) -> None:
        self.adapter = adapter
        self.policy = policy
        self.seed = seed
        self.beat = beat
        self._taken: list[np.ndarray] = []
        if adapter.transparent:
            adapter.allow_automatic_resets(False)
        self.replays = not adapter.transparent and not self._snapshots_are_exact()
        self._replay()
        if policy:
            policy.reset()

    def advance(self, actions: np.ndarray, follow: np.ndarray) -> dict[str, Any]:
        """Take real steps. The policy acts in the place of `actions` where `follow` is set."""
        ended = np.zeros(self.adapter.worlds, bool)
        fell = np.zeros_like(ended)
        taken = []
        for rows, following in zip(actions, follow, strict=True):
            self.beat("planning")
            if self.policy and following.any():
                rows = np.where(following[:, None], self.policy(self.adapter), rows)
            step = self.adapter.step(rows)
            taken.append(rows)
            fell |= step.terminated & ~ended & (step.success != 1)
            ended |= step.terminated | step.truncated
            if ended.all():
                break
        self._taken += taken
        return {"actions": np.array(taken), "ended": ended, "fell": fell}

    def try_out(self, plans: np.ndarray, by_term: bool) -> dict[str, Any]:
        """Play plans of shape (rounds, steps, worlds, channels), each round from the present state."""
        adapter = self.adapter
        shape = plans.shape[:3]
        played: dict[str, np.ndarray] = {name: np.zeros(shape) for name in ("reward", "score")}
        played.update({name: np.zeros(shape, bool) for name in ("terminated", "truncated", "success")})
        if by_term:
            played["terms"] = np.zeros((*shape, len(adapter.term_names or ())))
        go_back = self._replay if self.replays else adapter.save_state().restore
        for number, plan in enumerate(plans):
            steps = self._until_all_end(plan, by_term)
            for name, values in played.items():
                values[number, : len(steps)] = [getattr(step, name) for step in steps]
            go_back()

        ends = played["terminated"] | played["truncated"]
        last = np.where(ends.any(1), ends.argmax(1), shape[1] - 1)[:, None]
        terminated = np.take_along_axis(played["terminated"], last, 1)[:, 0]
        return {
            "rewards": played["reward"],
            "terms": played.get("terms", np.zeros(0)),
            "scores": played["score"],
            "lengths": last[:, 0] + 1,
            "terminated": terminated,
            "finished": terminated & np.take_along_axis(played["success"], last, 1)[:, 0],
        }

    def _until_all_end(self, plan: np.ndarray, by_term: bool) -> list[QuickStep]:
        steps = []
        ended = np.zeros(self.adapter.worlds, bool)
        for rows in plan:
            self.beat("planning")
            steps.append(self.adapter.quick_step(rows, by_term))
            ended |= steps[-1].terminated | steps[-1].truncated
            if ended.all():
                break
        return steps

    def _replay(self) -> None:
        self.adapter.reset(self.seed)
        for rows in self._taken[:-1]:
            self.beat("planning")
            self.adapter.quick_step(rows, False)
        for rows in self._taken[-1:]:
            self.adapter.step(rows)  # which keeps the observation for the policy

    def _snapshots_are_exact(self) -> bool:
        adapter = self.adapter
        actions = np.random.default_rng(0).uniform(-1, 1, (TRIAL_STEPS, adapter.worlds, adapter.actions.size))
        adapter.reset(self.seed)
        try:
            saved = adapter.save_state()
            saved.restore()
        except Exception:  # an object that cannot be saved is no fault of the environment
            return False
        first = self._seen_after(actions)
        saved.restore()
        return bool(np.array_equal(first, self._seen_after(actions), equal_nan=True))

    def _seen_after(self, actions: np.ndarray) -> np.ndarray:
        seen = []
        for rows in actions:
            step = self.adapter.step(rows)
            seen += [step.observation.ravel(), step.reward]
            if (step.terminated | step.truncated).any():
                break
        return np.concatenate(seen)
