"""A framework's checkpoint as one of envassay's policies. No code in it is ever run."""

import pickle
from pathlib import Path

import torch
from safetensors.torch import save

from envassay.learning.imported import import_policy
from envassay.manifests.errors import InputError

RSL_RL_EPSILON = 1e-2


def read_policy(path: Path) -> bytes:
    """Read a checkpoint. envassay reads skrl's files and its own; this adds RSL-RL's, which mjlab writes."""
    try:
        actor = torch.load(path, map_location="cpu", weights_only=True)["actor_state_dict"]
    except (pickle.UnpicklingError, OSError, RuntimeError, EOFError, LookupError, ValueError, TypeError):
        policy, _ = import_policy(path, "elu")
        return policy
    tensors = {name.removeprefix("mlp."): value for name, value in actor.items() if name.startswith("mlp.")}
    if "obs_normalizer._mean" not in actor or any(name.startswith(("rnn", "cnn")) for name in actor):
        raise InputError(path, None, "should be a perceptron with normalised observations, as this package trains it")
    mean = actor["obs_normalizer._mean"][0]
    std = actor["obs_normalizer._std"][0] + RSL_RL_EPSILON
    return save(tensors | {"input_mean": mean.clone(), "input_std": std, "clip": torch.tensor(3e38)})
