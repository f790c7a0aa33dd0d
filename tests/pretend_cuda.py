"""A pretend `cuda:0` for a machine without one.

The numbers are real and are computed on the CPU. Each storage is tagged with the device that it would be on, and every
call that CUDA would refuse for mixing devices is noted. It shows nothing about kernels, drivers, memory or speed.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch
import warp as wp
from torch import Tensor
from torch.overrides import TorchFunctionMode

from envassay.sim.device import Choice, Gpu
from envassay.sim.mujoco_batch import BatchSim
from envassay.terms.state import on_device

CUDA = torch.device("cuda:0")
CPU = torch.device("cpu")
ONE_GPU = Choice((Gpu(0, "Pretend GPU", 90),), "A test pretends that there is a GPU.")

UNCHECKED = {"__set__", "device", "_parse_to", "untyped_storage"}
ONLY_FIRST_COUNTS = {"view_as", "expand_as", "reshape_as", "new_tensor", "copy_", "_has_compatible_shallow_copy_type"}
TAKES_NO_CPU_SCALAR = {"cat", "stack", "matmul", "__matmul__", "einsum", "bucketize", "searchsorted", "gather", "isin"}
FLOATS_ONLY = {"matmul", "__matmul__", "mm", "bmm", "einsum"}
IN_PLACE_OPERATORS = {"__iadd__", "__isub__", "__imul__", "__itruediv__", "__iand__", "__ior__", "__ixor__"}
TORCH_FOLDER = str(Path(torch.__file__).parent)


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "gpu")


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, list | tuple) and value and not isinstance(value[0], float):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def tagged(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().gpu = True
    return result


class PretendCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.mistakes = set()
        self.calls_on_gpu = 0

    def note(self, what):
        """Record a mistake under the line that made it."""
        frame = sys._getframe()
        while frame.f_code.co_filename == __file__ or frame.f_code.co_filename.startswith(TORCH_FOLDER):
            frame = frame.f_back
        self.mistakes.add(f"{frame.f_code.co_filename}:{frame.f_lineno}: {what}")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name in UNCHECKED:
            return function(*args, **kwargs)
        if name == "__get__":
            return _attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return _moved(name, args, kwargs)
        if kwargs.get("device") is not None:
            return self._created(function, args, kwargs)

        given = tensors_in([*args, *kwargs.values()])
        if name in ONLY_FIRST_COUNTS:
            given = given[:1]
        if not any(map(on_gpu, given)):
            return function(*args, **kwargs)
        self.calls_on_gpu += 1
        if mistake := _mistake(name, args, given):
            self.note(mistake)
        result = function(*args, **kwargs)
        if name in ("__getitem__", "__setitem__") and not on_gpu(args[0]):
            return result
        return tagged(result)

    def _created(self, function, args, kwargs):
        wanted_on_gpu = torch.device(kwargs["device"]).type == "cuda"
        if wanted_on_gpu and kwargs.get("generator") is not None:
            self.note("a CPU generator for a CUDA tensor")
        result = function(*args, **kwargs | {"device": CPU})
        if args and result is args[0] and on_gpu(result) != wanted_on_gpu:
            result = result.clone()
        return tagged(result) if wanted_on_gpu else result


def _attribute(getter, tensor):
    value = getter(tensor)
    if not on_gpu(tensor):
        return value
    answers = {"device": CUDA, "is_cpu": False, "grad": tagged(value)}
    return answers.get(getter.__self__.__name__, value)


def _moved(name, args, kwargs):
    tensor, *details = args
    target = {"cpu": CPU, "cuda": CUDA}.get(name, kwargs.get("device"))
    dtype = kwargs.get("dtype") or tensor.dtype
    for detail in details:
        if isinstance(detail, Tensor):
            target = CUDA if on_gpu(detail) else CPU
            dtype = detail.dtype
        elif isinstance(detail, str | torch.device):
            target = detail
        elif isinstance(detail, torch.dtype):
            dtype = detail
    ends_on_gpu = on_gpu(tensor) if target is None else torch.device(target).type == "cuda"
    result = tensor.to(dtype, copy=ends_on_gpu != on_gpu(tensor) or kwargs.get("copy", False))
    return tagged(result) if ends_on_gpu else result


def _mistake(name, args, given):
    """Say why CUDA would refuse a call of which at least one tensor is on the GPU."""
    if name in ("numpy", "__array__"):
        return f"{name} of a CUDA tensor"
    if name in FLOATS_ONLY and not all(tensor.is_floating_point() for tensor in given):
        return f"{name} of integers"
    on_cpu = [tensor for tensor in given if not on_gpu(tensor)]
    if not on_cpu:
        return None
    if name in ("__getitem__", "__setitem__"):
        return _indexing_mistake(*args)
    if name in TAKES_NO_CPU_SCALAR or any(tensor.dim() for tensor in on_cpu):
        return f"{name} across devices"
    in_place = name in IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))
    if in_place and not on_gpu(given[0]):
        return f"{name} into a CPU scalar"
    return None


def _indexing_mistake(indexed, index, value=None):
    parts = index if isinstance(index, tuple) else (index,)
    if not on_gpu(indexed) and any(on_gpu(part) and part.dim() for part in tensors_in(parts)):
        return "a CPU tensor indexed by a CUDA one"
    scatters = any(isinstance(part, list) or getattr(part, "ndim", 0) for part in parts)
    if scatters and isinstance(value, Tensor) and value.dim() and on_gpu(value) != on_gpu(indexed):
        return "index_put across devices"
    return None


class QuickWarp:
    """The CPU backend under Warp's rules: what it takes and gives is on the GPU, and it skips no world."""

    device = CUDA

    def __init__(self, mode, model, worlds):
        self._mode = mode
        self._sim = BatchSim(model, worlds, threads=1)
        self.model = model
        self.worlds = worlds

    def __getattr__(self, name):
        method = getattr(self._sim, name)

        def call(*args, **kwargs):
            with torch._C.DisableTorchFunction():
                if not all(map(on_gpu, tensors_in([*args, kwargs]))):
                    self._mode.note(f"sim.{name} given a CPU tensor")
                if name == "step" and len(args) > 1:
                    args = (args[0], None, *args[2:])
                if name in ("forward", "update_constants"):
                    args = (None,)
                return tagged(method(*args, **kwargs))

        return call


class WarpOnPretendGpu:
    """The module `warp`, with its CPU device standing in for `cuda:0`."""

    def __init__(self, mode):
        self._mode = mode

    def __getattr__(self, name):
        return getattr(wp, name)

    def get_device(self, name):
        assert name == str(CUDA)
        return wp.get_device("cpu")

    def to_torch(self, array):
        with torch._C.DisableTorchFunction():
            return tagged(wp.to_torch(array))

    def from_torch(self, tensor, dtype):
        with torch._C.DisableTorchFunction():
            if not on_gpu(tensor):
                self._mode.note("a CPU tensor given to a kernel")
            return wp.from_torch(tensor, dtype)


@contextmanager
def pretend_cuda(real_warp=False):
    """Act as a machine with one GPU, and yield the mode that collects the mistakes.

    Warp's CPU device is too slow for a pipeline, so the CPU backend does Warp's physics unless `real_warp` is set.
    """
    mode = PretendCuda()
    if real_warp:
        engine = mock.patch("envassay.sim.mujoco_warp.wp", WarpOnPretendGpu(mode))
    else:
        engine = mock.patch("envassay.sim.mujoco_warp.WarpSim", lambda model, worlds, _: QuickWarp(mode, model, worlds))
    on_device.cache_clear()
    try:
        with (
            mock.patch("envassay.sim.identity.choose_device", return_value=ONE_GPU),
            mock.patch("envassay.sim.mujoco_warp.choose_device", return_value=ONE_GPU),
            engine,
            mode,
        ):
            yield mode
    finally:
        on_device.cache_clear()
