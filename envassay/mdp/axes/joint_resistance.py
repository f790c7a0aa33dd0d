"""Damping and dry friction that are added to each joint of the arm, or of an articulated asset."""

from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor

from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim


class JointResistance(SimulatedAxis):
    of_the_asset: ClassVar[bool] = False

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.dofs = self.indices(self.dofs_in(layout))

    @classmethod
    def dofs_in(cls, layout: Layout) -> list[int]:
        joints = layout.asset_joints if cls.of_the_asset else layout.driven_joints
        dofs: list[int] = layout.model.jnt_dofadr[joints].tolist()
        return dofs

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        (field,) = self.fields
        setup.model[field][:, self.dofs] += value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        (field,) = cls.fields
        added = held.sim.parameter(field) - held.nominal(field)
        return added[:, cls.dofs_in(held.layout)]

    @classmethod
    def resistance(cls, experiment: Experiment, cause: str, amount: float, effect: str) -> Shown:
        """Set `cause` at each joint alone, and return the opposing `effect` at the joint where it rises least."""
        by_joint = []
        for dof in cls.dofs_in(experiment.layout):
            # One of the two ways may meet a stop, which resists far more.
            both_ways = []
            for sign in (1, -1):
                experiment.write_dofs(cause, [dof], sign * amount)
                both_ways.append(-sign * experiment.computed(effect)[:, dof])
            by_joint.append(min(both_ways, key=lambda force: float(force.abs().max())))
        return Shown("in a moving joint", min(by_joint, key=lambda force: float(force[-1] - force[0])))


class JointDamping(JointResistance, name="joint_damping"):
    fields = ("dof_damping",)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Move each joint at unit speed, at which the passive force is the damping."""
        yield cls.resistance(experiment, cause="qvel", amount=1.0, effect="qfrc_passive")


class JointFriction(JointResistance, name="joint_friction"):
    fields = ("dof_frictionloss",)

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown]:
        """Push each joint far harder than friction can hold."""
        push = 100 * (1 + experiment.axis.range[1])
        yield cls.resistance(experiment, cause="qfrc_applied", amount=push, effect="qfrc_constraint")


class AssetJointDamping(JointDamping, name="asset_joint_damping"):
    of_the_asset = True


class AssetJointFriction(JointFriction, name="asset_joint_friction"):
    of_the_asset = True
