"""How hard a floating base is pushed."""

from collections.abc import Iterator

import torch
from torch import Tensor

from envassay.mdp.axes.base import SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection


class Push(SimulatedAxis, name="push"):
    """It has no `apply`: pushes come during an episode, so the environment gives them through its `Pushes`."""

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        assert held.pushes
        return held.pushes.speeds[:, None]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Step through a whole episode without physics, and find the largest change of the base's velocity."""
        env = experiment.env
        largest = torch.zeros(env.worlds, device=env.device)
        for step in range(env.episode_steps):
            env.frame = env.frame | {"elapsed": torch.full_like(env.frame["elapsed"], step)}
            before = experiment.sensed("cvel")
            env.begin_step(env.frame["action"])
            largest = largest.maximum((experiment.sensed("cvel") - before).norm(dim=-1))
        yield Shown("in the base's velocity", largest)
