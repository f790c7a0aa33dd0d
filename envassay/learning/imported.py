"""A user's policy file as one of ours. No code in it is ever run."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.mdp.policy import ACTIVATIONS, Policy

NOT_THE_MEAN_ACTION = re.compile("log_std|value")


def import_policy(path: Path, activation: str) -> tuple[bytes, list[str]]:
    """Convert a policy to our format, and list what had to be assumed about it."""
    try:
        safe = path.suffix.lower() == ".safetensors"
        stored = load_file(path) if safe else torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(path, None, "is not a checkpoint of plain tensors, and is never unpickled") from None
    except (SafetensorError, OSError, RuntimeError, EOFError, LookupError, ValueError) as error:
        raise InputError(path, None, f"cannot be read as safetensors or as a checkpoint: {error!s:.200}") from None
    try:
        if safe and "input_mean" in stored:
            exported = path.read_bytes()
            notes = list[str]()
        else:
            exported, notes = _converted(_in_natural_order(stored) if safe else stored, activation)
        Policy(exported, torch.device("cpu"))
    except ValueError as error:
        raise InputError(path, None, str(error)) from None
    return exported, notes


def _in_natural_order(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return dict(sorted(tensors.items(), key=lambda item: re.sub(r"\d+", lambda n: n[0].zfill(9), item[0])))


def _converted(stored: Any, activation: str) -> tuple[bytes, list[str]]:
    """skrl saves an agent as its modules by name, and a model as its own parameters."""
    actor = stored.get("policy", stored) if isinstance(stored, Mapping) else None
    if not isinstance(actor, Mapping) or not all(isinstance(tensor, Tensor) for tensor in actor.values()):
        raise ValueError("holds neither an skrl agent with a `policy` nor a model's parameters")
    kept = {str(name): tensor for name, tensor in actor.items() if not NOT_THE_MEAN_ACTION.search(str(name))}
    layers = [
        name.removesuffix("weight") for name, tensor in kept.items() if name.endswith("weight") and tensor.dim() == 2
    ]
    if not layers or set(kept) != {layer + part for layer in layers for part in ("weight", "bias")}:
        raise ValueError(f"should be a perceptron of linear layers with biases, but holds {', '.join(kept):.200}")
    tensors = {f"{2 * n}.{part}": kept[layer + part] for n, layer in enumerate(layers) for part in ("weight", "bias")}
    inputs = tensors["0.weight"].shape[1]
    notes = [f"The file does not name its activation; {activation} was used."]
    # Before skrl 2, the observation's scaler was called the state's.
    scalers = (stored.get(f"{name}_preprocessor") for name in ("observation", "state"))
    scaler = next(
        (s for s in scalers if isinstance(s, Mapping) and {"running_mean", "running_variance"} <= set(s)), None
    )
    if scaler and (len(scaler["running_mean"]) == inputs or "observation_preprocessor" in stored):
        tensors |= {"input_mean": scaler["running_mean"], "input_std": scaler["running_variance"].sqrt() + 1e-8}
    else:
        tensors |= {"input_mean": torch.zeros(inputs), "input_std": torch.ones(inputs), "clip": torch.tensor(3e38)}
        notes.append("It has no scaler for its observations, so they were given to it as they are.")
    tensors["activation"] = torch.tensor(list(ACTIVATIONS).index(activation))
    return save({name: tensor.detach().float().contiguous().clone() for name, tensor in tensors.items()}), notes
