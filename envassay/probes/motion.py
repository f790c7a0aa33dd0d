"""What moved in one episode while nothing acted."""

from typing import NamedTuple

import numpy as np


class LooseObject(NamedTuple):
    """This is a body that should stay at rest where it starts."""

    name: str
    positions: np.ndarray
    orientations: np.ndarray
    """Quaternions, with a row for each step, as the positions have."""
    last_velocity: np.ndarray


class Overlap(NamedTuple):
    depth: float
    where: str
    """As it follows "It is" in a finding."""


class Motion(NamedTuple):
    objects: list[LooseObject]
    held: dict[str, np.ndarray]
    """By step, the position of each part of the robot that a zero action tells to stay."""
    overlaps: list[Overlap]
