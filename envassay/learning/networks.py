"""skrl's models on perceptrons, and the export of an actor."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from gymnasium import Space
from skrl.models.torch import DeterministicMixin, GaussianMixin, Model
from torch import Tensor, nn

from envassay.policies.perceptron import perceptron
from envassay.policies.policy import policy_file

INITIAL_LOG_STD = -0.7


def shrink(layer: nn.Module) -> None:
    """Scale a layer's weights down, so that an untrained policy stays near where it starts."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(0.05)


def small_head(inputs: int, outputs: int) -> nn.Linear:
    head = nn.Linear(inputs, outputs)
    shrink(head)
    return head


class Actor(GaussianMixin, Model):
    def __init__(self, hidden: Sequence[int], device: torch.device, **spaces: Space[Any]) -> None:
        Model.__init__(self, device=device, **spaces)
        GaussianMixin.__init__(self, min_log_std=-3.0, max_log_std=0.0)
        self.net = perceptron(self.num_observations, hidden, self.num_actions)
        shrink(self.net[-1])
        self.log_std = nn.Parameter(torch.full((self.num_actions,), INITIAL_LOG_STD))

    def compute(self, inputs: dict[str, Tensor], role: str) -> tuple[Tensor, dict[str, Tensor]]:
        return self.net(inputs["observations"]), {"log_std": self.log_std}


class Critic(DeterministicMixin, Model):
    def __init__(self, hidden: Sequence[int], device: torch.device, **spaces: Space[Any]) -> None:
        Model.__init__(self, device=device, **spaces)
        DeterministicMixin.__init__(self)
        self.net = perceptron(self.num_states, hidden, 1)

    def compute(self, inputs: dict[str, Tensor], role: str) -> tuple[Tensor, dict[str, Tensor]]:
        return self.net(inputs["states"]), {}


class SquashedActor(Model):
    """skrl's Gaussian only clamps, which leaves SAC's entropy counting actions that cannot be taken."""

    def __init__(self, body: nn.Module, features: int, device: torch.device, **spaces: Space[Any]) -> None:
        Model.__init__(self, device=device, **spaces)
        self.body = body
        self.mean = small_head(features, self.num_actions)
        self.log_std = small_head(features, self.num_actions)

    def compute(self, inputs: dict[str, Tensor], role: str = "") -> tuple[Tensor, dict[str, Tensor]]:
        features = self.body(inputs["observations"])
        return self.mean(features), {"log_std": (self.log_std(features) + INITIAL_LOG_STD).clamp(-5, 1)}

    def act(self, inputs: dict[str, Tensor], *, role: str = "") -> tuple[Tensor, dict[str, Tensor]]:
        mean, outputs = self.compute(inputs, role)
        bell = torch.distributions.Normal(mean, outputs["log_std"].exp(), validate_args=False)
        drawn = bell.rsample()
        stretch = torch.distributions.TanhTransform().log_abs_det_jacobian(drawn, drawn.tanh())
        return drawn.tanh(), {"log_prob": (bell.log_prob(drawn) - stretch).sum(-1, keepdim=True)}


class ActionCritic(DeterministicMixin, Model):
    def __init__(self, hidden: Sequence[int], device: torch.device, **spaces: Space[Any]) -> None:
        Model.__init__(self, device=device, **spaces)
        DeterministicMixin.__init__(self)
        self.net = perceptron(self.num_states + self.num_actions, hidden, 1)

    def compute(self, inputs: dict[str, Tensor], role: str) -> tuple[Tensor, dict[str, Tensor]]:
        return self.net(torch.cat([inputs["states"], inputs["taken_actions"]], -1)), {}


def export(parameters: Mapping[str, Tensor], mean: Tensor, std: Tensor, **flags: Tensor) -> bytes:
    return policy_file({**parameters, "input_mean": mean.float(), "input_std": std.float(), **flags})
