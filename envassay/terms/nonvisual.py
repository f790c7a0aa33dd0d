"""First-order models of sensors that respond to the asset's material. docs/terms.md derives each."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from envassay.terms.state import Binding, State

CONTACT_RADIUS = 0.002


class FirstOrder(ABC):
    """The sensor's reading relaxes towards a target, and starts each episode at zero."""

    record: str

    def bind(self, scene: Binding) -> None:
        self.reading = torch.zeros(scene.worlds, device=scene.device)

    def post_step(self, state: State) -> None:
        self.reading = self.following(state, self.reading * (state.elapsed > 1))

    def __call__(self, state: State) -> Tensor:
        state.recorded(self.record)
        return self.reading * (state.elapsed > 0)

    @abstractmethod
    def following(self, state: State, reading: Tensor) -> Tensor:
        """Return the reading one control step on."""


class Thermal(FirstOrder):
    """A heated fingertip: the share of its excess temperature that contact has drawn off."""

    record = "thermal_conductivity"

    def __init__(self, heat_capacity: float = 0.02, idle_conductance: float = 0.02) -> None:
        self.heat_capacity = heat_capacity
        self.idle_conductance = idle_conductance

    def following(self, state: State, reading: Tensor) -> Tensor:
        contact = 4 * state.recorded(self.record) * CONTACT_RADIUS * state.contact("gripper", "object")
        conductance = self.idle_conductance + contact
        decay = torch.exp(-state.dt * conductance / self.heat_capacity)
        return torch.lerp(contact / conductance, reading, decay)


class Acoustic(FirstOrder):
    """A microphone at the tool: the level of the object's knocks, which ring for less the more it absorbs."""

    record = "acoustic_absorption"

    def __init__(self, ring_seconds: float = 0.02) -> None:
        self.ring_seconds = ring_seconds

    def following(self, state: State, reading: Tensor) -> Tensor:
        absorption = min(1.0, state.recorded(self.record))
        touching = state.contact("object", "table") | state.contact("robot", "object")
        knock = (state.object_lin_vel - state.previous.object_lin_vel).norm(dim=-1) * touching
        distance = (state.object_pos - state.tcp_pos).norm(dim=-1).clamp_min(0.1)
        heard = knock * math.sqrt(1 - absorption) * 0.1 / distance
        return heard + reading * math.exp(-state.dt * absorption / self.ring_seconds)


class Electrical(FirstOrder):
    """Electrodes on the jaws: the conductance through the grasped object, in decades above a nanosiemens."""

    record = "electrical_conductivity"

    def __init__(self, filter_seconds: float = 0.05) -> None:
        self.filter_seconds = filter_seconds

    def following(self, state: State, reading: Tensor) -> Tensor:
        decades = math.log10(1 + 2 * state.recorded(self.record) * CONTACT_RADIUS / 1e-9)
        return torch.lerp(decades * state.grasped.float(), reading, math.exp(-state.dt / self.filter_seconds))
