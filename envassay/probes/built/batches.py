"""Small tensors that the probes of a built environment keep needing."""

import torch
from torch import Tensor

from envassay.mdp.environment import Environment


def everyone(env: Environment) -> Tensor:
    return torch.ones(env.worlds, dtype=torch.bool, device=env.device)


def no_action(env: Environment) -> Tensor:
    return torch.zeros(env.worlds, env.action_size, device=env.device)


def largest(values: Tensor) -> float:
    """Return the largest magnitude: zero for no values, and NaN if any value is."""
    return float(values.abs().max()) if values.numel() else 0.0
