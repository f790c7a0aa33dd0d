"""How far colliders are from the visible surface, and the request to bring them closer."""

from typing import Literal

from envassay.manifests.record import Digest, Quat, Record, Stored, Vec3


class Zone(Record):
    """A box in the frame of a robot's body, or of the asset."""

    body: str
    pos: Vec3
    quat: Quat
    half_size: Vec3


class Region(Record):
    name: str
    owner: Literal["asset", "robot", "further object"]
    bodies: tuple[str, ...]
    zones: tuple[Zone, ...]
    """Empty when the region is the whole of its bodies."""
    visual_to_collision: float
    collision_to_visual: float
    """Both are 95th percentiles, in metres. Infinite without a collider, and NaN where there is no surface at all."""

    @property
    def distance(self) -> float:
        return max(self.visual_to_collision, self.collision_to_visual)


class ShellRegion(Region):
    samples: int
    pieces: int
    """The convex colliders of its bodies."""
    independent: bool
    """False when the visual shapes are the colliders, so that the distances are zero by construction."""
    heat_map: Digest
    """A PNG in the store."""


class CollisionFidelity(Stored):
    regions: tuple[ShellRegion, ...]


class DecompositionRequest(Stored):
    """Asks for colliders that are within `max_shell_distance` of the visible surface in each region."""

    inputs: Digest
    """Of the project that was measured."""
    max_shell_distance: float
    regions: tuple[Region, ...]
