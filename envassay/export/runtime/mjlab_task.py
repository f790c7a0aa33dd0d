"""The released task as mjlab's configurations."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from mjlab.managers.action_manager import ActionTerm, ActionTermCfg
from mjlab.managers.curriculum_manager import CurriculumTermCfg
from mjlab.managers.event_manager import EventTermCfg
from mjlab.managers.metrics_manager import MetricsTermCfg
from mjlab.managers.observation_manager import ObservationGroupCfg, ObservationTermCfg
from mjlab.managers.reward_manager import RewardTermCfg
from mjlab.managers.termination_manager import TerminationTermCfg
from mjlab.rl import RslRlModelCfg, RslRlOnPolicyRunnerCfg, RslRlPpoAlgorithmCfg
from mjlab.tasks.registry import load_env_cfg, register_mjlab_task
from mjlab.viewer import ViewerConfig
from torch import Tensor

from envassay.export.runtime import hosted_task, ppo_settings
from envassay.export.runtime.bundle import Bundle, packaged
from envassay.export.runtime.mjlab_scene import MjlabEngine, scene_cfg, simulation_cfg
from envassay.manifests.evidence.export import ExportedTask
from envassay.manifests.evidence.safety import MONITORS

POLICY_GROUP = "actor"
PACKAGES = ("mjlab", "mujoco", "mujoco-warp", "warp-lang", "torch")


@dataclass(kw_only=True)
class MjlabActionCfg(ActionTermCfg):
    training: bool = True
    """Whether episodes follow the curriculum, and some start along the oracle's way."""
    same_model: bool = True
    """Whether to refuse a compiled model that differs from the release's."""

    def build(self, env: ManagerBasedRlEnv) -> "MjlabAction":
        return MjlabAction(self, env)


class MjlabAction(ActionTerm):
    """This applies all of the release's action terms. It is built before any other term, so it also builds the task."""

    def __init__(self, cfg: MjlabActionCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        engine = MjlabEngine(env.sim, packaged())
        self.task = hosted_task.HostedTask(packaged(), engine, cfg.training, cfg.same_model)
        env.released = self.task
        self._raw = torch.zeros(env.num_envs, self.action_dim, device=env.device)

    @property
    def action_dim(self) -> int:
        return self.task.env.action_size

    @property
    def raw_action(self) -> Tensor:
        return self._raw

    def process_actions(self, actions: Tensor) -> None:
        self._raw = actions
        self.task.act(actions)

    def apply_actions(self) -> None:
        self.task.sim.before_substep()


@dataclass
class PpoCfg(RslRlPpoAlgorithmCfg):
    symmetry_cfg: dict[str, Any] | None = None
    """RSL-RL takes this, and mjlab's own configuration has no field for it."""


def with_mirror_images(env: Any, obs: Any, actions: Tensor | None) -> tuple[Any, Tensor | None]:
    """Append the mirror image of each observation and action, for RSL-RL. Either may be absent."""
    mirror = env.unwrapped.released.env.mirror
    if obs is not None:
        images = obs.clone()
        images[POLICY_GROUP] = mirror(obs[POLICY_GROUP], "policy")
        images["critic"] = mirror(obs["critic"], "critic")
        obs = torch.cat([obs, images])
    if actions is not None:
        actions = torch.cat([actions, mirror(actions, "action")])
    return obs, actions


def env_cfg(bundle: Bundle, training: bool) -> ManagerBasedRlEnvCfg:
    task = bundle.task
    timing = bundle.task.scene.design.timing

    def group(name: str) -> ObservationGroupCfg:
        terms = hosted_task.observation_terms(task, name)
        return ObservationGroupCfg({key: ObservationTermCfg(term.function, term.params) for key, term in terms.items()})

    cfg = ManagerBasedRlEnvCfg(
        scene=scene_cfg(bundle),
        sim=simulation_cfg(bundle),
        viewer=ViewerConfig(lookat=task.scene.object_pos, distance=1.5),
        decimation=timing.decimation * task.substeps,
        episode_length_s=timing.episode_seconds,
        scale_rewards_by_dt=False,
        actions={"released": MjlabActionCfg(entity_name=task.entities[0].name, training=training)},
        observations={POLICY_GROUP: group("policy"), "critic": group("critic")},
        events={"released": EventTermCfg(hosted_task.reset, mode="reset")},
        rewards={
            name: RewardTermCfg(func=hosted_task.reward, params=params, weight=weight)
            for name, weight, params in hosted_task.reward_terms(task, scale=1)
        },
        terminations={
            name: TerminationTermCfg(term.function, term.params, time_out=name == "time_out")
            for name, term in hosted_task.termination_terms(task).items()
        },
        metrics={
            f"cost_{name}": MetricsTermCfg(hosted_task.cost, {"column": column}, reduce="sum")
            for column, name in enumerate(MONITORS)
        },
    )
    if training and task.curriculum.tier == "static":
        cfg.curriculum["phase"] = CurriculumTermCfg(hosted_task.curriculum_phase)
    if not training:
        cfg.scene.num_envs = 1
    return cfg


def runner_cfg(task: ExportedTask) -> RslRlOnPolicyRunnerCfg:
    ppo = ppo_settings.of(task)
    noise = {
        "class_name": "GaussianDistribution",
        "init_std": math.exp(ppo_settings.INITIAL_LOG_STD),
        "std_type": "log",
    }
    mirroring = {"data_augmentation_func": f"{__name__}:{with_mirror_images.__name__}", "use_data_augmentation": True}
    return RslRlOnPolicyRunnerCfg(
        seed=task.seeds[0],
        num_steps_per_env=ppo.rollout,
        max_iterations=ppo_settings.iterations(task),
        experiment_name=task.package,
        logger="tensorboard",
        upload_model=False,
        wandb_project=task.wandb_project,
        actor=RslRlModelCfg(hidden_dims=ppo.hidden, obs_normalization=True, distribution_cfg=noise),
        critic=RslRlModelCfg(hidden_dims=ppo.hidden, obs_normalization=True),
        algorithm=PpoCfg(
            num_learning_epochs=ppo.epochs,
            num_mini_batches=ppo_settings.MINI_BATCHES,
            learning_rate=ppo.learning_rate,
            schedule="fixed",
            gamma=task.training.gamma,
            entropy_coef=0.0,
            use_clipped_value_loss=False,
            symmetry_cfg=mirroring if ppo.mirror else None,
        ),
    )


def register(customise_env: Callable[[Any], None], customise_agent: Callable[[Any], None]) -> None:
    bundle = packaged()
    train = env_cfg(bundle, training=True)
    play = env_cfg(bundle, training=False)
    runner = runner_cfg(bundle.task)
    customise_env(train)
    customise_env(play)
    customise_agent(runner)
    register_mjlab_task(bundle.task.task_id, train, play, runner)


@contextmanager
def opened(worlds: int, device: str, same_model: bool) -> Iterator[ManagerBasedRlEnv]:
    """Open the environment that `train` builds."""
    cfg = load_env_cfg(packaged().task.task_id)
    cfg.scene.num_envs = worlds
    cfg.seed = 0
    cfg.actions["released"].same_model &= same_model
    with closing(ManagerBasedRlEnv(cfg, device)) as env:
        yield env
