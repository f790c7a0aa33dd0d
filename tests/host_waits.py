"""Finds, without a GPU, the calls that would make the host wait for one."""

import traceback
from contextlib import contextmanager
from unittest import mock

import torch
import warp as wp
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

TO_THE_HOST = {"cpu", "numpy", "tolist", "__array__"}
# Each returns a Python value, checks one, or has a result whose size depends on its values.
READS_VALUES = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2", "_linalg_check_errors"}


@contextmanager
def host_waits(sim):
    """Yields the set that collects their places."""
    found = set()
    unseen = []

    def note(what):
        ours = [frame for frame in traceback.extract_stack() if "/envassay/" in frame.filename]
        if not unseen:
            found.add(f"{what} in {ours[-1].name}: {ours[-1].line}")

    class Functions(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in TO_THE_HOST:
                note(function.__name__)
            return function(*args, **kwargs or {})

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            name = operator.overloadpacket.__name__
            indices = args[1] if name in ("index", "index_put", "index_put_") else ()
            masked = any(index is not None and index.dtype == torch.bool for index in indices)
            uploaded = name == "lift_fresh" and args[0].dim()  # a Python list, on its way to the device
            if name in READS_VALUES or masked or uploaded:
                note(name)
            return operator(*args, **kwargs or {})

    def unwatched(owner, name):
        original = getattr(owner, name)

        def call(*args):
            unseen.append(name)
            result = original(*args)
            unseen.pop()
            return result

        return mock.patch.object(owner, name, call)

    def noting(owner, name):
        original = getattr(owner, name)
        return mock.patch.object(owner, name, lambda *args, **kwargs: (note(name), original(*args, **kwargs))[1])

    with (
        unwatched(sim.launcher, "launch"),  # a GPU replays these as graphs
        unwatched(wp, "to_torch"),  # a view, which goes through numpy only on the CPU
        noting(wp.array, "numpy"),
        noting(wp, "synchronize"),
        noting(wp, "synchronize_device"),
        Functions(),
        Operators(),
    ):
        yield found
