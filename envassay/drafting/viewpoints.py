"""Proposes places from which to look at a resting object."""

from collections.abc import Iterator

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel
from envassay.drafting.chain import rounded
from envassay.manifests.evidence.asset import Viewpoint

TILT = np.radians(20)
DISTANCE = 0.18
"""From the camera to the surface: the fingers reach about half of it."""


def draft_viewpoints(asset: AssetModel, resting: Rotation) -> Iterator[Viewpoint]:
    """Yield four viewpoints around the vertical, each looking at the surface in front of the object's middle."""
    surface = trimesh.util.concatenate([mesh for link in asset.links for mesh in link.visuals or link.colliders])
    for index in range(4):
        outwards = (resting.inv() * Rotation.from_euler("yz", (TILT, index * np.pi / 2))).apply((0, 0, 1))
        far = surface.bounds.mean(axis=0) + surface.scale * outwards
        hits, _, _ = surface.ray.intersects_location([far], [-outwards])
        if len(hits):
            target = hits[np.argmax(hits @ outwards)]
            yield Viewpoint(
                id=f"view_{index}",
                pos=[rounded(value, 4) for value in target + DISTANCE * outwards],
                target=[rounded(value, 4) for value in target],
                source="drafted",
                status="proposal",
                validated=False,
                method="derived_from_geometry",
            )
