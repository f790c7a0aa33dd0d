"""Where EnvPool differs from a Gymnasium `VectorEnv`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .adapters import Vector


class EnvPool(Vector):
    """A pool takes its seed and its time limit when it is made, so either makes a new one."""

    kind = "EnvPool task"

    def __init__(self, env: Any, success_key: str | None) -> None:
        super().__init__(env, success_key)
        self.config = dict(env.config)
        self.shortened = False
        if self.config["batch_size"] != self.worlds:
            raise ValueError("an asynchronous pool cannot be audited: leave batch_size out")
        self.notes.append("EnvPool ignores reset(seed=...) by design, so each seed was given to a new pool.")

    def limit(self) -> int | None:
        steps = int(self.config["max_episode_steps"])
        return steps if steps < 2**31 - 1 else None

    def reset(self, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
        if seed is not None or self.shortened:
            # World i draws from seed + i, so neighbouring seeds would share all worlds but one.
            self._remake(seed=(seed or 0) * self.worlds)
        return super().reset(None)

    def skip_to(self, remaining: int) -> None:
        self._remake(seed=self.env.config["seed"], max_episode_steps=remaining)
        self.shortened = True
        super().reset(None)

    def reset_some(self, mask: np.ndarray) -> np.ndarray:
        return self.channels(self.env.reset(np.flatnonzero(mask).astype(np.int32))[0], int(mask.sum()))

    def _remake(self, **changes: int) -> None:
        pool = type(self.env)
        spec = type(self.env.spec)
        self.close()
        self.env = None  # frees the old pool before the new one takes its memory
        self.shortened = False
        self.env = pool(spec(spec.gen_config(**{**self.config, **changes})))
