"""The features of a scene's model that a framework cannot be given."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from envassay.assets.scene import names
from envassay.export.portable import PortableScene
from envassay.export.runtime.contact_readings import is_pair_sensor
from envassay.export.runtime.description import colliding
from envassay.export.runtime.options import DISABLED_FLAGS, IMPLICIT_DAMPING, disabled_flags, solver_name
from envassay.export.runtime.sensor_readings import is_worked_out
from envassay.export.splitting import referred_names
from envassay.manifests.evidence.export import Target
from envassay.manifests.inputs.design import Scene

INTEGRATORS = ("discrete", "euler", "implicitfast")
WITHOUT_EFFECT = ("midphase", "autoreset", "energy", "fwdinv", "invdiscrete")
"""These flags change how quickly a step is taken or what is reported of it, and not where it leads."""
TO_MJLAB = "export to mjlab"


def unsupported(portable: PortableScene, model: mujoco.MjModel, scene: Scene, target: Target) -> Iterator[str]:
    """Yield each feature, as the input that brought it and the reason."""
    yield from _beyond_warp(portable, model)
    if target == "isaaclab":
        yield from _beyond_usd(portable, model, scene)


def _beyond_warp(portable: PortableScene, model: mujoco.MjModel) -> Iterator[str]:
    if portable.integrator not in INTEGRATORS:
        yield f"robot: its model's integrator is {portable.integrator}, and an export runs {', '.join(INTEGRATORS)}"
    if solver_name(model.opt) == "pgs":
        yield "robot: its model's solver is PGS, which MuJoCo Warp lacks; use Newton"
    if model.opt.noslip_iterations:
        yield "robot: its model has noslip_iterations, which MuJoCo Warp lacks; raise impratio in their place"
    for flag, value in _flags(portable.root).items():
        if flag not in DISABLED_FLAGS:
            yield f'robot: its model has the flag {flag}="{value}", which the framework\'s MuJoCo Warp lacks'
    if "multiccd" not in disabled_flags(model.opt) and (pair := _flat_pair_with_margin(model)):
        one, other = (model.body(model.geom_bodyid[geom]).name for geom in pair)
        yield f"robot: boxes or meshes of {one} and {other} meet with a margin, which MuJoCo Warp lacks; set it to 0"


def _flat_pair_with_margin(model: mujoco.MjModel) -> list[int]:
    """Find two geoms with flat faces that can collide and have a margin, if there are any."""
    is_flat = np.isin(model.geom_type, (int(mujoco.mjtGeom.mjGEOM_BOX), int(mujoco.mjtGeom.mjGEOM_MESH)))
    margins = model.geom_margin[:, None] + model.geom_margin
    margins[model.pair_geom1, model.pair_geom2] = model.pair_margin
    margins[model.pair_geom2, model.pair_geom1] = model.pair_margin
    pairs = np.argwhere(colliding(model) & is_flat[:, None] & is_flat & (margins != 0))
    return list(pairs[0]) if len(pairs) else []


def _beyond_usd(portable: PortableScene, model: mujoco.MjModel, scene: Scene) -> Iterator[str]:
    moving = [model.body(entity.body).id for entity in portable.split.entities]
    if scene.embodiment.base:
        yield f"robot: its USD file cannot say that a mobile base glides over the floor; {TO_MJLAB}"
    if model.npair:
        yield f"robot: its model has explicit contact pairs, which the conversion to USD drops; {TO_MJLAB}"
    for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD):
        if model.body_rootid[model.geom_bodyid[geom]] in moving:
            body = model.body(model.geom_bodyid[geom]).name
            yield f"robot: {body} has a height field, which Newton can only fix to the world; {TO_MJLAB}"
    for join in portable.split.joins:
        ends = referred_names(join)
        is_said_above = join.tag == "pair" or (scene.embodiment.base and "world" in ends)
        if not is_said_above:
            yield f"robot: a <{join.tag}> joins {' and '.join(ends)}, which lie in separate USD files; {TO_MJLAB}"
    if (model.eq_type == mujoco.mjtEq.mjEQ_TENDON).any():
        yield f"robot: its model has an equality of tendons, which the conversion to USD drops; {TO_MJLAB}"
    for flag, value in _flags(portable.root).items():
        if flag in DISABLED_FLAGS and flag not in (IMPLICIT_DAMPING, "multiccd"):
            yield f'robot: its model has the flag {flag}="{value}", for which Isaac Lab has no setting; {TO_MJLAB}'
    if model.opt.density or model.opt.viscosity:
        yield f"robot: its model has a medium's density or viscosity, for which Isaac Lab has no setting; {TO_MJLAB}"
    sensors = portable.root.findall("sensor/*")
    for index, sensor in enumerate(sensors[: model.sensor(names.PENETRATION).id]):
        if not (is_worked_out(model, index) or is_pair_sensor(model, index)):
            name = sensor.get("name", "without a name")
            yield f"robot: Newton's model has no sensors, and the <{sensor.tag}> {name} is not worked out; {TO_MJLAB}"


def _flags(root: Element) -> dict[str, str]:
    """Give the flags that matter. MuJoCo writes only those that differ from its defaults."""
    stated = {name: value for flag in root.findall("option/flag") for name, value in flag.items()}
    return {name: value for name, value in stated.items() if name not in WITHOUT_EFFECT}
