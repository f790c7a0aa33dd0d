"""PPO, with a critic that also sees the privileged group."""

from typing import Any, Literal

import torch
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.memories.torch import RandomMemory
from skrl.resources.preprocessors.torch import RunningStandardScaler
from torch import Tensor
from torch.optim.lr_scheduler import LinearLR

from envassay.learning.learner import Mirror, SkrlLearner, Trainable
from envassay.learning.networks import Actor, Critic, export
from envassay.manifests.inputs.strategies import Ppo, Training

MINI_BATCHES = 4
LOG_STD_DECAY = 0.04
LEAST_LOG_STD = -1.6
MIRRORED: dict[str, Literal["policy", "critic", "action"]] = {
    "observations": "policy",
    "next_observations": "policy",
    "states": "critic",
    "next_states": "critic",
    "actions": "action",
}


def _annealing(env: Trainable, settings: Training, own: Ppo) -> dict[str, Any]:
    epochs = own.epochs * max(1, settings.steps // (env.worlds * own.rollout))  # skrl steps a scheduler after each
    return {
        "learning_rate_scheduler": LinearLR,
        "learning_rate_scheduler_kwargs": {"start_factor": 1.0, "end_factor": 0.0, "total_iters": epochs},
    }


class PpoLearner(SkrlLearner):
    def __init__(self, env: Trainable, settings: Training, own: Ppo, seed: int, mirror: Mirror | None = None) -> None:
        super().__init__(env, settings.steps, own.rollout, seed)
        self.mirror = mirror if own.mirror else None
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
            **(_annealing(env, settings, own) if own.anneal else {}),
        )
        models = {
            name: kind(own.hidden, env.device, **self.spaces) for name, kind in (("policy", Actor), ("value", Critic))
        }
        rows = env.worlds * (2 if self.mirror else 1)
        self.start(PPO, config, models, RandomMemory(memory_size=own.rollout, num_envs=rows, device=env.device))

    def augmented(self, recorded: dict[str, Tensor], clock: dict[str, int]) -> dict[str, Tensor]:
        """Add each step's mirror image, which is as likely as the step was (Mittal et al., 2024)."""
        if self.mirror is None:
            return recorded
        images = {name: self.mirror(recorded[name], of) for name, of in MIRRORED.items()}
        both = {name: torch.cat([rows, images.get(name, rows)]) for name, rows in recorded.items()}
        # skrl keeps these two from `act` for the transition that follows.
        self.agent._current_log_prob = self.agent._current_log_prob.repeat(2, 1)
        self.agent._current_values = torch.cat([self.agent._current_values, self.value(images["states"])[:, None]])
        return both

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
