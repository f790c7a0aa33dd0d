"""Behaviour cloning: the policy learns, from its own noisy observations, what the oracle did with the true state."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from envassay.learning.learner import Trainable, Update
from envassay.learning.regression import Regression
from envassay.manifests.inputs.strategies import Cloning


class CloningLearner:
    def __init__(self, env: Trainable, oracle: Callable[[], Tensor], steps: int, own: Cloning, seed: int) -> None:
        torch.manual_seed(seed)
        self.env = env
        self.oracle = oracle
        self.steps = steps
        self.own = own
        self.observation = env.reset(seed)
        self.clone: Regression | None = None

    def updates(self) -> Iterator[Update]:
        own = self.own
        each = self.env.worlds * self.own.rollout
        for update in range(1, max(1, self.steps // each) + 1):
            seen, done, rewards = (torch.cat(parts) for parts in zip(*self._demonstrate(), strict=True))
            if self.clone is None:
                self.clone = Regression(seen, done, own.hidden)
            else:
                self.clone.add(seen, done)
            self.clone.fit(own.gradient_steps, own.batch_size, own.learning_rate)
            yield Update(update * each, float(rewards.mean()))

    def _demonstrate(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        driven = round(self.own.own_share * self.env.worlds)
        for _ in range(self.own.rollout):
            action = self.oracle().clamp(-1, 1)
            taken = action + self.own.action_noise * torch.randn_like(action)
            if self.clone and driven:
                taken[:driven] = self.clone(self.observation["policy"][:driven])
            transition = self.env.step(taken)
            yield self.observation["policy"], action, transition.reward
            self.observation = transition.observation

    def decay_exploration(self) -> None:
        """Do nothing, since the clone never explores."""

    def policy(self) -> bytes:
        assert self.clone
        return self.clone.export()
