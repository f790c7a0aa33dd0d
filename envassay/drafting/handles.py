"""Proposes a grasp on each moving link of an articulated asset: on what stands out furthest the way it opens."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel, Joint
from envassay.assets.scene.shells import sample_surface
from envassay.drafting.grasps import Surface, Underside, best_candidates, grasp_record
from envassay.drafting.gripper import snapped
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.robot import Gripper

# Metres behind and around a handle's tip in which a grasp is looked for, and obstacles are sampled finely.
DEPTH = 0.06
AROUND = 0.15


def draft_handles(asset: AssetModel, gripper: Gripper, open_hand: np.ndarray) -> Iterator[Grasp]:
    surfaces = {
        link.name: sample_surface(list(link.visuals or link.colliders), 0.0015, 400_000) for link in asset.links
    }
    everything = np.concatenate([surface.points for surface in surfaces.values()])
    underside = Underside(open_hand)
    for joint in asset.joints:
        points, normals = surfaces[joint.child]
        if not len(points):
            continue
        pose, _ = Rotation.align_vectors((0, 0, 1), _outwards(joint, points.mean(axis=0)))
        points = pose.apply(points)
        normals = pose.apply(normals)
        obstacles = pose.apply(everything)
        top = points[:, 2].max()
        tip = points[points[:, 2] > top - 0.003].mean(axis=0)
        near = (points[:, 2] > top - DEPTH) & (np.linalg.norm(points - tip, axis=1) < DEPTH + gripper.max_width / 2)
        around_tip = np.linalg.norm((obstacles - tip)[:, :2], axis=1) < AROUND
        obstacles = obstacles[around_tip & (obstacles[:, 2] > top - DEPTH)]
        centre = tip - (0, 0, 1.5 * gripper.pad)
        surface = Surface(points[near], normals[near], centre)
        best = best_candidates(surface, obstacles, gripper, underside, most=1, floor=-np.inf)
        for candidate in best:
            yield grasp_record(f"handle_{joint.child}", candidate, pose, joint.child)


def _outwards(joint: Joint, centre: np.ndarray) -> np.ndarray:
    """Return the direction in which the link first moves as it opens."""
    closed, opposite = sorted(joint.range or (0, 1), key=abs)
    axis = joint.axis * np.sign(opposite - closed)
    tangent = np.cross(axis, centre - joint.anchor)
    # A knob turns about its own middle, and is taken along its axis.
    return snapped(tangent if joint.kind == "hinge" and np.linalg.norm(tangent) > 0.005 else axis)
