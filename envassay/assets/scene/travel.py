"""The joint that a grasp moves, and where that takes the grasp."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from envassay.assets.model import AssetModel, Joint
from envassay.assets.scene import names
from envassay.assets.scene.table import body_name
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.design import Travel


class LinkMotion(NamedTuple):
    """A point of the link goes to `shift + turn.apply(point)`."""

    shift: np.ndarray
    turn: Rotation


def joint_of(asset: AssetModel, grasp: Grasp) -> Joint:
    joint = next((joint for joint in asset.joints if joint.child == grasp.link), None)
    if joint is None:
        links = ", ".join(joint.child for joint in asset.joints)
        raise InputError("request.yaml", "scene.grasp", f"{grasp.id} should name one of the moving links {links}")
    return joint


def travel_of(asset: AssetModel, grasp: Grasp, travel: float, starts_open: bool) -> Travel:
    """Describe the motion of the joint that the grasp moves.

    Closed is the limit nearest the pose that the asset is drawn in.
    """
    joint = joint_of(asset, grasp)
    if joint.range is None:
        raise InputError("request.yaml", "scene.grasp", f"the joint {joint.name} has no limits in the asset's USD")
    closed, opposite = sorted(joint.range, key=abs)
    if travel > abs(opposite - closed):
        unit = "radians" if joint.kind == "hinge" else "metres"
        message = f"{travel:g} is beyond the {abs(opposite - closed):.4g} {unit} that {joint.name} can move"
        raise InputError("request.yaml", "success.travel", message)
    direction = 1 if opposite > closed else -1
    return Travel(
        joint=f"{names.OBJECT}/{joint.name}",
        body=body_name(asset, joint.child),
        hinged=joint.kind == "hinge",
        axis=(direction * joint.axis).tolist(),
        anchor=joint.anchor.tolist(),
        closed=closed,
        direction=direction,
        start=travel if starts_open else 0.0,
    )


def moved_by(travel: Travel, opened: float) -> LinkMotion:
    """Return the link's motion in the asset's frame, when its joint is `opened` radians or metres from closed."""
    motion = np.array(travel.axis) * (opened + travel.direction * travel.closed)
    anchor = np.array(travel.anchor)
    if not travel.hinged:
        return LinkMotion(motion, Rotation.identity())
    turn = Rotation.from_rotvec(motion)
    return LinkMotion(anchor - turn.apply(anchor), turn)
