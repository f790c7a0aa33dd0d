"""What every axis implements, and the table in which its class registers itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, ClassVar

import mujoco
import torch
from torch import Tensor

from envassay.manifests.inputs.axes import axis_name
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.distribution import Constraint
from envassay.mdp.axes.experiment import Experiment, NoGrasp, Shown
from envassay.mdp.axes.inspection import Inspection
from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim

if TYPE_CHECKING:
    from envassay.mdp.camera import RayCamera

AXIS_CLASSES: dict[str, type["SimulatedAxis"]] = {}
"""By the axis's name in `KINDS`. Look classes up through `catalogue.py`, which imports them all."""


@dataclass
class EpisodeSetup:
    """What each world's next episode starts from. It begins as the nominal scene, and each axis changes its part."""

    model: dict[str, Tensor]
    """The model's fields that differ between worlds, each with the worlds first."""
    offsets: dict[str, Tensor]
    """By entity, its distance from the middle of its start square, as (worlds, 2) in metres."""
    yaws: dict[str, Tensor]
    """By entity, its turn about the vertical, in radians."""
    joint_offsets: Tensor
    """Of each driven joint from its home position."""
    scale: Tensor
    """The object's size, as a factor."""


class SimulatedAxis:
    """An axis applies its value to the simulator, reads it back, and measures its effect.

    A subclass registers itself by giving its name: `class AssetMass(SimulatedAxis, name="mass")`.

    Only `apply` has an instance. The checks are class methods, so that they cannot use what `__init__` prepared for
    `apply` and repeat a mistake in it. A class that leaves out any of the three never passes `randomisation-realised`.
    """

    name: ClassVar[str]
    entity: ClassVar[str | None] = None
    """The further object that it acts on. `for_entity` makes such a class, which is given that object's layout."""
    fields: ClassVar[tuple[str, ...]] = ()
    """The model's fields that `apply` changes, besides the backend's `VARIED_FIELDS`."""
    apply_last: ClassVar[bool] = False
    """Whether it adds an offset to something that another axis scales. Otherwise axes apply in the order of `KINDS`."""
    centred_in_oracle_starts: ClassVar[bool] = False
    """Whether the oracle's recorded states hold only at the middle of the range, where they were recorded."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is None:  # a base class of related axes
            return
        if name in AXIS_CLASSES:
            raise TypeError(f"the axis {name} already has the class {AXIS_CLASSES[name].__name__}")
        cls.name = name
        AXIS_CLASSES[name] = cls

    @classmethod
    @cache
    def for_entity(cls, entity: str) -> type["SimulatedAxis"]:
        return type(cls.__name__, (cls,), {"name": axis_name(entity, cls.name), "entity": entity})

    @classmethod
    def focus(cls, layout: Layout) -> Layout:
        return layout.focused_on(cls.entity) if cls.entity else layout

    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.layout = layout
        self.device = sim.device

    def indices(self, values: list[int]) -> Tensor:
        """Put indices on the simulator's device, so that no reset has to copy them there."""
        return torch.tensor(values, dtype=torch.long, device=self.device)

    def apply(self, setup: EpisodeSetup, value: Tensor) -> None:
        """Change the setup for the axis's value, which has one number a world."""

    @classmethod
    def read_back(cls, held: Inspection) -> Tensor | None:
        """Work out the value from what the simulator holds.

        The result is (worlds, targets), with a target for each geom, joint or servo that the axis should reach.
        """
        return None

    @classmethod
    def measure_effect(cls, experiment: Experiment) -> Iterator[Shown | NoGrasp]:
        """Yield the value that the physics or the camera shows, once for each place where it should show."""
        yield from ()

    # Few axes need the rest.

    @classmethod
    def apply_to_camera(cls, camera: "RayCamera", value: Tensor, mask: Tensor) -> None:
        """Change what only the camera sees in the masked worlds, which have just been reset."""

    @classmethod
    def admissible(cls, scene: Scene) -> Constraint | None:
        """Return the range for which the task is still the same task, if the scene's records limit it."""
        return None

    @classmethod
    def add_sensors(cls, spec: mujoco.MjSpec, scene: Scene) -> None:
        """Add the sensors that only `measure_effect` reads, and that would slow an episode down."""

    @classmethod
    def apply_to_spec(cls, spec: mujoco.MjSpec, layout: Layout, value: float) -> None:
        """Give the asset the inertia that the value implies, for a fresh compile to check the derived constants."""
