"""A context is one number between 0 and 1 for each of the scene's axes. This draws contexts and gives their values."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from envassay.manifests.evidence.variants import AXES, CELL_AXES, QUARTERS, Variant
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.design import Scene
from envassay.mdp import streams
from envassay.mdp.sensing import Interpolation

MASS, FRICTION, X, Y, YAW = range(len(AXES))
CELL_COLUMNS = slice(len(CELL_AXES))
XY = slice(X, Y + 1)
KNOTS = 512
INSIDE = 0.9999
"""Keeps a draw below the next quarter, whatever the rounding."""


def cells_of(context: Tensor) -> Tensor:
    """Return the quarter in which each of mass, friction, x and y lies, as (worlds, 4)."""
    return (context[:, CELL_COLUMNS] * QUARTERS).long().clamp_max(QUARTERS - 1)


def outside_held_out(context: Tensor) -> Tensor:
    """Mirror y where a context is held out, which keeps its distance from the middle."""
    mass, friction, x, y = cells_of(context).T
    held_out = (mass ^ friction ^ x ^ y) == 0
    within_quarter = context[:, Y] * QUARTERS - y
    mirrored = (QUARTERS - 1 - y + (1 - within_quarter).clamp(1e-3, 1 - 1e-3)) / QUARTERS
    moved = context.clone()
    moved[:, Y] = torch.where(held_out, mirrored, context[:, Y])
    return moved


def variant_contexts(variants: Sequence[Variant], episodes_each: int, seed: int) -> Tensor:
    """Draw contexts uniformly within each variant's cell."""
    cells = torch.tensor([variant.cell for variant in variants]).repeat_interleave(episodes_each, 0)
    contexts = streams.uniform(streams.derive(~torch.arange(len(cells)), seed), len(AXES))
    contexts[:, CELL_COLUMNS] = (cells + INSIDE * contexts[:, CELL_COLUMNS]) / QUARTERS
    return contexts


def contexts_at(axes: Sequence[Axis], points: Sequence[Mapping[str, float]]) -> Tensor:
    return torch.tensor([[axis.share(point[axis.name]) for axis in axes] for point in points], dtype=torch.float32)


class Contexts:
    def __init__(self, scene: Scene, device: torch.device) -> None:
        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.names = [axis.name for axis in scene.axes]
        self.low, self.high = tensor([axis.range for axis in scene.axes]).T
        self.varied = tensor([axis.varies for axis in scene.axes])
        knots = torch.linspace(0, 1, KNOTS).tolist()
        self._curves = {
            column: Interpolation(knots, [axis.quantile(knot) for knot in knots], device)
            for column, axis in enumerate(scene.axes)
            if axis.distribution != "uniform"
        }
        self._levels = {column: tensor(axis.levels) for column, axis in enumerate(scene.axes) if axis.levels}
        matrix = torch.eye(len(self.names))
        for correlation in scene.correlations:
            first, second = map(self.names.index, correlation.axes)
            matrix[first, second] = matrix[second, first] = correlation.rho
        self._mixing = torch.linalg.cholesky(matrix).T.to(device) if scene.correlations else None

    def draw(self, keys: Tensor) -> Tensor:
        """Draw from the training distribution, which leaves out the held-out cells."""
        numbers = streams.uniform(keys, len(AXES) + 1)
        further = streams.uniform(streams.derive(keys, streams.FURTHER_AXES), len(self.names) - len(AXES))
        context = torch.cat([numbers[:, :-1], further], -1)
        shift = numbers[:, -1]
        if self._mixing is not None:
            context = torch.special.ndtr(torch.special.ndtri(context) @ self._mixing)
        context = context * self.varied
        cells = cells_of(context)
        # Given the other three axes, one quarter of y is held out. It goes to any of the rest with equal chance.
        held_out = cells[:, MASS] ^ cells[:, FRICTION] ^ cells[:, X]
        quarter = held_out ^ (1 + (shift * (QUARTERS - 1)).long())
        context[:, Y] = (quarter + INSIDE * context[:, Y]) / QUARTERS
        return context

    def values(self, context: Tensor) -> Tensor:
        values = torch.lerp(self.low, self.high, context)
        for column, curve in self._curves.items():
            values[:, column] = curve(context[:, column])
        for column, levels in self._levels.items():
            nearest = (values[:, column, None] - levels).abs().argmin(-1)
            values[:, column] = levels[nearest]
        return values
