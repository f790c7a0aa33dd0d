"""A trained policy, from a file without code in it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from envassay.sim.backend import select

INPUT_CLIP = 5.0
ENCODER = "encoder."
ACTIVATIONS: dict[str, type[nn.Module]] = {"elu": nn.ELU, "relu": nn.ReLU, "tanh": nn.Tanh, "silu": nn.SiLU}


def perceptron(inputs: int, hidden: Sequence[int], outputs: int, activation: str = "elu") -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), ACTIVATIONS[activation]()]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


def standardised(values: Tensor, mean: Tensor, std: Tensor, clip: float = INPUT_CLIP) -> Tensor:
    return ((values - mean) / std).clamp(-clip, clip)


class Network:
    """A network is a perceptron behind its input's scaling.

    Among its tensors, `activation` indexes ACTIVATIONS, and `squash` asks for a last tanh.
    """

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        layers = {name: tensor.float() for name, tensor in tensors.items()}
        self.mean = layers.pop("input_mean")
        self.std = layers.pop("input_std")
        activation = list(ACTIVATIONS)[int(layers.pop("activation", 0))]
        self.squash = bool(layers.pop("squash", 0))
        self.clip = float(layers.pop("clip", INPUT_CLIP))
        # What is left is a weight and a bias for each layer. The activations between them have the odd numbers.
        shapes = [layers[f"{2 * layer}.weight"].shape for layer in range(len(layers) // 2)]
        self.inputs = shapes[0][1]
        later_inputs = [shape[1] for shape in shapes[1:]]
        *hidden, self.outputs = [shape[0] for shape in shapes]
        if later_inputs != hidden or not self.mean.shape == self.std.shape == (self.inputs,):
            raise ValueError("its layers do not fit each other")
        if not all(tensor.isfinite().all() for tensor in tensors.values()) or not (self.std > 0).all():
            raise ValueError("it holds a number that is not finite, or an input_std of 0")
        self.net = perceptron(self.inputs, hidden, self.outputs, activation).to(self.mean.device)
        self.net.load_state_dict(layers)

    def __call__(self, values: Tensor) -> Tensor:
        result: Tensor = self.net(standardised(values, self.mean, self.std, self.clip))
        return result.tanh() if self.squash else result


class History:
    """This keeps each world's last observations, with the action that led to each.

    A new episode fills it with its first.
    """

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.rows: Tensor | None = None

    def __call__(self, observation: Tensor, action: Tensor, starting: Tensor) -> Tensor:
        row = torch.cat([observation, action.clamp(-1, 1) * ~starting[:, None]], -1)[:, None]
        first = row.expand(-1, self.steps, -1)
        if self.rows is None:
            self.rows = first
        else:
            self.rows = select(starting, first, torch.cat([self.rows[:, 1:], row], 1))
        return self.rows.flatten(1)


class PolicySizes(NamedTuple):
    observation: int
    action: int


class Policy:
    """This gives an exported actor's mean action. An adaptive one remembers, so call it once a step, on one batch."""

    def __init__(self, data: bytes, device: torch.device) -> None:
        try:
            tensors = {name: tensor.to(device) for name, tensor in load(data).items()}
            encoder_names = [name for name in tensors if name.startswith(ENCODER)]
            encoder = {name.removeprefix(ENCODER): tensors.pop(name) for name in encoder_names}
            self.actor = Network(tensors)
            self.encoder = Network(encoder) if encoder else None
            estimated = self.encoder.outputs if self.encoder else 0
            self.sizes = PolicySizes(observation=self.actor.inputs - estimated, action=self.actor.outputs)
            history_row = self.sizes.observation + self.sizes.action
            if self.encoder and (self.sizes.observation < 1 or self.encoder.inputs % history_row):
                raise ValueError("its encoder does not fit its actor")
        except (SafetensorError, LookupError, RuntimeError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"is not a policy as envassay's training writes it: {error}") from None
        self.history = History(self.encoder.inputs // history_row if self.encoder else 0)
        self.action = torch.zeros(1, self.actor.outputs, device=device)

    @torch.no_grad()
    def __call__(self, observation: Tensor, starting: Tensor) -> Tensor:
        """Return the action. `starting` marks the worlds in which this is an episode's first observation."""
        if self.encoder:
            estimate = self.encoder(self.history(observation, self.action, starting)).clamp(0, 1)
            observation = torch.cat([observation, estimate], -1)
        self.action = self.actor(observation)
        return self.action
