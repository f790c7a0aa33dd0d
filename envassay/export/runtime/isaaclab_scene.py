"""The released scene as Isaac Lab's assets, which are converted to USD as they are spawned."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import mujoco
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sim import SimulationCfg, UsdFileCfg
from isaaclab.utils import configclass
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg, NewtonShapeCfg

from envassay.assets.scene.parts import subtree
from envassay.export.runtime.bundle import Bundle, packaged
from envassay.export.runtime.convertible import write_convertible
from envassay.export.runtime.entities import local_name, owner_of
from envassay.export.runtime.options import cone_name, solver_name
from envassay.manifests.evidence.export import ExportedEntity


@configclass
class SolverCfg(MJWarpSolverCfg):
    skip_visual_only_geoms: bool = False
    """The camera's rays see them."""


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Return a folder that lasts as long as the process, since the stage goes on referring to its files."""
    return tempfile.TemporaryDirectory(prefix="envassay-usd-")


def spawn_part(prim_path: str, cfg: UsdFileCfg, *arguments: Any, **options: Any) -> Any:
    # These load USD, which must wait until the simulator is launched.
    from isaaclab.sim import spawn_from_usd
    from mujoco_usd_converter import Converter

    from envassay.export.runtime.newton_terrain import request_height_fields

    request_height_fields()
    folder = Path(tempfile.mkdtemp(dir=_scratch().name))
    mjcf = write_convertible(packaged().part(cfg.usd_path), folder)
    usd = Converter(scene=False).convert(str(mjcf), str(folder / "usd"))
    return spawn_from_usd(prim_path, cfg.replace(usd_path=usd.path), *arguments, **options)


def scene_cfg(bundle: Bundle) -> InteractiveSceneCfg:
    # Newton keeps worlds apart by itself, and the terms expect every world at the scene's own origin.
    cfg = InteractiveSceneCfg(num_envs=bundle.task.worlds, env_spacing=0.0)
    setattr(cfg, bundle.task.scenery, _asset(AssetBaseCfg, bundle.task.scenery))
    for entity in bundle.task.entities:
        setattr(cfg, entity.name, _entity(bundle, entity))
    return cfg


def _asset(kind: Any, part: str, **settings: Any) -> Any:
    return kind(prim_path=f"{{ENV_REGEX_NS}}/{part}", spawn=UsdFileCfg(func=spawn_part, usd_path=part), **settings)


def _entity(bundle: Bundle, entity: ExportedEntity) -> Any:
    scene = bundle.task.scene
    model = bundle.blueprint.layout.model
    top = model.body(entity.body).id
    joints = model.jnt_type[model.body_rootid[model.jnt_bodyid] == top].tolist()
    if joints == [mujoco.mjtJoint.mjJNT_FREE] and len(subtree(model, top)) == 1:
        return _asset(RigidObjectCfg, entity.name)
    home = {
        local_name(entity, scene.prefix + name): value
        for name, value in scene.design.placement.home.items()
        if owner_of(bundle, "joint", scene.prefix + name) == entity
    }
    # The converter renames any other joint. Resets do not use these; a term of Isaac Lab's might.
    start = ArticulationCfg.InitialStateCfg(joint_pos={name: at for name, at in home.items() if name.isidentifier()})
    # Without actuators of Isaac Lab's, the scene's own servos drive it.
    return _asset(ArticulationCfg, entity.name, actuators={}, init_state=start)


def simulation_cfg(bundle: Bundle) -> SimulationCfg:
    option = bundle.blueprint.layout.model.opt
    task = bundle.task
    solver = SolverCfg(
        nconmax=bundle.room.contacts,
        njmax=bundle.room.constraints,
        integrator=bundle.integrator,
        cone=cone_name(option),
        solver=solver_name(option),
        enable_multiccd="multiccd" not in bundle.disabled_flags,
        **{name: getattr(option, name) for name in ("impratio", "iterations", "ls_iterations", "tolerance")},
    )
    return SimulationCfg(
        dt=option.timestep / task.substeps,
        gravity=tuple(option.gravity.tolist()),
        render_interval=task.scene.design.timing.decimation * task.substeps,
        use_newton_actuators=False,  # with them one call runs every substep, and the controls change at each
        physics=NewtonCfg(solver_cfg=solver, default_shape_cfg=NewtonShapeCfg(gap=0.0), load_visual_shapes=True),
    )
