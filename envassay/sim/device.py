"""The device on which MuJoCo Warp runs, chosen once a process from what torch and Warp both support.

Without a CUDA driver the choice imports neither, so that a command with nothing to simulate stays quick.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

NO_ERROR = 0


@dataclass(frozen=True)
class Gpu:
    index: int
    """Its place among the GPUs that this process may see."""
    name: str
    architecture: int
    """The compute capability without its point, such as 86 for 8.6."""


@dataclass(frozen=True)
class Choice:
    gpus: tuple[Gpu, ...]
    """Those that torch and Warp can both use."""
    reason: str
    fix: str = ""
    """How to make use of a GPU that the machine has and the libraries cannot use."""

    @property
    def device(self) -> str:
        return f"cuda:{self.gpus[0].index}" if self.gpus else "cpu"


@cache
def choose_device() -> Choice:
    """Choose the GPUs that both libraries can use, or else the CPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Choice((), "This machine has no CUDA driver.")
    count = ctypes.c_int(0)
    status = driver.cuInit(0)
    if status == NO_ERROR:
        status = driver.cuDeviceGetCount(ctypes.byref(count))
    if status != NO_ERROR or not count.value:
        reason = f"The CUDA driver offers no GPU (its status is {status})."
        return Choice((), reason, "If there is one, check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    if version("torch").endswith("+cpu"):
        reason = f"There is a GPU, but torch {version('torch')} was built without CUDA."
        return Choice((), reason, "Install a CUDA build of torch.")
    return _ask_the_libraries()


def _ask_the_libraries() -> Choice:
    """Ask torch and Warp which GPUs they can use.

    A driver that answers may still be too old for either library, and a GPU may be too old for their kernels.
    """
    import torch
    import warp as wp

    wp.config.log_level = wp.LOG_WARNING  # its greeting would go to standard output
    driver = _dotted(wp.get_cuda_driver_version())
    if not torch.cuda.is_available():
        reason = f"torch, built for CUDA {torch.version.cuda}, cannot use this driver, which is for CUDA {driver}."
        return Choice((), reason, "Update the driver, or install torch and warp-lang as built for its version.")
    if not wp.is_cuda_available():
        toolkit = _dotted(wp.get_cuda_toolkit_version())
        reason = f"Warp, built for CUDA {toolkit}, cannot use this driver, which is for CUDA {driver}."
        return Choice((), reason, "Update the driver, or install warp-lang as built for its version.")

    seen = [Gpu(device.ordinal, device.name, device.arch) for device in wp.get_cuda_devices()]
    oldest_for_warp = min(wp.get_cuda_supported_archs())
    torch_targets = torch.cuda.get_arch_list()
    usable = [gpu for gpu in seen if gpu.architecture >= oldest_for_warp and _has_kernels(torch_targets, gpu)]
    if not usable:
        names = ", ".join(f"{gpu.name} (sm_{gpu.architecture})" for gpu in seen)
        support = f"Warp needs sm_{oldest_for_warp} or later, and torch has kernels for {', '.join(torch_targets)}"
        return Choice((), f"The libraries cannot run on {names}: {support}.", "Install builds of both for this GPU.")
    torch.cuda.init()
    return Choice(tuple(usable), f"torch and Warp can both use {len(usable)} of {len(seen)} GPUs on CUDA {driver}.")


def _has_kernels(targets: Sequence[str], gpu: Gpu) -> bool:
    """Say whether any of torch's targets runs on this GPU.

    Compiled code (`sm_80`) runs on later GPUs of its generation, and PTX (`compute_80`) on any later GPU.
    """
    for target in targets:
        kind, _, number = target.partition("_")
        built_for = int(number.rstrip("af"))
        same_generation = built_for // 10 == gpu.architecture // 10
        if built_for <= gpu.architecture and (same_generation or kind == "compute"):
            return True
    return False


def _dotted(numbers: Sequence[int] | None) -> str:
    return ".".join(map(str, numbers)) if numbers else "unknown"
