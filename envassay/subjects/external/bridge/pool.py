"""Steps many worlds for a learner, and starts each anew when its episode ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .adapters import Single, Step
from .policies import Acting


class Pool:
    """The worlds are those of one batched environment, or of many single ones."""

    def __init__(self, adapters: Sequence[Single], teachers: Sequence[Acting], beat: Callable[[str], None]) -> None:
        """Take the environments, and for cloning a policy for each."""
        self.adapters = adapters
        self.teachers = teachers
        self.beat = beat

    def reset(self, seed: int) -> dict[str, Any]:
        self.beat("reset")
        firsts = [adapter.reset(seed + number)[0] for number, adapter in enumerate(self.adapters)]
        for teacher in self.teachers:
            teacher.reset()
        self._seen = np.concatenate(firsts)
        self._ended = np.zeros(len(self._seen), bool)
        return {"observation": self._seen, **self._lesson()}

    def step(self, actions: np.ndarray) -> dict[str, Any]:
        """Return the step, and as `starting` the worlds whose observation is the first of an episode."""
        shares = np.split(actions, len(self.adapters))
        steps = [self._step_one(number, rows) for number, rows in enumerate(shares)]
        step = Step(*map(np.concatenate, zip(*steps)))  # noqa: B905  (Python 3.9 has no `strict`)
        ended = step.terminated | step.truncated
        resetting = np.zeros_like(ended)
        starting = ended
        if self.adapters[0].autoreset == "next":
            # Such a batch spends the step after an end on the reset.
            # Told as a time-out that goes nowhere, that step teaches nothing.
            resetting = starting = self._ended
            self._ended = ended & ~resetting
            step = step._replace(
                reward=np.where(resetting, 0, step.reward),
                terminated=step.terminated & ~resetting,
                truncated=step.truncated | resetting,
                final=np.where(resetting[:, None], self._seen, step.final),
            )
        self._seen = step.observation
        return {**step._asdict(), "starting": starting, "resetting": resetting, **self._lesson()}

    def warnings(self) -> dict[str, int]:
        """Count what MuJoCo has warned of since the last call."""
        counts: dict[str, int] = {}
        for adapter in self.adapters:
            for name, count in adapter.warnings.items():
                counts[name] = counts.get(name, 0) + count
            adapter.warnings.clear()
        return counts

    def _step_one(self, number: int, rows: np.ndarray) -> Step:
        self.beat("a step of training")
        adapter = self.adapters[number]
        step = adapter.step(rows)
        if adapter.batched or not (step.terminated | step.truncated).any():
            return step
        first, _ = adapter.reset(None)
        if self.teachers:
            self.teachers[number].reset()
        return step._replace(observation=first)

    def _lesson(self) -> dict[str, np.ndarray]:
        if not self.teachers:
            return {}
        actions = [teacher(self.adapters[number]) for number, teacher in enumerate(self.teachers)]
        return {"taught": np.concatenate(actions)}
