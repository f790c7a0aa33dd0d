"""The delay between an action and the servos."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from envassay.mdp.axes.base import SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.sim.backend import Sim, Stepped


class ActionLatency(SimulatedAxis, name="latency"):
    """It has no `apply`: a delay acts at every step, so the environment passes its controls through a `Latency`."""

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        assert held.latency
        return held.latency.substeps[:, None] * held.latency.dt

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Find the time until the joints' speeds first differ from those of a twin that is given no action."""
        context = experiment.env.context
        idle = _joint_speeds(experiment, context, action=0.0)
        driven = _joint_speeds(experiment, context, action=0.5)
        differs = (driven - idle).abs().amax(-1) > 1e-4
        first_substep = differs.int().argmax(-1)
        yield Shown("before the joints answer", first_substep * experiment.scene.design.timing.dt)


def _joint_speeds(experiment: Experiment, context: Tensor, action: float) -> Tensor:
    """Hold an action from a reset until past the longest delay, and return (worlds, substeps, joints)."""
    env = experiment.env
    env.reset(0, torch.zeros(env.worlds, dtype=torch.long), context)
    recorder = _SensorRecorder(experiment.sim)
    env.sim = recorder
    for _ in range(experiment.scene.design.timing.steps(experiment.axis.range[1]) + 1):
        env.step(torch.full((env.worlds, env.action_size), action, device=env.device))
    env.sim = experiment.sim
    return env.monitors.split(torch.cat(recorder.readings, 1), dim=-1).joint_speeds


class _SensorRecorder:
    """This stands in for a simulator, and keeps its sensors' readings at every substep."""

    def __init__(self, sim: Sim) -> None:
        self.sim = sim
        self.readings: list[Tensor] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.sim, name)

    def step(self, *arguments: Any) -> Stepped:
        stepped = self.sim.step(*arguments)
        self.readings.append(stepped.sensors[:, :-1])
        return stepped
