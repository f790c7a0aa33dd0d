"""A model's physics options, by the names that MJCF and the frameworks give them."""

import mujoco

DISABLED_FLAGS = (
    "constraint",
    "equality",
    "frictionloss",
    "limit",
    "contact",
    "spring",
    "damper",
    "gravity",
    "clampctrl",
    "warmstart",
    "filterparent",
    "actuation",
    "refsafe",
    "sensor",
    "eulerdamp",
    "nativeccd",
    "island",
    "multiccd",
)
"""The features that the frameworks' MuJoCo Warp can disable."""
BOX_COLLIDER = "nativeccd"
"""In that Warp, disabling this only makes two boxes collide as they do in MuJoCo, at more than a point or two."""
IMPLICIT_DAMPING = "eulerdamp"
"""This is disabled where `DiscreteStep` does its work."""


def flag_bit(name: str) -> int:
    return int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{name.upper()}"))


def disabled_flags(option: mujoco.MjOption) -> list[str]:
    """Name the disabled features, since their bits differ between versions of MuJoCo."""
    return [name for name in DISABLED_FLAGS if option.disableflags & flag_bit(name)]


def cone_name(option: mujoco.MjOption) -> str:
    return str(mujoco.mjtCone(option.cone).name.removeprefix("mjCONE_").lower())


def solver_name(option: mujoco.MjOption) -> str:
    return str(mujoco.mjtSolver(option.solver).name.removeprefix("mjSOL_").lower())
