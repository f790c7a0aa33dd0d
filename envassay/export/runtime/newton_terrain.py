"""The scene's height fields in Newton. USD has no such shape, so they are given to Newton's builder directly."""

from typing import Any

import mujoco
import numpy as np
import warp as wp
from isaaclab_newton.physics import NewtonManager
from newton import Heightfield, ModelBuilder

from envassay.export.runtime.bundle import packaged

LABEL = "height field of "
"""This stands before the geom's name in the label of its shape."""
RAW_SOLREF = 1
"""Newton's mark for a shape whose `solref` goes to MuJoCo as it is."""


def height_field_geoms(scene: mujoco.MjModel) -> list[int]:
    return np.flatnonzero(scene.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD).tolist()


def request_height_fields() -> None:
    """Have the height fields added to each world as it is built. Isaac Lab forgets this when the simulation closes."""
    hooks = NewtonManager._per_world_builder_hooks
    if height_field_geoms(packaged().blueprint.layout.model) and _add_height_fields not in hooks:
        hooks.append(_add_height_fields)


def _add_height_fields(builder: ModelBuilder, *_: Any) -> None:
    scene = packaged().blueprint.layout.model
    data = mujoco.MjData(scene)
    mujoco.mj_kinematics(scene, data)
    for index in height_field_geoms(scene):
        geom = scene.geom(index)
        field = scene.hfield(geom.dataid[0])
        half_x, half_y, height, _depth = field.size.tolist()
        quat = np.zeros(4)
        mujoco.mju_mat2Quat(quat, data.geom_xmat[index])
        sliding, torsional, rolling = geom.friction.tolist()
        builder.add_shape_heightfield(
            label=LABEL + geom.name,
            xform=wp.transform(data.geom_xpos[index], np.roll(quat, -1)),
            heightfield=Heightfield(field.data, *field.data.shape, half_x, half_y, min_z=0.0, max_z=height),
            cfg=ModelBuilder.ShapeConfig(
                mu=sliding,
                mu_torsional=torsional,
                mu_rolling=rolling,
                gap=float(geom.gap[0]),
                has_shape_collision=bool(geom.contype[0] or geom.conaffinity[0]),
            ),
            custom_attributes={
                "mujoco:condim": int(geom.condim[0]),
                "mujoco:geom_priority": int(geom.priority[0]),
                "mujoco:geom_solimp": geom.solimp.tolist(),
                "mujoco:geom_solmix": float(geom.solmix[0]),
                "mujoco:solref": wp.vec2(*geom.solref),
                "mujoco:solref_mode": RAW_SOLREF,
            },
        )
