"""Where the joints start, in a scene that has nothing else to place. Each of three axes moves every third joint."""

from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor

from envassay.manifests.inputs.axes import JOINT_STARTS
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout


class JointStart(SimulatedAxis):
    first: ClassVar[int]

    @classmethod
    def columns(cls, layout: Layout) -> slice:
        return slice(cls.first, len(layout.driven_joints), len(JOINT_STARTS))

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.joint_offsets[:, self.columns(self.layout)] = value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        columns = cls.columns(held.layout)
        return held.sim.read("qpos")[:, held.layout.robot_qpos[columns]] - held.joint_starts[:, columns]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Sense the joints after a physics step, which would undo a start that only the outputs held."""
        experiment.sim.step(1)
        experiment.env.recompute()
        yield Shown(
            "in the joints' positions", experiment.env.frame["joint_pos"][:, cls.columns(experiment.layout)].mean(-1)
        )


class FirstJointStart(JointStart, name="joint_start_1"):
    first = 0


class SecondJointStart(JointStart, name="joint_start_2"):
    first = 1


class ThirdJointStart(JointStart, name="joint_start_3"):
    first = 2
