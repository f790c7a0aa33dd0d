"""The networks, and their export."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Space
from safetensors.torch import save
from skrl.models.torch import DeterministicMixin, GaussianMixin, Model
from torch import Tensor, nn

from envassay.mdp.policy import perceptron

INITIAL_LOG_STD = -0.7


class Actor(GaussianMixin, Model):
    def __init__(self, hidden: Sequence[int], device: torch.device, **spaces: Space[Any]) -> None:
        Model.__init__(self, device=device, **spaces)
        GaussianMixin.__init__(self, min_log_std=-3.0, max_log_std=0.0)
        self.net = perceptron(self.num_observations, hidden, self.num_actions)
        with torch.no_grad():
            for parameter in self.net[-1].parameters():
                parameter.mul_(0.05)  # an untrained policy should stay near where it starts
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

    def __init__(self, hidden: Sequence[int], device: torch.device, **spaces: Space[Any]) -> None:
        Model.__init__(self, device=device, **spaces)
        *body, self.mean = perceptron(self.num_observations, hidden, self.num_actions)
        self.body = nn.Sequential(*body)
        self.log_std = nn.Linear((self.num_observations, *hidden)[-1], self.num_actions)
        with torch.no_grad():
            for parameter in (*self.mean.parameters(), *self.log_std.parameters()):
                parameter.mul_(0.05)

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


def export(net: nn.Module, mean: Tensor, std: Tensor, **flags: Tensor) -> bytes:
    tensors = {**net.state_dict(), "input_mean": mean.float(), "input_std": std.float(), **flags}
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
