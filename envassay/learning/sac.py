"""SAC, with critics that also see the privileged group."""

import torch
from skrl.agents.torch.sac import SAC, SAC_CFG
from skrl.memories.torch import RandomMemory

from envassay.learning.learner import SkrlLearner, Trainable
from envassay.learning.networks import ActionCritic, SquashedActor, export
from envassay.manifests.inputs.strategies import Sac, Training

STEPS_BETWEEN_REPORTS = 16
STEPS_BEFORE_LEARNING = 8
CRITICS = ("critic_1", "critic_2", "target_critic_1", "target_critic_2")


class SacLearner(SkrlLearner):
    def __init__(self, env: Trainable, settings: Training, own: Sac, seed: int) -> None:
        super().__init__(env, settings.steps, STEPS_BETWEEN_REPORTS, seed)
        config = SAC_CFG(
            gradient_steps=own.gradient_steps,
            batch_size=own.batch_size,
            discount_factor=settings.gamma,
            polyak=own.polyak,
            learning_rate=own.learning_rate,
            learning_starts=STEPS_BEFORE_LEARNING,
            initial_entropy_value=own.initial_entropy,
            grad_norm_clip=1.0,
            **self.scalers,
        )
        models = {name: ActionCritic(own.hidden, env.device, **self.spaces) for name in CRITICS}
        models["policy"] = SquashedActor(own.hidden, env.device, **self.spaces)
        size = max(STEPS_BEFORE_LEARNING, min(own.buffer, settings.steps) // env.worlds)
        memory = RandomMemory(memory_size=size, num_envs=env.worlds, device=env.device, replacement=True)
        self.start(SAC, config, models, memory)

    def decay_exploration(self) -> None:
        """SAC sets its own noise."""

    def policy(self) -> bytes:
        actor = self.agent.policy
        return export(torch.nn.Sequential(*actor.body, actor.mean), *self.input_scaling(), squash=torch.ones(()))
