"""Isaac Lab's own Cartpole task, with the cart-pole that ships with Newton in place of the one on NVIDIA's server."""

import tempfile
from importlib.resources import files
from pathlib import Path

import gymnasium

SCRATCH = tempfile.TemporaryDirectory()


def _asset():
    """Wrap Newton's file in a layer that names its root, since the file itself misspells that name."""
    shipped = files("newton") / "examples/assets/cartpole_single_pendulum.usda"
    layer = Path(SCRATCH.name, "cartpole.usda")
    layer.write_text(f'#usda 1.0\n(\ndefaultPrim = "cartpole"\nupAxis = "Z"\nsubLayers = [@{shipped}@]\n)\n')
    return layer


def env_cfg():
    from isaaclab_tasks.core.cartpole.cartpole_manager_env_cfg import CartpoleEnvCfg

    cfg = CartpoleEnvCfg()
    cfg.scene.ground = None  # it is remote too, and nothing touches it
    cfg.scene.robot.spawn.usd_path = str(_asset())
    return cfg


gymnasium.register(
    id="Isaac-Cartpole-Local",
    entry_point="isaaclab.envs:ManagerBasedRLEnv",
    disable_env_checker=True,
    kwargs={"env_cfg_entry_point": f"{__name__}:env_cfg"},
)
