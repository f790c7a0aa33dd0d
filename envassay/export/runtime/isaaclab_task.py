"""The released task as Isaac Lab's configurations."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
import torch
from isaaclab.app import launch_simulation
from isaaclab.envs import ManagerBasedRLEnvCfg
from isaaclab.managers import (
    ActionTerm,
    ActionTermCfg,
    CurriculumTermCfg,
    EventTermCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    RewardTermCfg,
    TerminationTermCfg,
)
from isaaclab.utils import configclass
from torch import Tensor

from envassay.export.runtime import hosted_task, ppo_settings
from envassay.export.runtime.bundle import packaged
from envassay.export.runtime.isaaclab_scene import scene_cfg, simulation_cfg

POLICY_GROUP = "policy"
PACKAGES = ("isaaclab", "newton", "mujoco", "mujoco-warp", "warp-lang", "torch")


class IsaacLabAction(ActionTerm):
    """This applies all of the release's action terms. It is built before any other term, so it also builds the task."""

    def __init__(self, cfg: "IsaacLabActionCfg", env: Any) -> None:
        from envassay.export.runtime.newton_engine import NewtonEngine

        super().__init__(cfg, env)
        engine = NewtonEngine(env, packaged())
        self.task = hosted_task.HostedTask(packaged(), engine, cfg.training, cfg.same_model)
        env.released = self.task
        self._raw = torch.zeros(env.num_envs, self.action_dim, device=env.device)

    @property
    def action_dim(self) -> int:
        return self.task.env.action_size

    @property
    def raw_actions(self) -> Tensor:
        return self._raw

    @property
    def processed_actions(self) -> Tensor:
        return self._raw.clamp(-1, 1)

    def process_actions(self, actions: Tensor) -> None:
        self._raw = actions
        self.task.act(actions)

    def apply_actions(self) -> None:
        self.task.sim.before_substep()


@configclass
class IsaacLabActionCfg(ActionTermCfg):
    class_type: type = IsaacLabAction
    training: bool = True
    """Whether episodes follow the curriculum, and some start along the oracle's way."""
    same_model: bool = True
    """Whether to refuse a compiled model that differs from the release's."""


@configclass
class ReleasedEnvCfg(ManagerBasedRLEnvCfg):
    def play_mode(self) -> None:
        super().play_mode()
        self.actions.released.training = False


@configclass
class Terms:
    """This holds a manager's terms, as attributes."""


def _with_terms(holder: Any, terms: dict[str, Any]) -> Any:
    for name, term in terms.items():
        attribute = f"{name}_term" if hasattr(holder, name) else name
        setattr(holder, attribute, term)
    return holder


def env_cfg() -> ManagerBasedRLEnvCfg:
    bundle = packaged()
    task = bundle.task
    timing = bundle.task.scene.design.timing

    def group(name: str) -> ObservationGroupCfg:
        terms = {
            key: ObservationTermCfg(func=term.function, params=term.params)
            for key, term in hosted_task.observation_terms(task, name).items()
        }
        return _with_terms(ObservationGroupCfg(), terms)

    # Isaac Lab multiplies every reward by the control period, and the release does not.
    rewards = {
        name: RewardTermCfg(func=hosted_task.reward, params=params, weight=weight)
        for name, weight, params in hosted_task.reward_terms(task, scale=timing.period)
    }
    terminations = {
        name: TerminationTermCfg(func=function, params=params, time_out=name == "time_out")
        for name, (function, params) in hosted_task.termination_terms(task).items()
    }
    phases = {}
    if task.curriculum.tier == "static":
        phases["phase"] = CurriculumTermCfg(func=hosted_task.curriculum_phase)
    return ReleasedEnvCfg(
        scene=scene_cfg(bundle),
        sim=simulation_cfg(bundle),
        seed=task.seeds[0],
        decimation=timing.decimation * task.substeps,
        episode_length_s=timing.episode_seconds,
        actions=_with_terms(Terms(), {"released": IsaacLabActionCfg(asset_name=task.entities[0].name)}),
        observations=_with_terms(Terms(), {name: group(name) for name in ("policy", "critic")}),
        events=_with_terms(Terms(), {"released": EventTermCfg(func=hosted_task.reset, mode="reset")}),
        rewards=_with_terms(Terms(), rewards),
        terminations=_with_terms(Terms(), terminations),
        curriculum=_with_terms(Terms(), phases),
    )


def agent_cfg() -> dict[str, Any]:
    """Return the configuration for skrl's runner."""
    task = packaged().task
    ppo = ppo_settings.of(task)

    def network(inputs: str) -> list[dict[str, Any]]:
        return [{"name": "net", "input": inputs, "layers": list(ppo.hidden), "activations": "elu"}]

    noise = {"initial_log_std": ppo_settings.INITIAL_LOG_STD, "min_log_std": -3.0, "max_log_std": 0.0}
    return {
        "seed": task.seeds[0],
        "models": {
            "separate": True,
            "policy": {"class": "GaussianMixin", "network": network("OBSERVATIONS"), "output": "ACTIONS", **noise},
            "value": {"class": "DeterministicMixin", "network": network("STATES"), "output": "ONE"},
        },
        "memory": {"class": "RandomMemory", "memory_size": -1},
        "agent": {
            "class": "PPO",
            "rollouts": ppo.rollout,
            "learning_epochs": ppo.epochs,
            "mini_batches": ppo_settings.MINI_BATCHES,
            "discount_factor": task.training.gamma,
            "learning_rate": ppo.learning_rate,
            "value_clip": 0.0,
            "value_loss_scale": 1.0,
            "grad_norm_clip": 1.0,
            "time_limit_bootstrap": True,
            "observation_preprocessor": "RunningStandardScaler",
            "state_preprocessor": "RunningStandardScaler",
            "value_preprocessor": "RunningStandardScaler",
            "experiment": {"directory": task.package, "experiment_name": "", "wandb": False},
        },
        "trainer": {
            "class": "SequentialTrainer",
            "timesteps": ppo_settings.iterations(task) * ppo.rollout,
            "environment_info": "log",
        },
    }


@contextmanager
def opened(worlds: int, device: str, same_model: bool) -> Iterator[Any]:
    """Open the environment that `isaaclab train` builds."""
    registered = gymnasium.spec(packaged().task.task_id)
    cfg: Any = gymnasium.envs.registration.load_env_creator(registered.kwargs["env_cfg_entry_point"])()
    cfg.scene.num_envs = worlds
    cfg.sim.device = device
    cfg.actions.released.same_model &= same_model
    with launch_simulation(cfg), closing(gymnasium.make(registered, cfg=cfg)) as env:
        yield env.unwrapped
