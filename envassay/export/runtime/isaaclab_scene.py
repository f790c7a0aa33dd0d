"""The released scene as Isaac Lab's assets `robot`, `object` and `table`, converted to USD as they are spawned."""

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

from envassay.export.runtime.bundle import Bundle, packaged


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

    folder = Path(tempfile.mkdtemp(dir=_scratch().name))
    # Newton itself makes a fixed root movable; a mocap body would become a free one that is held still.
    mjcf = packaged().part(cfg.usd_path).replace(' mocap="true"', "")
    (folder / "part.xml").write_text(mjcf, encoding="utf-8")
    usd = Converter(scene=False).convert(str(folder / "part.xml"), str(folder / "usd"))
    return spawn_from_usd(prim_path, cfg.replace(usd_path=usd.path), *arguments, **options)


def scene_cfg(bundle: Bundle) -> InteractiveSceneCfg:
    def asset(kind: Any, part: str, **settings: Any) -> Any:
        return kind(prim_path=f"{{ENV_REGEX_NS}}/{part}", spawn=UsdFileCfg(func=spawn_part, usd_path=part), **settings)

    def articulation(part: str, start: dict[str, float]) -> Any:
        """Configure a part without actuators of Isaac Lab's, so that the scene's own servos drive it."""
        return asset(ArticulationCfg, part, actuators={}, init_state=ArticulationCfg.InitialStateCfg(joint_pos=start))

    # The converter renames any other joint. Resets do not use these; a term of Isaac Lab's might.
    home = {name: value for name, value in bundle.task.scene.design.placement.home.items() if name.isidentifier()}
    # Newton keeps worlds apart by itself, and the terms expect the robot's base at the origin.
    cfg = InteractiveSceneCfg(num_envs=bundle.task.worlds, env_spacing=0.0)
    cfg.table = asset(AssetBaseCfg, "table")
    cfg.robot = articulation("robot", home)
    if bundle.task.scene.plan.setting == "table":
        cfg.object = asset(RigidObjectCfg, "object")
    else:
        cfg.object = articulation("object", {})
    return cfg


def simulation_cfg(bundle: Bundle) -> SimulationCfg:
    option = mujoco.MjSpec.from_string(bundle.blueprint.mjcf).option
    task = bundle.task
    solver = SolverCfg(
        nconmax=bundle.room.contacts,
        njmax=bundle.room.constraints,
        integrator=bundle.integrator,
        cone="elliptic",
        enable_multiccd=True,
        **{name: getattr(option, name) for name in ("impratio", "iterations", "ls_iterations", "tolerance")},
    )
    return SimulationCfg(
        dt=option.timestep / task.substeps,
        render_interval=task.scene.design.timing.decimation * task.substeps,
        use_newton_actuators=False,  # with them one call runs every substep, and the controls change at each
        physics=NewtonCfg(solver_cfg=solver, default_shape_cfg=NewtonShapeCfg(gap=0.0), load_visual_shapes=True),
    )
