"""Hands a stored perceptron to the bridge, which runs it beside the environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load

from envassay.manifests.inputs.objective import Reference
from envassay.subjects.external.bridge.policies import ACTIVATIONS
from envassay.subjects.external.subject import ExternalSubject

INPUT_CLIP = 5.0
PRIVILEGED_GROUP = "critic"
SHOWN_PARTS = 20


def policy_columns(subject: ExternalSubject, chosen: Sequence[str] | None) -> np.ndarray:
    """Give the channels that a network sees, in the order in which their parts were chosen."""
    names = [part.name for part in subject.about.parts]
    part_of = np.repeat(range(len(names)), [part.width for part in subject.about.parts])
    if chosen is None:
        seen = [number for number, name in enumerate(names) if not _lies_in(name, PRIVILEGED_GROUP)]
        return np.flatnonzero(np.isin(part_of, seen or range(len(names))))
    columns = []
    for group in chosen:
        members = [number for number, name in enumerate(names) if _lies_in(name, group)]
        if not members:
            parts = ", ".join(filter(None, names[:SHOWN_PARTS])) or "one array, without names"
            raise subject.bad_input("policy_observations", f"the observation has no part {group!r}; it has {parts}")
        columns.append(np.flatnonzero(np.isin(part_of, members)))
    return np.concatenate(columns)


def _lies_in(name: str, group: str) -> bool:
    return name == group or name.startswith(f"{group}.")


def network_arguments(data: bytes) -> dict[str, Any]:
    """Read a policy as training exports it. `mdp.policy.Network` reads the same file for torch."""
    tensors = load(data)
    layers = sum(name.endswith(".weight") and name[0].isdigit() for name in tensors)
    arguments: dict[str, Any] = {
        "mean": tensors["input_mean"],
        "std": tensors["input_std"],
        "activation": list(ACTIVATIONS)[int(tensors.get("activation", 0))],
        "clip": float(tensors.get("clip", INPUT_CLIP)),
        "squash": bool(tensors.get("squash", 0)),
    }
    for layer in range(layers):
        arguments[f"weight{layer}"] = tensors[f"{2 * layer}.weight"]
        arguments[f"bias{layer}"] = tensors[f"{2 * layer}.bias"]
    return arguments


def follow_network(
    subject: ExternalSubject, reference: Reference, data: bytes, columns: np.ndarray, native: bool = False
) -> None:
    """Make a network the policy that acts. Raise ValueError if it does not fit the environment."""
    arguments = network_arguments(data)
    inputs = len(arguments["mean"])
    *_, last_bias = (values for name, values in arguments.items() if name.startswith("bias"))
    if inputs != len(columns):
        raise ValueError(f"takes {inputs} observations, but is given {len(columns)}; see policy_observations")
    if len(last_bias) != subject.about.action_size:
        raise ValueError(f"gives {len(last_bias)} actions, but the environment takes {subject.about.action_size}")
    subject.follow(reference, "policy", "load_network", columns=columns, native=native, **arguments)
