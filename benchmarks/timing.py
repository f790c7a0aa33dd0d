"""Jobs timed side by side: in turns, as the median of each one's rounds."""

import statistics
import time
from collections.abc import Callable

import torch


def in_turns(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """CPU seconds, which other processes disturb least; on a GPU, seconds by the clock."""
    gpu = torch.cuda.is_available()
    seconds = [[] for _ in jobs]
    clock = time.perf_counter if gpu else time.process_time
    for _ in range(rounds):
        for job, taken in zip(jobs, seconds, strict=True):
            started = clock()
            job()
            if gpu:
                torch.cuda.synchronize()
            taken.append(clock() - started)
    return [statistics.median(taken) for taken in seconds]
