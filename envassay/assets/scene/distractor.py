"""A ball in the asset's colour beside it, which a policy that sees has to tell from it."""

import math
from typing import NamedTuple

import mujoco

from envassay.assets.scene import names
from envassay.assets.scene.contacts import ASSET_PRIORITY, EVERY_MASK, stiffen_contacts
from envassay.manifests.inputs.design import Scene

MAX_RADIUS = 0.04
BESIDE_A_JAW = 0.025
"""Metres from the inside of an open jaw to where nothing touches it."""
DENSITY = 400.0
ROLLING_FRICTION = 0.002


class Ring(NamedTuple):
    radius: float
    """Of the ball, in metres."""
    distance: float
    """From the asset's centre to the ball's."""


def ring_of(scene: Scene, is_solid: bool) -> Ring:
    """Size the ball, and the ring on which it stands. A solid ball leaves room for the open jaws."""
    sides = [high - low for low, high in zip(*scene.bounds, strict=True)]
    radius = min(math.prod(sides) ** (1 / 3) / 2, MAX_RADIUS)
    clear = math.hypot(*sides) / 2
    if is_solid and scene.embodiment.gripper:
        clear = max(clear, scene.gripper.max_width / 2 + BESIDE_A_JAW)
    return Ring(radius, clear + 1.2 * radius)


def add_distractor(spec: mujoco.MjSpec, scene: Scene) -> None:
    """Add it as the last body, so that nothing else changes its number. Each reset places it."""
    ring = ring_of(scene, is_solid=True)
    x, y, _ = scene.object_pos
    body = spec.worldbody.add_body(name=names.DISTRACTOR, pos=(x + ring.distance, y, scene.floor + ring.radius))
    body.add_freejoint(name=names.DISTRACTOR)
    ball = body.add_geom(name=names.DISTRACTOR, type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(ring.radius, 0, 0))
    body.explicitinertial = True
    body.ipos = (0, 0, 0)
    body.mass = DENSITY * 4 / 3 * math.pi * ring.radius**3
    body.inertia = [0.4 * body.mass * ring.radius**2] * 3
    ball.contype = ball.conaffinity = EVERY_MASK
    ball.condim = 6
    ball.friction = (0.8, 0.005, ROLLING_FRICTION)
    stiffen_contacts(ball, ASSET_PRIORITY)
