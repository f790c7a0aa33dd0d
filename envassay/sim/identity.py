"""Which engines this machine has, and which of them a request gets by default."""

from importlib.metadata import version

from envassay.manifests.record import Backend
from envassay.sim.device import choose_device

_PACKAGES = {"mujoco": ("mujoco",), "mujoco-warp": ("mujoco", "mujoco-warp", "warp-lang")}


def engine_versions(backend: Backend) -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES[backend]}


def has_cuda() -> bool:
    """Say whether MuJoCo Warp runs on a GPU in this process."""
    return bool(choose_device().gpus)


def default_backend() -> Backend:
    return "mujoco-warp" if has_cuda() else "mujoco"
