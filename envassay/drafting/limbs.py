"""Splits a robot into the limbs that branch from its base, and finds which of their joints mirror each other."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import mujoco
import numpy as np

from envassay.assets.importers.model_file import geom_mesh
from envassay.assets.scene.parts import collides
from envassay.drafting.chain import joints_of, moving_branches
from envassay.manifests.inputs.terms import Symmetry

SAME_PLACE = 0.005
"""Metres by which a joint may miss its twin's mirror image."""
SAME_ANGLE = 0.02


class Limb(NamedTuple):
    joints: list[int]
    bodies: list[int]

    def last_link(self, model: mujoco.MjModel) -> list[int]:
        """List the bodies that move with the last joint."""
        moved = model.jnt_bodyid[self.joints[-1]]
        return [body for body in self.bodies if model.body_weldid[body] == moved]


def find_limbs(model: mujoco.MjModel, base: int) -> dict[str, Limb]:
    """Give each limb by a name that its joints share, such as `FR` or `left`."""
    branches = moving_branches(model, base)
    while jointless := [branch for branch in branches if not model.body_jntnum[branch[0]]]:
        branches = [branch for branch in branches if branch not in jointless]
        branches += [inner for branch in jointless for inner in moving_branches(model, branch[0])]
    limbs = [Limb(joints_of(model, branch), branch) for branch in sorted(branches)]
    names = [_shared_words([model.body(model.jnt_bodyid[each]).name for each in limb.joints]) for limb in limbs]
    if not all(names) or len(set(names)) < len(names):
        names = [model.body(limb.bodies[0]).name for limb in limbs]
    return dict(zip(names, limbs, strict=True))


def _shared_words(names: Sequence[str]) -> str:
    columns = zip(*(name.split("_") for name in names), strict=False)
    return "_".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))


def solid_points(model: mujoco.MjModel, data: mujoco.MjData, bodies: Sequence[int]) -> np.ndarray:
    """Give the vertices of some bodies' collision shapes in the world, which are none if they have no such shape."""
    geoms = [geom for geom in np.flatnonzero(np.isin(model.geom_bodyid, bodies)).tolist() if collides(model, geom)]
    placed = [
        geom_mesh(model, geom).vertices @ data.xmat[model.geom_bodyid[geom]].reshape(3, 3).T
        + data.xpos[model.geom_bodyid[geom]]
        for geom in geoms
    ]
    return np.concatenate([np.zeros((0, 3)), *placed])


def find_mirror(model: mujoco.MjModel, base: int, joints: Sequence[int]) -> Symmetry | None:
    """Pair each joint with its mirror image about the base's x-z plane, or give None if one has no twin."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    anchors = data.xanchor[joints] - data.xpos[base]
    axes = data.xaxis[joints]
    signs = []
    order = []
    for index, joint in enumerate(joints):
        # A turn keeps its sense about the y axis and loses it about the others. A slide does the opposite.
        mirrored_axis = axes[index] * (1, -1, 1) * (-1 if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE else 1)
        alignment = axes @ mirrored_axis
        distance = np.linalg.norm(anchors - anchors[index] * (1, -1, 1), axis=1)
        twins = np.flatnonzero((distance < SAME_PLACE) & (np.abs(alignment) > np.cos(SAME_ANGLE)))
        if len(twins) != 1:
            return None
        sign = int(np.sign(alignment[twins[0]]))
        if not np.allclose(sorted(sign * model.jnt_range[joint]), model.jnt_range[joints[twins[0]]], atol=SAME_ANGLE):
            return None
        signs.append(sign)
        order.append(int(twins[0]))
    return Symmetry(signs=signs, order=order)


def is_mirrored(mirror: Symmetry, pose: Mapping[str, float]) -> bool:
    values = np.array(list(pose.values()))
    return bool(np.allclose(values[list(mirror.sources)] * mirror.signs, values, atol=SAME_ANGLE))


def joint_scales(
    ranges: Mapping[str, tuple[float, float] | None], home: Mapping[str, float], most: float
) -> dict[str, float]:
    """Give each joint's largest action scale, up to `most`, that stays within its limits on both sides of home."""
    scales = {}
    for name, limits in ranges.items():
        room = min(home[name] - limits[0], limits[1] - home[name]) if limits else most
        scales[name] = float(np.floor(1000 * min(most, room)) / 1000)
    return scales
