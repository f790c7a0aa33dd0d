"""How many contacts and constraints MuJoCo Warp has to allocate for a scene, since it cannot grow its arrays.

The sizes are estimates: the true bound goes with the square of the colliders. The engine flags a scene that needs more.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np

FEWEST_CONTACTS = 128
FEWEST_CONSTRAINTS = 512
CONTACTS_OF_LOOSE_COLLIDER = 8
"""A face that it rests on and a face that is pressed, at four points each."""
CONTACTS_OF_DRIVEN_COLLIDER = 2
"""Few of a robot's colliders touch anything at one time."""
HEADROOM = 2
"""Over the contacts that the scene has as it is drawn."""
ROWS_OF_EQUALITY = 6
"""Those of a weld, which has the most."""
ROWS_OF_JOINT_OR_TENDON = 2
"""Both ends of its range may be within the margin."""
STEP = 32
"""Sizes are multiples of this. Warp compiles some kernels anew for each size, so similar scenes should share one."""


class Room(NamedTuple):
    """Each size is for one world."""

    contacts: int
    """The worlds pool these, so one may take more while the others take fewer."""
    constraints: int
    sensor_matches: int
    """The contacts that one contact sensor can take in."""


def room_for(model: mujoco.MjModel, fewest_contacts: int = FEWEST_CONTACTS) -> Room:
    """Size the room from the colliders that can move, and from the contacts of the model's initial pose."""
    expected = max(_contacts_by_collider(model), HEADROOM * _initial_contacts(model))
    constraints = expected * _rows_of_contact(model) + _rows_without_contact(model)
    return Room(
        contacts=_rounded_up(max(expected, fewest_contacts)),
        constraints=_rounded_up(max(constraints, FEWEST_CONSTRAINTS)),
        sensor_matches=_rounded_up(max(expected, FEWEST_CONTACTS)),
    )


def _contacts_by_collider(model: mujoco.MjModel) -> int:
    """Estimate the contacts from the colliders that can move.

    A tree of bodies is driven if an actuator acts on one of its joints, and loose otherwise.
    """
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    collides[model.pair_geom1] = True
    collides[model.pair_geom2] = True
    trees = model.body_treeid[model.geom_bodyid[collides]]
    moving = trees[trees >= 0]

    on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    driven_trees = model.body_treeid[model.jnt_bodyid[model.actuator_trnid[on_joint, 0]]]
    driven = int(np.isin(moving, driven_trees).sum())
    loose = len(moving) - driven
    return driven * CONTACTS_OF_DRIVEN_COLLIDER + loose * CONTACTS_OF_LOOSE_COLLIDER


def _initial_contacts(model: mujoco.MjModel) -> int:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    return int(data.ncon)


def _rows_of_contact(model: mujoco.MjModel) -> int:
    dimensions = int(max([1, *model.geom_condim, *model.pair_dim]))
    if model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC:
        return dimensions
    return max(1, 2 * (dimensions - 1))


def _rows_without_contact(model: mujoco.MjModel) -> int:
    """Count the constraint rows of friction, limits and equalities.

    Any joint may have dry friction, since an axis can add it after the model is compiled.
    """
    friction = model.nv + model.ntendon
    limits = ROWS_OF_JOINT_OR_TENDON * (model.jnt_limited.sum() + model.tendon_limited.sum())
    return int(friction + limits + ROWS_OF_EQUALITY * model.neq)


def _rounded_up(size: int) -> int:
    return STEP * math.ceil(size / STEP)
