"""Puts further objects on the table, in a row beside the first."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from envassay.assets.model import AssetModel
from envassay.assets.scene.compose import quaternion, rotation
from envassay.drafting.chain import rounded
from envassay.drafting.embodiment import DraftedRobot
from envassay.drafting.placement import Arrangement, workspace_box
from envassay.drafting.resting_poses import resting_poses
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.request import FurtherObject

RESERVED = ("robot", "world", "object", "table", "ground", "gripper", "feet")
FINGER_HEIGHT = 0.05
"""The part of an open hand that comes down beside an object, in metres from its tips."""


def with_further_objects(
    arrangement: Arrangement, robot: DraftedRobot, first: AssetModel, others: Sequence[AssetModel], has_target: bool
) -> Arrangement:
    """Stand each on the arc that the first lies on, with room for the open fingers between them."""
    if not others:
        return arrangement
    placement = arrangement.placement
    centre, radius, _ = _footprint(first, placement.object_quat)
    start = placement.object_xy + centre
    distance = float(np.hypot(*start))
    bearing = float(np.arctan2(start[1], start[0]))
    fingers = robot.open_hand[robot.open_hand[:, 2] > -FINGER_HEIGHT]
    radius = max(radius, float(np.hypot(fingers[:, 0], fingers[:, 1]).max(initial=0)))
    low, high = (np.array(corner) for corner in (arrangement.safety.workspace.low, arrangement.safety.workspace.high))
    margin = (high - low)[:2] / 2
    objects: dict[str, FurtherObject] = {}
    for number, other in enumerate(others):
        quat = [rounded(value) for value in quaternion(resting_poses(other)[0])]
        own_centre, own_radius, height = _footprint(other, quat)
        bearing += (radius + own_radius + 1.5 * placement.spread) / distance
        radius = own_radius
        place = distance * np.array([np.cos(bearing), np.sin(bearing)])
        low[:2] = np.minimum(low[:2], place - margin)
        high = np.append(np.maximum(high[:2], place + margin), high[2] + height)
        name = re.sub(r"[^\w-]+", "_", other.name)
        if name in (*RESERVED, *objects):
            name = f"{name}_{number + 2}"
        xy = [rounded(value, 4) for value in place - own_centre]
        objects[name] = FurtherObject(
            asset=folders.further_package(number), xy=xy, quat=quat, spread=rounded(placement.spread / 4, 3)
        )
    target = next(iter(objects)) if has_target else None
    return replace(
        arrangement,
        placement=placement.model_copy(update={"objects": objects, "target": target}),
        safety=arrangement.safety.model_copy(update={"workspace": workspace_box(low[:2], high[:2], high[2])}),
    )


def _footprint(asset: AssetModel, quat: Sequence[float]) -> tuple[np.ndarray, float, float]:
    """Give the middle of an asset as seen from above, its radius about that, and its height."""
    vertices = asset.collider_vertices
    turned = rotation(tuple(quat)).apply(vertices)
    centre = (turned.min(0) + turned.max(0))[:2] / 2
    return centre, float(np.linalg.norm(turned[:, :2] - centre, axis=1).max()), float(np.ptp(turned[:, 2]))
