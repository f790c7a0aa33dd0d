"""The gains of the joints' servos. MuJoCo keeps a gain twice: once for the control, and once for the joint's state."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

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
        self.servos = self.indices(_servos(layout, "position"))

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["actuator_gainprm"][:, self.servos, CONTROL] *= value[:, None]
        setup.model["actuator_biasprm"][:, self.servos, POSITION] *= value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        servos = _servos(held.layout, "position")
        gains = held.relative("actuator_gainprm")[:, servos, CONTROL]
        biases = held.relative("actuator_biasprm")[:, servos, POSITION]
        return torch.cat([gains, biases], -1)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Give each servo a small error of position, at rest."""
        servos = _servos(experiment.layout, "position")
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
        self.velocity_servos = self.indices(_servos(layout, "velocity"))
        self.servos = self.indices(_servos(layout, "position", "velocity"))

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["actuator_gainprm"][:, self.velocity_servos, CONTROL] *= value[:, None]
        setup.model["actuator_biasprm"][:, self.servos, SPEED] *= value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        layout = held.layout
        nominal = held.sim.model.actuator_biasprm[:, SPEED]
        damped = [servo for servo in _servos(layout, "position", "velocity") if nominal[servo]]
        gains = held.relative("actuator_gainprm")[:, _servos(layout, "velocity"), CONTROL]
        biases = held.relative("actuator_biasprm")[:, damped, SPEED]
        return torch.cat([gains, biases], -1)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Give each servo a small error of speed."""
        servos = _servos(experiment.layout, "position", "velocity")
        load = _small_load(experiment, servos, SPEED)
        layout = experiment.layout
        experiment.write_dofs("qvel", [layout.robot_dofs[layout.servos.index(servo)] for servo in servos], load.errors)
        yield _efforts(experiment, servos, load)


class MotorStrength(SimulatedAxis, name="motor_strength"):
    """Every joint's actuator answers with this share of its nominal effort. Its ceiling, a safety limit, stays."""

    fields = ("actuator_gainprm", "actuator_biasprm")

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.servos = self.indices(layout.servos)

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        for field in self.fields:
            setup.model[field][:, self.servos] *= value[:, None, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        servos = held.layout.servos
        gains = held.relative("actuator_gainprm")[:, servos, CONTROL]
        biases = held.relative("actuator_biasprm")[:, servos][:, held.nominal("actuator_biasprm")[servos] != 0]
        return torch.cat([gains, biases], -1)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Change each control a little, and see how far the effort follows."""
        sim = experiment.sim
        servos = experiment.layout.servos
        efforts = 0.2 * sim.model.actuator_forcerange[servos, 1] / experiment.axis.range[1]
        before = experiment.computed("actuator_force")
        ctrl = sim.read("ctrl")
        ctrl[:, servos] += ctrl.new_tensor(efforts / sim.model.actuator_gainprm[servos, CONTROL])
        sim.write("ctrl", ctrl)
        change = (experiment.computed("actuator_force") - before)[:, servos]
        yield Shown("in the servos' efforts", (change / ctrl.new_tensor(efforts)).amin(-1))


class _ServoLoad(NamedTuple):
    errors: Tensor
    """Of position or of speed, for each servo. It is 0 for one without that gain."""
    efforts: Tensor
    """What each servo answers with at its nominal gain."""


def _servos(layout: Layout, *drives: str) -> list[int]:
    """Return the joints' actuators that have one of these drives, in the order of the drives."""
    pairs = list(zip(layout.servos, layout.scene.embodiment.joints, strict=True))
    return [servo for drive in drives for servo, joint in pairs if joint.drive == drive]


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
