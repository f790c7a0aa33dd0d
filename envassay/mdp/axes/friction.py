"""The coefficient of sliding friction of an object, or of the ground under a legged robot."""

import math
from collections.abc import Iterator, Sequence

import mujoco
import torch
from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.mdp.axes.base import EpisodeSetup, SimulatedAxis
from envassay.mdp.axes.experiment import Experiment, NoGrasp, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim
from envassay.terms.rotations import rotate

GRAVITY = 9.81
CONTACTS = 8
"""How many contacts of each body of a jaw are read."""
HARDEST_FIRST = 2
"""MuJoCo's number for a contact sensor's `reduce="maxforce"`."""
LOADED = 0.25
"""A contact counts when it presses with this share of the hardest one's force."""
BESIDE_A_BLOW = 0.01
"""The same where the hardest contact may be a finger that stands in the way, and so does not slide."""
SINKING_STEPS = 15
"""The control steps in which a legged robot comes down on its feet, or an object on a palm."""
SLIDING = ((2.0, 0.0, -0.2), (0.0, 2.0, -0.2), (-2.0, 0.0, -0.2), (0.0, -2.0, -0.2))
"""Velocities in m/s. They lie along a level contact's own axes, where a pyramidal cone has the full coefficient."""
PULLS = [(math.cos(angle), 0.0, -math.sin(angle)) for angle in map(math.radians, range(0, 181, 15))]
"""Directions in the tool's frame. Whatever the grasp's tilt, one lies near an axis of a pyramidal cone."""
WHERE = {"ground": "under the feet", "hand": "in the hand"}


class AssetFriction(SimulatedAxis, name="friction"):
    """Pulled far harder than friction can hold, a contact shows its coefficient as a ratio of forces."""

    def __init__(self, sim: Sim, layout: Layout) -> None:
        super().__init__(sim, layout)
        self.geoms = self.indices(layout.object_geoms)

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        setup.model["geom_friction"][:, self.geoms, 0] = value[:, None]

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor:
        return held.sim.parameter("geom_friction")[:, held.layout.object_geoms, 0]

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown | NoGrasp]:
        if not experiment.layout.fixed:
            where = WHERE.get(experiment.scene.plan.setting)
            yield Shown(where, _sliding(experiment)) if where else Shown("on the table", _on_its_support(experiment))
            experiment.restart()
        if cls.entity or not experiment.scene.grasp:
            return
        if not experiment.take_hold():
            yield NoGrasp("friction at the jaws")
            return
        first, second = _at_the_jaws(experiment)
        yield Shown("at the first jaw", first)
        yield Shown("at the second jaw", second)

    @classmethod
    def add_sensors(cls, spec: mujoco.MjSpec, scene: Scene) -> None:
        """Sense each jaw contact by contact: on a curved or faceted surface the net force does not show friction."""
        forces = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
        floating = scene.embodiment.floating
        spec.add_sensor(
            name=_sensor_name(cls.name),
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            intprm=(forces, HARDEST_FIRST, CONTACTS),
            objtype=mujoco.mjtObj.mjOBJ_XBODY,
            objname=scene.prefix + floating.body if floating else cls.entity or scene.object,
        )
        if cls.entity or not scene.grasp:
            return
        for jaw in scene.gripper.jaws:
            for body in jaw:
                spec.add_sensor(
                    name=_sensor_name(f"jaw {body}"),
                    type=mujoco.mjtSensor.mjSENS_CONTACT,
                    intprm=(forces, HARDEST_FIRST, CONTACTS),
                    objtype=mujoco.mjtObj.mjOBJ_BODY,
                    objname=scene.prefix + body,
                    reftype=mujoco.mjtObj.mjOBJ_XBODY,
                    refname=scene.object,
                )


def _on_its_support(experiment: Experiment) -> Tensor:
    sim = experiment.sim
    layout = experiment.layout
    sim.step(experiment.env.decimation)
    weight = float(sim.parameter("body_mass")[:, layout.asset_bodies].sum(-1).max()) * GRAVITY
    _stop_turning(experiment)
    along_and_down = torch.tensor([100.0, 0, -10], device=sim.device)
    experiment.pull(layout.object_body, along_and_down * weight * float(experiment.values[-1]))
    return _largest_ratio(sim, [experiment.axis.name])


def _sliding(experiment: Experiment) -> Tensor:
    """Set the whole entity sliding each way. Legs would give way to a pull, and fingers could block it."""
    sim = experiment.sim
    sim.step(experiment.env.decimation * SINKING_STEPS)
    _stop_turning(experiment)
    first = int(sim.model.body_dofadr[experiment.layout.root_body])
    ratios = []
    for velocity in torch.tensor(SLIDING, device=sim.device):
        experiment.write_dofs("qvel", [first, first + 1, first + 2], velocity)
        sim.forward()
        ratios.append(_largest_ratio(sim, [experiment.axis.name], BESIDE_A_BLOW))
    return torch.stack(ratios).nan_to_num(0).amax(0)


def _at_the_jaws(experiment: Experiment) -> Tensor:
    """Return the coefficients that a pull on the grasp shows, as (jaws, worlds)."""
    frame = experiment.env.frame
    layout = experiment.layout
    force = 100 * frame["squeeze"].max() * float(experiment.values[-1])
    # A handle cannot be pulled off its path, so there the hand is pulled instead.
    pulled = layout.tool_body if layout.fixed else layout.object_body
    jaws = [[f"jaw {body}" for body in jaw] for jaw in experiment.scene.gripper.jaws]
    ratios = []
    _stop_turning(experiment)
    # A step in a jaw's face can stop the object one way, and a ratio never exceeds the coefficient.
    for direction in torch.tensor(PULLS, device=experiment.sim.device):
        experiment.pull(pulled, force * rotate(frame["tcp_quat"], direction))
        ratios.append(torch.stack([_largest_ratio(experiment.sim, jaw) for jaw in jaws]))
    return torch.stack(ratios).nan_to_num(0).amax(0)


def _largest_ratio(sim: Sim, sensed: Sequence[str], least_load: float = LOADED) -> Tensor:
    """Return each world's largest ratio of sideways to normal force. A contact that slides is at its coefficient."""
    readings = sim.read("sensordata")
    starts = [int(sim.model.sensor(_sensor_name(name)).adr[0]) for name in sensed]
    forces = torch.cat([readings[:, start : start + 3 * CONTACTS] for start in starts], -1).view(sim.worlds, -1, 3)
    normal = forces[..., 0].abs()
    sideways = forces[..., 1:].norm(dim=-1)
    loaded = normal >= least_load * normal.amax(-1, keepdim=True)
    return torch.where(loaded, sideways / normal, 0).amax(-1)


def _stop_turning(experiment: Experiment) -> None:
    """Make the object too hard to turn, or a pull would pivot it on a contact instead of sliding it."""
    sim = experiment.sim
    inertia = sim.parameter("body_inertia").clone()
    inertia[:, experiment.layout.object_body] *= 1e4
    sim.set_parameter("body_inertia", inertia, torch.ones(sim.worlds, dtype=torch.bool, device=sim.device))


def _sensor_name(sensed: str) -> str:
    return f"contacts:{sensed}"
