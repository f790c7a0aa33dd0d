"""A trained policy, from a file without code in it."""

from collections.abc import Sequence

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

INPUT_CLIP = 5.0


def perceptron(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), nn.ELU()]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class Policy:
    """The mean action of an exported actor."""

    def __init__(self, data: bytes, device: torch.device) -> None:
        try:
            tensors = {name: tensor.to(device) for name, tensor in load(data).items()}
            self.mean, self.std = tensors.pop("input_mean"), tensors.pop("input_std")
            *hidden, outputs = (len(tensors[f"{2 * layer}.bias"]) for layer in range(len(tensors) // 2))
            self.sizes, self.net = (len(self.mean), outputs), perceptron(len(self.mean), hidden, outputs).to(device)
            self.net.load_state_dict(tensors)
        except (SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"is not a policy as envassay's training writes it: {error}") from None

    @torch.no_grad()
    def __call__(self, observation: Tensor) -> Tensor:
        action: Tensor = self.net(((observation - self.mean) / self.std).clamp(-INPUT_CLIP, INPUT_CLIP))
        return action
