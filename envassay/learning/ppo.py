"""PPO, with a critic that also sees the privileged group."""

import torch
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.memories.torch import RandomMemory
from skrl.resources.preprocessors.torch import RunningStandardScaler
from torch import Tensor

from envassay.learning.learner import SkrlLearner, Trainable
from envassay.learning.networks import Actor, Critic, export
from envassay.manifests.inputs.strategies import Ppo, Training

MINI_BATCHES = 4
LOG_STD_DECAY = 0.04
LEAST_LOG_STD = -1.6


class PpoLearner(SkrlLearner):
    def __init__(self, env: Trainable, settings: Training, own: Ppo, seed: int) -> None:
        super().__init__(env, settings.steps, own.rollout, seed)
        config = PPO_CFG(
            rollouts=own.rollout,
            learning_epochs=own.epochs,
            mini_batches=MINI_BATCHES,
            discount_factor=settings.gamma,
            learning_rate=own.learning_rate,
            value_clip=0.0,
            value_loss_scale=1.0,
            grad_norm_clip=1.0,
            time_limit_bootstrap=True,
            value_preprocessor=RunningStandardScaler,
            value_preprocessor_kwargs={"size": 1, "device": env.device},
            **self.scalers,
        )
        models = {
            name: kind(own.hidden, env.device, **self.spaces) for name, kind in (("policy", Actor), ("value", Critic))
        }
        self.start(PPO, config, models, RandomMemory(memory_size=own.rollout, num_envs=env.worlds, device=env.device))

    @torch.no_grad()
    def decay_exploration(self) -> None:
        log_std = self.agent.policy.log_std
        log_std -= LOG_STD_DECAY * (log_std > LEAST_LOG_STD)

    @torch.no_grad()
    def value(self, state: Tensor) -> Tensor:
        scalers = self.agent.checkpoint_modules
        scaled, _ = self.agent.value.act({"states": scalers["state_preprocessor"](state)}, role="value")
        value: Tensor = scalers["value_preprocessor"](scaled, inverse=True)
        return value[:, 0]

    def policy(self) -> bytes:
        return export(self.agent.policy.net, *self.input_scaling())
