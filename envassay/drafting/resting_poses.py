"""Proposes how a rigid asset rests on the table."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from envassay.assets.geometry.convex import FLAT_THICKNESS, depth_in_hull, hull
from envassay.assets.geometry.inertia import uniform_inertial
from envassay.assets.model import AssetModel
from envassay.assets.scene.compose import rotation
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import Grasp

ALIKE = np.radians(10)
LEVEL = np.sin(ALIKE)


def resting_poses(asset: AssetModel) -> list[Rotation]:
    """Return the stable pose nearest the authored one if there is one within 10°, then the others by probability."""
    link = asset.links[0]
    centre = (link.inertial or uniform_inertial(link, 1.0)).centre
    outline = hull(trimesh.util.concatenate(link.colliders))
    if depth_in_hull(centre, [outline]) <= FLAT_THICKNESS / 10:  # the search below would never end
        where = f"its centre of mass, at {(centre.round(4) + 0.0).tolist()} m, is not inside its colliders"
        raise InputError(asset.name, None, f"{where}, so it has no pose to rest in; correct the one or the other")
    transforms, probabilities = trimesh.poses.compute_stable_poses(outline, center_mass=centre)
    poses = [Rotation.align_vectors((0, 0, 1), transform[2, :3])[0] for transform in transforms]
    upright = [pose for pose in poses if pose.magnitude() < ALIKE][:1]
    likely = [pose for pose, probability in zip(poses, probabilities, strict=True) if probability > 0.05][:6]
    if upright or likely:
        return upright + likely
    return poses[:1]


def poses_for(grasp: Grasp, poses: list[Rotation], present: Rotation) -> list[Rotation]:
    """List the poses in which the hand does not come from below, with the side that the asset now rests on first.

    Those in which the jaws close horizontally are taken alone, if there are any.
    """
    distinct: list[Rotation] = []
    for pose in sorted(poses, key=lambda pose: not rests_alike(pose, present)):
        if not any(rests_alike(pose, other) for other in distinct):
            distinct.append(pose)
    tool = rotation(grasp.quat)
    reachable = [pose for pose in distinct if (pose * tool).apply((0, 0, 1))[2] < LEVEL]
    level = [pose for pose in reachable if abs((pose * tool).apply((0, 1, 0))[2]) < LEVEL]
    return level or reachable


def rests_alike(one: Rotation, other: Rotation) -> bool:
    return bool(one.inv().apply((0, 0, 1)) @ other.inv().apply((0, 0, 1)) > np.cos(ALIKE))
