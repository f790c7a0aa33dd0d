"""Spreads a run's local worker processes over the GPUs. Each sees only its own, which it knows as `cuda:0`."""

import multiprocessing
import os
from collections.abc import Sequence
from multiprocessing.queues import SimpleQueue
from typing import TypeAlias

from envassay.sim.device import Gpu, choose_device

PROCESSES_PER_GPU = 2
"""A second process uses the GPU while the first is in Python. Each further one would take memory and add little."""
VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"

Seats: TypeAlias = "SimpleQueue[str]"


def seating(gpus: Sequence[Gpu]) -> list[str]:
    """List each worker's GPU as `CUDA_VISIBLE_DEVICES` names it. Every GPU gets one worker before any gets two."""
    allowed = os.environ.get(VISIBLE_DEVICES)
    if allowed:
        visible = allowed.split(",")
        names = [visible[gpu.index].strip() for gpu in gpus]
    else:
        names = [str(gpu.index) for gpu in gpus]
    return names * PROCESSES_PER_GPU


def offer(names: Sequence[str]) -> Seats:
    """Put the seats where each worker can take one as it starts."""
    seats: Seats = multiprocessing.get_context("spawn").SimpleQueue()
    for name in names:
        seats.put(name)
    return seats


def take_seat(seats: Seats) -> None:
    """Bind this new process to the next GPU."""
    os.environ[VISIBLE_DEVICES] = seats.get()
    # CUDA reads the variable once, as it starts. That must be now: Prefect gives each task the parent's environment.
    choose_device()
