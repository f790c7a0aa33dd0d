"""Which engines and devices this machine has, found without importing them."""

import ctypes
from functools import cache
from importlib.metadata import version

from envassay.manifests.record import Backend

_PACKAGES = {"mujoco": ("mujoco",), "mujoco-warp": ("mujoco", "mujoco-warp", "warp-lang")}


def engine_versions(backend: Backend) -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES[backend]}


@cache
def has_cuda() -> bool:
    if version("torch").endswith("+cpu"):
        return False
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int(0)
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def default_backend() -> Backend:
    return "mujoco-warp" if has_cuda() else "mujoco"
