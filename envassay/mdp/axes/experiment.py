"""Worlds that differ in one axis alone, and what an effect measure can do to them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import torch
from torch import Tensor

from envassay.mdp.layout import Layout
from envassay.sim.backend import read_pose, write_pose
from envassay.terms.state import State

if TYPE_CHECKING:
    from envassay.mdp.environment import Environment

SHARES = torch.linspace(0, 1, 4)
"""Where each world lies on the axis under test."""
ASIDE = 3.0
"""Metres along the table that take the object out of the robot's way."""
STEADY_STEPS = 3
"""How many steps a grasp must last to count as steady."""


class Oracle(Protocol):
    """An oracle gives the action that does the task."""

    def __call__(self, state: State, /) -> Tensor: ...


class Shown(NamedTuple):
    """The value of an axis that the physics or the camera shows in each world.

    Only differences between the worlds count, so the values may be off by a constant.
    """

    where: str
    """Completes "The share of a change in mass that shows ..."."""
    values: Tensor


class NoGrasp(NamedTuple):
    """A measure that could not be made, because nothing took hold."""

    what: str


class Experiment:
    """The worlds start in one state, at rising values of one axis and at the middle of every other."""

    def __init__(self, env: "Environment", graspers: Sequence[Oracle], name: str, seed: int, layout: Layout) -> None:
        self.env = env
        self.sim = env.sim
        self.layout = layout
        self.scene = env.layout.scene
        self.axis = self.scene.axis(name)
        self._graspers = graspers
        self._seed = seed
        self.restart()
        self.values = env.resets.values[name]
        """What the worlds were given. They all differ, unless the axis has fewer levels than there are worlds."""

    def restart(self) -> None:
        """Undo whatever a measure has done to the worlds."""
        contexts = torch.full((len(SHARES), len(self.scene.axes)), 0.5)
        contexts[:, self.env.resets.contexts.names.index(self.axis.name)] = SHARES
        self.env.reset(self._seed, torch.zeros(len(SHARES), dtype=torch.long), contexts)

    def take_hold(self) -> bool:
        """Give every world the same steady grasp, by the first of the graspers that gets one."""
        for grasper in self._graspers:
            if self._take_hold_with(grasper):
                return True
            self.restart()
        return False

    def _take_hold_with(self, grasper: Oracle) -> bool:
        """Act until the last world has a steady grasp, and copy that world's state to the others."""
        env = self.env
        steady = 0
        for _ in range(env.episode_steps):
            env.step(grasper(env.state))
            steady = steady + 1 if env.frame["grasped"][-1] else 0
            if steady == STEADY_STEPS:
                for field in ("qpos", "qvel", "ctrl"):
                    self.sim.write(field, self.sim.read(field)[-1].expand(env.worlds, -1))
                env.recompute()
                return True
        return False

    def move_object(self, offset: Tensor) -> None:
        pose = read_pose(self.sim)
        start = self.layout.object_pose
        pose[:, start : start + 3] += offset
        write_pose(self.sim, pose)
        self.env.recompute()

    def lens(self) -> tuple[Tensor, Tensor]:
        """Give the position and the orientation of the camera that `look` uses."""
        pictures = self.env.pictures
        if pictures:
            return pictures.pose(next(iter(pictures.lenses)))
        return self.env.frame["camera_pos"], self.env.frame["camera_quat"]

    def look(self, side: int) -> tuple[Tensor, ...]:
        """Give the depth and the colours that the first of `scene.cameras` sees, or else the robot's camera."""
        pictures = self.env.pictures
        return self.env.look(side, side, next(iter(pictures.lenses)) if pictures else None)[:2]

    def sensed(self, field: str) -> Tensor:
        """Return a field of the body in focus, such as `xipos`, after a forward pass."""
        return self.computed(field)[:, self.layout.object_body]

    def pull(self, body: int, force: Tensor) -> None:
        """Apply a force to one body and none to the others, in newtons in the world's frame."""
        applied = torch.zeros(self.sim.worlds, self.sim.model.nbody, 6, device=self.sim.device)
        applied[:, body, :3] = force
        self.sim.write("xfrc_applied", applied)
        self.sim.forward()

    def write_dofs(self, field: str, dofs: list[int], amounts: Tensor | float) -> None:
        """Set a data field at some degrees of freedom, and to zero at the others."""
        values = 0 * self.sim.read("qvel")
        values[:, dofs] = amounts
        self.sim.write(field, values)

    def computed(self, field: str) -> Tensor:
        """Return a data field as the present state gives it."""
        self.sim.read(field)  # the CPU backend fills a field only once it has been asked for
        self.sim.forward()
        return self.sim.read(field)

    def in_proportion(self, amounts: Tensor) -> Tensor:
        """Give amounts that are only proportional to the value their unit, from the last world."""
        return amounts / amounts[-1] * self.values[-1]

    def unwrapped(self, angles: Tensor) -> Tensor:
        """Add the whole turns that bring each angle nearest to the one that was set."""
        return self.values + (angles - self.values + torch.pi) % (2 * torch.pi) - torch.pi
