"""Quaternions, w first, over any leading dimensions."""

import torch
from torch import Tensor


def rotate(quat: Tensor, vector: Tensor) -> Tensor:
    axis, vector = torch.broadcast_tensors(quat[..., 1:], vector)
    twice = 2 * torch.linalg.cross(axis, vector)
    return vector + quat[..., :1] * twice + torch.linalg.cross(axis, twice)


def multiply(a: Tensor, b: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)
    aw = a[..., :1]
    av = a[..., 1:]
    bw = b[..., :1]
    bv = b[..., 1:]
    return torch.cat([aw * bw - (av * bv).sum(-1, True), aw * bv + bw * av + torch.linalg.cross(av, bv)], -1)


def inverse(quat: Tensor) -> Tensor:
    return torch.cat([quat[..., :1], -quat[..., 1:]], -1)


def about_z(angle: Tensor) -> Tensor:
    zero = torch.zeros_like(angle)
    return torch.stack([(angle / 2).cos(), zero, zero, (angle / 2).sin()], -1)


def turn_between(start: Tensor, end: Tensor) -> Tensor:
    """Return the shortest rotation vector, in the world frame, that takes `start` to `end`."""
    difference = multiply(end, inverse(start))
    difference = torch.where(difference[..., :1] < 0, -difference, difference)
    sine = difference[..., 1:].norm(dim=-1, keepdim=True).clamp_min(1e-9)
    return difference[..., 1:] / sine * 2 * torch.atan2(sine, difference[..., :1])
