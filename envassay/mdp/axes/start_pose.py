"""Where an object or a floating base starts, and which way it faces."""

from collections.abc import Iterator
from typing import ClassVar

import mujoco
from torch import Tensor

from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.axes.scale import scaled_centre
from envassay.terms.rotations import rotate, turn_between

IN_THE_POSE = "in the object's pose"


class StartOffset(SimulatedAxis):
    """The asset's recorded centre of mass moves from the middle of the start square."""

    component: ClassVar[int]

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.offsets[self.layout.focus][:, self.component] = value

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        body = held.layout.root_body
        quat = held.sim.read("xquat")[:, body]
        centre = held.sim.read("xpos")[:, body] + rotate(quat, scaled_centre(held, body))
        moved = centre - quat.new_tensor(_nominal_poses(held).xipos[body])
        offset = moved[:, :2] - held.start_square
        return offset[:, cls.component, None]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        yield Shown(IN_THE_POSE, _after_a_step(experiment, "xipos")[:, cls.component])


class StartX(StartOffset, name="x"):
    component = 0


class StartY(StartOffset, name="y"):
    component = 1


class StartYaw(SimulatedAxis, name="yaw"):
    centred_in_oracle_starts = True

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.yaws[self.layout.focus] = value

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        body = held.layout.root_body
        quat = held.sim.read("xquat")[:, body]
        return turn_between(quat.new_tensor(_nominal_poses(held).xquat[body]), quat)[:, 2:]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        quat = _after_a_step(experiment, "xquat")
        beyond_the_first = turn_between(quat[0], quat)[:, 2]
        yield Shown(IN_THE_POSE, experiment.unwrapped(experiment.values[0] + beyond_the_first))


def _nominal_poses(held: Inspection) -> mujoco.MjData:
    data = mujoco.MjData(held.sim.model)
    mujoco.mj_kinematics(held.sim.model, data)
    return data


def _after_a_step(experiment: Experiment, field: str) -> Tensor:
    """Sense the scene after a physics step, which would undo a placement that only the outputs held."""
    experiment.sim.step(1)
    return experiment.sensed(field)
