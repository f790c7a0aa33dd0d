"""Where mjlab and EnvPool differ from a Gymnasium `VectorEnv`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .adapters import Vector
from .physics import Simulators, WarpSimulators


class Mjlab(Vector):
    kind = "mjlab task"

    def __init__(self, env: Any, success_key: str | None) -> None:
        super().__init__(env, success_key)
        self.autoreset = "same"
        self.manual = hasattr(env.cfg, "auto_reset")
        if self.manual:
            env.cfg.auto_reset = False
            self.notes.append("It ran with auto_reset=False; with True, mjlab returns no final observation.")

    @classmethod
    def of_task(cls, task: str, worlds: int, success_key: str | None, device: str = "cpu", play: bool = False) -> Mjlab:
        import mjlab.tasks  # noqa: F401  (registers the built-in tasks)
        from mjlab.envs import ManagerBasedRlEnv
        from mjlab.tasks.registry import list_tasks, load_env_cfg

        if task not in list_tasks():
            raise LookupError(f"mjlab has no such task. It has {', '.join(list_tasks())}")
        config = load_env_cfg(task, play)
        config.scene.num_envs = worlds
        config.seed = 0
        for group in config.observations.values():
            group.enable_corruption = False
        adapter = cls(ManagerBasedRlEnv(config, device), success_key)
        adapter.notes.append("Observation noise was off, since it would hide a constant channel.")
        # Warp compiles on first use, which is part of building and no hang.
        adapter.reset(0)
        adapter.step(np.zeros((worlds, adapter.actions.size)))
        return adapter

    def simulators(self) -> Simulators:
        return WarpSimulators(self.env.sim, self.worlds)

    def simulators_like(self, twin: Simulators) -> Simulators:
        return self.simulators()

    def limit(self) -> int | None:
        timed = any(getattr(term.func, "__name__", "") == "time_out" for term in self.env.cfg.terminations.values())
        return int(self.env.max_episode_length) if timed else None

    def skip_to(self, remaining: int) -> None:
        self.env.episode_length_buf[:] = max(0, self.env.max_episode_length - remaining)

    def reset_some(self, mask: np.ndarray) -> np.ndarray:
        ids = sys.modules["torch"].as_tensor(np.flatnonzero(mask), device=self.env.device)
        return self.channels(self.env.reset(env_ids=ids)[0], self.worlds)

    def success(self, info: Mapping[str, Any]) -> np.ndarray:
        """mjlab keeps success among the metrics of its commands."""
        commands = self.env.command_manager
        metrics = {key: v for name in commands.active_terms for key, v in commands.get_term(name).metrics.items()}
        return super().success({**metrics, **info})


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
        self.env, self.shortened = None, False  # frees the old pool before the new one takes its memory
        self.env = pool(spec(spec.gen_config(**{**self.config, **changes})))
