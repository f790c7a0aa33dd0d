"""The gains of the arm's servos. MuJoCo keeps a gain twice: once for the control, and once for the joint's state."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim

# The column of `actuator_gainprm` for the control, and those of `actuator_biasprm` for position and speed.
CONTROL = 0
POSITION = 1
SPEED = 2


class DriveStiffness(SimulatedAxis, name="drive_stiffness"):
    fields = ("actuator_gainprm", "actuator_biasprm")

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.servos = self.indices(_servos(layout.scene, "position"))

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["actuator_gainprm"][:, self.servos, CONTROL] *= value[:, None]
        setup.model["actuator_biasprm"][:, self.servos, POSITION] *= value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        servos = _servos(held.layout.scene, "position")
        gains = held.relative("actuator_gainprm")[:, servos, CONTROL]
        biases = held.relative("actuator_biasprm")[:, servos, POSITION]
        return torch.cat([gains, biases], -1)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Give each servo a small error of position, at rest."""
        servos = _servos(experiment.scene, "position")
        load = _small_load(experiment, servos, POSITION)
        ctrl = experiment.sim.read("ctrl")
        ctrl[:, servos] -= load.errors
        experiment.sim.write("ctrl", ctrl)
        experiment.sim.write("qvel", 0 * experiment.sim.read("qvel"))
        yield _efforts(experiment, servos, load)


class DriveDamping(SimulatedAxis, name="drive_damping"):
    fields = ("actuator_gainprm", "actuator_biasprm")

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.velocity_servos = self.indices(_servos(layout.scene, "velocity"))
        self.servos = self.indices(_servos(layout.scene, "position", "velocity"))

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["actuator_gainprm"][:, self.velocity_servos, CONTROL] *= value[:, None]
        setup.model["actuator_biasprm"][:, self.servos, SPEED] *= value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        scene = held.layout.scene
        nominal = held.sim.model.actuator_biasprm[:, SPEED]
        damped = [servo for servo in _servos(scene, "position", "velocity") if nominal[servo]]
        gains = held.relative("actuator_gainprm")[:, _servos(scene, "velocity"), CONTROL]
        biases = held.relative("actuator_biasprm")[:, damped, SPEED]
        return torch.cat([gains, biases], -1)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Give each servo a small error of speed."""
        servos = _servos(experiment.scene, "position", "velocity")
        load = _small_load(experiment, servos, SPEED)
        experiment.write_dofs("qvel", [experiment.layout.robot_dofs[servo] for servo in servos], load.errors)
        yield _efforts(experiment, servos, load)


class _ServoLoad(NamedTuple):
    errors: Tensor
    """Of position or of speed, for each servo. It is 0 for one without that gain."""
    efforts: Tensor
    """What each servo answers with at its nominal gain."""


def _servos(scene: Scene, *drives: str) -> list[int]:
    """Return the arm's actuators that have one of these drives, in the order of the drives."""
    joints = scene.embodiment.arm.joints
    return [index for drive in drives for index, joint in enumerate(joints) if joint.drive == drive]


def _small_load(experiment: Experiment, servos: list[int], column: int) -> _ServoLoad:
    """Choose errors on which no servo saturates, even at the top of the axis's range."""
    model = experiment.sim.model
    gains = -model.actuator_biasprm[servos, column]
    ceilings = model.actuator_forcerange[servos, 1]
    efforts = torch.tensor(0.2 * ceilings / experiment.axis.range[1], device=experiment.sim.device)
    errors = (efforts / efforts.new_tensor(gains)).nan_to_num(posinf=0).float()
    return _ServoLoad(errors, efforts)


def _efforts(experiment: Experiment, servos: list[int], load: _ServoLoad) -> Shown:
    factors = -experiment.computed("actuator_force")[:, servos] / load.efforts
    return Shown("in the servos' efforts", factors[:, load.errors > 0].mean(-1))
