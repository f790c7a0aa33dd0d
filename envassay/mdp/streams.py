"""Counter-based random numbers: a draw depends on its key alone, so no world can disturb another's stream."""

import math

import torch
from torch import Tensor

# SplitMix64's constants, as signed integers.
_GOLDEN = -0x61C8864680B583EB
_FIRST = -0x40A7B892E31B1A47
_SECOND = -0x6B2FB644ECCEEE15
# Counters that give each use of an episode's key its own stream. The context takes those from 0 up.
COMMANDS = -2
RESET_TERMS = -3
FURTHER_AXES = -4
CURRICULUM = -5
PUSHES = -6


def _xor_shift(value: Tensor, bits: int) -> Tensor:
    """Return `value ^ (value >> bits)` as for unsigned integers, since torch's shift keeps the sign."""
    return value ^ ((value >> bits) & ((1 << (64 - bits)) - 1))


def derive(key: Tensor, counter: Tensor | int) -> Tensor:
    """Return a new key for each counter."""
    value = key + (torch.as_tensor(counter) + 1) * _GOLDEN
    value = _xor_shift(value, 30) * _FIRST
    value = _xor_shift(value, 27) * _SECOND
    return _xor_shift(value, 31)


def uniform(keys: Tensor, count: int) -> Tensor:
    """Return (worlds, count) numbers strictly between 0 and 1."""
    bits = derive(keys[:, None], torch.arange(count, device=keys.device)) & (2**23 - 1)
    return (bits + 0.5) / 2**23


def normal(keys: Tensor, count: int) -> Tensor:
    return math.sqrt(2) * torch.erfinv(2 * uniform(keys, count) - 1)
