"""Adds an axis by an entry and a class alone, and judges a project that declares it.

`python -m tests.support.new_axis PROJECT OUT` writes `evidence.json` and `result.json` into the folder OUT.
"""

import sys
from pathlib import Path

from envassay.manifests.inputs.axes import KINDS, Kind


def add_the_entry():
    KINDS["joint_armature"] = Kind("kg m²", 0, (0, 100))


def add_the_class():
    from envassay.mdp.axes.base import SimulatedAxis
    from envassay.mdp.axes.experiment import Shown

    def arm_dofs(layout):
        return layout.model.jnt_dofadr[layout.driven_joints].tolist()

    class JointArmature(SimulatedAxis, name="joint_armature"):
        """A rotor's inertia is added to each joint of the arm."""

        fields = ("dof_armature",)

        def apply(self, setup, value):
            setup.model["dof_armature"][:, arm_dofs(self.layout)] += value[:, None]

        @classmethod
        def read_back(cls, held):
            added = held.sim.parameter("dof_armature") - held.nominal("dof_armature")
            return added[:, arm_dofs(held.layout)]

        @classmethod
        def measure_effect(cls, experiment):
            """Divide a torque on the last joint by the acceleration that it adds."""
            dof = arm_dofs(experiment.layout)[-1]
            at_rest = experiment.computed("qacc")[:, dof]
            experiment.write_dofs("qfrc_applied", [dof], 1.0)
            yield Shown("under a known torque", 1.0 / (experiment.computed("qacc")[:, dof] - at_rest))


def judge(project, out):
    from envassay.gates.gate_set import judge_all
    from envassay.manifests.evidence.simulation import RandomisationEvidence
    from envassay.pipeline import graph
    from envassay.pipeline.project import open_project
    from envassay.pipeline.runner import InProcess, Runner

    opened = open_project(project)
    Runner(opened, InProcess()).advance([*graph.BUILD, graph.BY_NAME["randomisation"]])
    (result,) = (result for result in judge_all(opened.ledger, "run") if result.id == "randomisation-realised")
    (out / "result.json").write_bytes(result.to_bytes())
    (out / "evidence.json").write_bytes(opened.ledger.require(RandomisationEvidence, "mujoco").to_bytes())


if __name__ == "__main__":
    add_the_entry()
    add_the_class()
    judge(Path(sys.argv[1]), Path(sys.argv[2]))
