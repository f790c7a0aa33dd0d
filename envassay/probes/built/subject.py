"""What probes ask of an environment. Each probe names the smallest of these that it can work with."""

from typing import Protocol

import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import Health
from envassay.mdp.environment import Observation, Transition
from envassay.mdp.layout import Layout
from envassay.mdp.resets import Resets
from envassay.sim.backend import Sim
from envassay.terms.state import Frame, State


class Subject(Protocol):
    """Seeded resets and steps, and the state behind the observations."""

    worlds: int
    device: torch.device
    action_size: int
    episode_steps: int
    auto_reset: bool
    frame: Frame

    @property
    def state(self) -> State: ...

    def reset(self, seed: int, stream_ids: Tensor | None = None, context: Tensor | None = None) -> Observation: ...

    def reset_worlds(self, mask: Tensor) -> Observation: ...

    def step(self, action: Tensor, needed: Tensor | None = None) -> Transition: ...

    def beginning(self) -> Frame: ...

    def recompute(self) -> Observation: ...

    def health(self) -> Health: ...


class Inspectable(Subject, Protocol):
    """A subject whose simulator can be read back."""

    sim: Sim
    layout: Layout
    resets: Resets
    failures: tuple[str, ...]
    context: Tensor
    approach: Tensor


def everyone(subject: Subject) -> Tensor:
    return torch.ones(subject.worlds, dtype=torch.bool, device=subject.device)


def no_action(subject: Subject) -> Tensor:
    return torch.zeros(subject.worlds, subject.action_size, device=subject.device)


def largest(values: Tensor) -> float:
    """Zero for nothing, and NaN if any value is."""
    return float(values.abs().max()) if values.numel() else 0.0
