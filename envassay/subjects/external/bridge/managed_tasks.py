"""Where the tasks of mjlab and Isaac Lab, which are made of managers, differ from a Gymnasium `VectorEnv`."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import metadata
from typing import Any

import numpy as np

from .adapters import Step, Vector, base
from .errors import Unusable
from .physics import Simulators
from .warp_physics import MjlabSimulators, NewtonSimulators

NOISE_OFF = "Observation noise was off, since it would hide a constant channel."


class Managed(Vector):
    """Isaac Lab's direct tasks have no managers, and so name no terms."""

    def __init__(self, env: Any, success_key: str | None) -> None:
        super().__init__(env, success_key)
        self.inner = base(env)
        self.autoreset = "same"

    def warm_up(self) -> None:
        """Take a step, since Warp compiles on first use, which is part of building and no hang."""
        self.reset(0)
        self.step(np.zeros((self.worlds, self.actions.size)))

    def simulators_like(self, twin: Simulators) -> Any:
        return self.simulators()

    def observation_terms(self) -> dict[str, list[tuple[str, int]]]:
        manager = getattr(self.inner, "observation_manager", None)
        if manager is None:
            return {}
        named = {}
        for group, names in manager.active_terms.items():
            shapes = manager.group_obs_term_dim[group]
            if all(len(shape) == 1 for shape in shapes):  # terms with more dimensions are interleaved
                named[group] = [(name, int(shapes[number][0])) for number, name in enumerate(names)]
        return named

    def reward_terms(self, info: Mapping[str, Any]) -> dict[str, Any]:
        manager = getattr(self.inner, "reward_manager", None)
        if manager is None:
            return super().reward_terms(info)
        # The manager keeps each term's rate, which it multiplies by the control period.
        period = self.inner.step_dt if getattr(self.inner.cfg, "scale_rewards_by_dt", True) else 1.0
        return {name: manager._step_reward[:, column] * period for column, name in enumerate(manager.active_terms)}

    def limit(self) -> int | None:
        manager = getattr(self.inner, "termination_manager", None)
        if manager is not None:
            functions = [manager.get_term_cfg(name).func for name in manager.active_terms]
            if not any(getattr(function, "__name__", "") == "time_out" for function in functions):
                return None
        return int(self.inner.max_episode_length)

    def skip_to(self, remaining: int) -> None:
        self.inner.episode_length_buf[:] = max(0, self.inner.max_episode_length - remaining)

    def reset_some(self, mask: np.ndarray) -> np.ndarray:
        ids = sys.modules["torch"].as_tensor(np.flatnonzero(mask), device=self.inner.device)
        if hasattr(self.inner, "observation_manager"):
            return self._restarted(self.inner.reset(env_ids=ids)[0])
        self.inner._reset_idx(ids.int())
        return self._restarted(self.inner._get_observations())

    def success(self, info: Mapping[str, Any]) -> np.ndarray:
        """Look among the metrics of the commands too, which is where these frameworks keep success."""
        commands = getattr(self.inner, "command_manager", None)
        metrics = {}
        if commands is not None:
            for name in commands.active_terms:
                metrics.update(commands.get_term(name).metrics)
        return super().success({**metrics, **info})


class Mjlab(Managed):
    kind = "mjlab task"

    def __init__(self, env: Any, success_key: str | None) -> None:
        super().__init__(env, success_key)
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
        adapter.notes.append(NOISE_OFF)
        adapter.warm_up()
        return adapter

    def simulators(self) -> Simulators:
        return MjlabSimulators(self.inner.sim, self.worlds)


class IsaacLab(Managed):
    kind = "Isaac Lab task"
    _launched: ExitStack | None = None

    def __init__(self, env: Any, success_key: str | None) -> None:
        super().__init__(base(env), success_key)
        if not self.inner.cfg.compute_final_obs:
            self.inner.cfg.compute_final_obs = True
            self.notes.append("It ran with compute_final_obs=True; with False, Isaac Lab returns no final observation.")

    @classmethod
    def of_task(
        cls, task: str, worlds: int, success_key: str | None, device: str = "cpu", overrides: tuple[str, ...] = ()
    ) -> IsaacLab:
        import gymnasium
        from isaaclab.app import launch_simulation
        from isaaclab_tasks.utils import parse_env_cfg  # registers the built-in tasks too

        if cls._launched:
            raise Unusable("Isaac Lab runs one simulation in a process")
        for plugin in metadata.entry_points(group="isaaclab.tasks"):
            plugin.load()
        config = parse_env_cfg(task, device, worlds, overrides=list(overrides))
        if type(config.sim.physics).__name__ != "NewtonCfg":
            raise Unusable('it does not run on Newton. Try --kwargs \'{"overrides": ["presets=newton_mjwarp"]}\'')
        config.sim.physics.use_cuda_graph &= device != "cpu"
        config.seed = 0
        config.observation_noise_model = None
        for group in getattr(getattr(config, "observations", None), "__dict__", {}).values():
            if hasattr(group, "enable_corruption"):
                group.enable_corruption = False
        cls._launched = ExitStack()
        cls._launched.enter_context(launch_simulation(config))
        adapter = cls(gymnasium.make(task, cfg=config), success_key)
        adapter.notes.append(NOISE_OFF)
        adapter.warm_up()
        return adapter

    def simulators(self) -> Simulators | None:
        if "isaaclab_newton" not in sys.modules:
            return None
        manager = importlib.import_module("isaaclab_newton.physics").NewtonManager
        if getattr(manager._solver, "mjw_data", None) is None:
            return None
        return NewtonSimulators(manager, self.inner.sim, self.worlds)

    def reset(self, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
        answer = super().reset(seed)
        self._catch_up()
        return answer

    def step(self, *arguments: Any, **options: Any) -> Step:
        step = super().step(*arguments, **options)
        self._catch_up()
        return step

    def _catch_up(self) -> None:
        if isinstance(self.physics, NewtonSimulators):
            self.physics.catch_up()
