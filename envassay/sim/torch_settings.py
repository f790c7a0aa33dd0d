"""The settings of torch under which envassay measures, which must not outlast a call in somebody else's process."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def isolated_torch() -> Iterator[None]:
    """Run on one thread, and afterwards restore the caller's thread count and random generators.

    Tensors are small, and results repeat only at a fixed thread count.
    """
    threads = torch.get_num_threads()
    # Saving a GPU's generator would start CUDA in a process that may never need it.
    started_gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=started_gpus):
            yield
    finally:
        torch.set_num_threads(threads)
