"""skrl's PPO in our own loop, because skrl's trainer bootstraps a time-out from the state after the reset."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from gymnasium.spaces import Box
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.memories.torch import RandomMemory
from skrl.resources.preprocessors.torch import RunningStandardScaler
from torch import Tensor

from envassay.learning.networks import Actor, Critic, export_policy
from envassay.manifests.request import Training
from envassay.mdp.environment import Observation, Transition
from envassay.mdp.policy import INPUT_CLIP

MINI_BATCHES = 4
QUIETENING, QUIET_LOG_STD = 0.04, -1.6


class Trainable(Protocol):
    worlds: int
    device: torch.device
    action_size: int

    def reset(self, seed: int) -> Observation: ...

    def step(self, action: Tensor) -> Transition: ...


@dataclass(frozen=True)
class Update:
    steps: int
    mean_reward: float


class Learner:
    def __init__(self, env: Trainable, settings: Training, seed: int) -> None:
        torch.manual_seed(seed)
        self.env, self.settings, self.observation = env, settings, env.reset(seed)
        sizes = (self.observation["policy"].shape[1], self.observation["critic"].shape[1], env.action_size)
        seen, state, action = (Box(-np.inf, np.inf, (size,)) for size in sizes)
        spaces = {"observation_space": seen, "state_space": state, "action_space": action}
        scaling = {"clip_threshold": INPUT_CLIP, "device": env.device}
        config = PPO_CFG(
            rollouts=settings.rollout,
            learning_epochs=settings.epochs,
            mini_batches=MINI_BATCHES,
            discount_factor=settings.gamma,
            learning_rate=settings.learning_rate,
            value_clip=0.0,
            value_loss_scale=1.0,
            grad_norm_clip=1.0,
            time_limit_bootstrap=True,
            observation_preprocessor=RunningStandardScaler,
            observation_preprocessor_kwargs={"size": seen, **scaling},
            state_preprocessor=RunningStandardScaler,
            state_preprocessor_kwargs={"size": state, **scaling},
            value_preprocessor=RunningStandardScaler,
            value_preprocessor_kwargs={"size": 1, "device": env.device},
        )
        config.experiment.write_interval = config.experiment.checkpoint_interval = 0
        self.agent = PPO(
            models={
                "policy": Actor(settings.hidden, env.device, **spaces),
                "value": Critic(settings.hidden, env.device, **spaces),
            },
            memory=RandomMemory(memory_size=settings.rollout, num_envs=env.worlds, device=env.device),
            device=env.device,
            cfg=config,
            **spaces,
        )
        self.agent.init()
        self.agent.enable_training_mode(True)

    def updates(self) -> Iterator[Update]:
        """Learns until the step budget is spent or the caller stops asking."""
        rollout = self.settings.rollout
        total = max(1, self.settings.steps // (self.env.worlds * rollout)) * rollout
        rewards = []
        for step in range(total):
            rewards.append(self._interact(timestep=step, timesteps=total))
            self.agent.post_interaction(timestep=step, timesteps=total)
            if len(rewards) == rollout:
                yield Update((step + 1) * self.env.worlds, float(torch.stack(rewards).mean()))
                rewards = []

    @torch.no_grad()
    def _interact(self, **clock: int) -> Tensor:
        seen, state = self.observation["policy"], self.observation["critic"]
        action, _ = self.agent.act(seen, state, **clock)
        transition = self.env.step(action)
        self.agent.record_transition(
            observations=seen,
            states=state,
            actions=action,
            rewards=transition.reward[:, None].clone(),  # PPO adds the bootstrap in place
            next_observations=transition.final_observation["policy"],
            next_states=transition.final_observation["critic"],
            terminated=transition.terminated[:, None],
            truncated=transition.truncated[:, None],
            infos={},
            **clock,
        )
        self.observation = transition.observation
        return transition.reward

    @torch.no_grad()
    def quieten(self) -> None:
        log_std = self.agent.policy.log_std
        log_std -= QUIETENING * (log_std > QUIET_LOG_STD)

    @torch.no_grad()
    def value(self, state: Tensor) -> Tensor:
        scalers = self.agent.checkpoint_modules
        scaled, _ = self.agent.value.act({"states": scalers["state_preprocessor"](state)}, role="value")
        value: Tensor = scalers["value_preprocessor"](scaled, inverse=True)
        return value[:, 0]

    def policy(self) -> bytes:
        scaler = self.agent.checkpoint_modules["observation_preprocessor"]
        return export_policy(self.agent.policy, scaler.running_mean, scaler.running_variance)
